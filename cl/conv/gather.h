// Copies one step of implicit_gemm.cl's operands into a stage of local memory. A stage has a row for each pixel and
// then one for each filter: [TILE_PIXELS + TILE_FILTERS][STEP_CHUNKS], with the chunks permuted by `swizzle`.
//
// Defines:
//   TILE_PIXELS, TILE_FILTERS  the outputs of a work-group
//   STEP_CHUNKS                the chunks of depth in a step: a power of two, at least 4
//   SPLIT                      the warps that share one block of outputs, each with WARP_CHUNKS of every step
//   DILATION_Y, DILATION_X     the layer's dilations

#define PIXEL_WARPS (TILE_PIXELS / WARP_PIXELS)
#define WARPS (PIXEL_WARPS * (TILE_FILTERS / WARP_FILTERS))
#define GROUP_SIZE (32 * WARPS * SPLIT)
#define STAGE_CHUNKS ((TILE_PIXELS + TILE_FILTERS) * STEP_CHUNKS)
#define WARP_CHUNKS (STEP_CHUNKS / SPLIT)
#define COPY_ROWS (GROUP_SIZE / STEP_CHUNKS)
#define PIXEL_COPIES ((TILE_PIXELS / PLANE_RUN + COPY_ROWS - 1) / COPY_ROWS)

// XORed into a chunk's index, so that eight rows lie in different banks, whether they are adjacent or `run` apart.
INLINE uint swizzle(uint row, uint run) {
    uint octet = row / 8 % run;
    return STEP_CHUNKS == 4 ? row / 2 % 4 ^ (octet % 2 * 4 | octet / 2) : row % 8 ^ octet;
}

INLINE uint chunk_index(uint row, uint chunk, uint run) { return row * STEP_CHUNKS + chunk ^ swizzle(row, run); }

// Bit i is set if tap i, at start + i * dilation, lies outside [0, extent), for i below 16.
INLINE uint taps_outside(int start, int extent, int dilation) {
    uint before = (uint)(max(-start, 0) + dilation - 1) / dilation;
    uint end = (uint)(max(extent - start, 0) + dilation - 1) / dilation;
    return ((1u << min(before, 16u)) - 1 | ~0u << min(end, 16u)) & 0xffff;
}

// A work-item copies chunk COPY_CHUNK of row COPY_ROW and of every COPY_ROWS-th row after it. Neighbouring work-items
// read adjacent memory: along the chunks in NHWC, and otherwise along the pixels.
#define READS_NCHW (!ARRANGED && !CHANNELS_LAST)
#define READS_NHWC (!ARRANGED && CHANNELS_LAST)
#define COPY_ROW (READS_NHWC ? (uint)get_local_id(0) / STEP_CHUNKS : (uint)get_local_id(0) % COPY_ROWS)
#define COPY_CHUNK (READS_NHWC ? (uint)get_local_id(0) % STEP_CHUNKS : (uint)get_local_id(0) / COPY_ROWS)
#define EACH_COPY(rows, row)                            \
    UNROLL for (int i = 0; i * COPY_ROWS < (rows); i++) \
        if ((rows) % COPY_ROWS == 0 || (row) + i * COPY_ROWS < (rows))

// Divides by a multiplication, which is exact while the dividend times the divisor stays below 2^31.
typedef struct {
    uint value, inverse;
} Divisor;

INLINE Divisor divisor_of(uint value) {
    Divisor divisor = {value, (1u << 31) / value + 1};
    return divisor;
}

INLINE uint quotient(uint dividend, Divisor divisor) { return mul_hi(2 * dividend, divisor.inverse); }

// A work-item's position in the input and the weights.
typedef struct {
    global const Chunk* input;
    global const Chunk* weights;
    // `origin` is the offset of each pixel's first tap. Offsets count chunks, or values if READS_NCHW.
    uint origin[PIXEL_COPIES], row_step, column_step, chunk_step;
    // Bits 0 to 15 mark the filter's rows that are in the padding, and 16 to 30 its columns. Bit 31 is always set.
    uint outside[PIXEL_COPIES];
    // The next chunk along the depth, which runs over [row][column][chunk]; and a word filled with the border's value.
    uint depth, padding;
    Divisor chunks, columns;
    uint rows;
} Gather;

INLINE void init_gather(Gather* gather, Geometry g, int chunks, uint first_pixel, uint group, local uint2* exchange) {
    uint width = FOLD > 1 ? g.out_width : g.width, plane = g.out_height * g.out_width;
    uint groups = g.filters / g.group_filters, planes = READS_NCHW ? g.group_channels : chunks;
    gather->column_step = READS_NHWC ? groups * chunks : 1;
    gather->row_step = gather->column_step * width * DILATION_Y, gather->column_step *= DILATION_X;
    gather->chunk_step = READS_NHWC ? 1 : g.height * width * (READS_NCHW ? PER_CHUNK : 1);
    // Several work-items copy each pixel. One does its divisions, and passes the results through local memory.
    for (uint row = get_local_id(0); row < PIXEL_COPIES * COPY_ROWS; row += GROUP_SIZE) {
        // Pixels past the end repeat the last one, and are not stored.
        uint pixel = min(first_pixel + row * PLANE_RUN, g.batch * plane - PLANE_RUN);
        uint n = pixel / plane, y = pixel % plane / g.out_width, x = pixel % plane % g.out_width;
        int top = y * g.stride_y - g.pad_top, left = FOLD > 1 ? x : x * g.stride_x - g.pad_left;
        uint origin = ARRANGED || READS_NCHW ? ((n * groups + group) * planes * g.height + top) * width + left
                                             : (((n * g.height + top) * width + left) * groups + group) * chunks;
        uint outside = taps_outside(top, g.height, DILATION_Y) | 1u << 31;
        exchange[row] = (uint2)(origin, FOLD > 1 ? outside : outside | taps_outside(left, width, DILATION_X) << 16);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int i = 0; i < PIXEL_COPIES; i++) {
        uint2 own = exchange[COPY_ROW + i * COPY_ROWS];
        gather->origin[i] = own.x, gather->outside[i] = own.y;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

// chunk_index(row + i * COPY_ROWS, chunk, run), in a form whose terms in i are constants.
INLINE uint copy_index(uint row, uint chunk, uint run, int i) {
    return (chunk_index(row, chunk, run) ^ swizzle(i * COPY_ROWS, run)) + i * GROUP_SIZE;
}

// Starts the copies of the next step into `stage`, and advances `gather`.
INLINE void fetch_step(Gather* gather, local Chunk* stage) {
    uint item = get_local_id(0);
    EACH_COPY(TILE_FILTERS, item / STEP_CHUNKS) {
        start_cached_copy(stage + TILE_PIXELS * STEP_CHUNKS + copy_index(item / STEP_CHUNKS, item % STEP_CHUNKS, 1, i),
                          gather->weights + i * GROUP_SIZE, true);
    }
    uint tap = quotient(gather->depth, gather->chunks), chunk = gather->depth - tap * gather->chunks.value;
    uint row = quotient(tap, gather->columns), column = tap - row * gather->columns.value;
    uint offset = row * gather->row_step + column * gather->column_step + chunk * gather->chunk_step;
    // Past the filter's last row, bit 31 turns the chunk into padding.
    uint tap_bits = row < gather->rows ? 1u << row | 1u << 16 << column : 1u << 31;
    gather->weights += TILE_FILTERS * STEP_CHUNKS, gather->depth += STEP_CHUNKS;
#define EXISTS !(gather->outside[i] & tap_bits)
#define OFFSET (gather->origin[i] + offset)
#if READS_NCHW
    // Padding loads the input's first values and discards them, so that no load waits for a branch.
    Words gathered[PIXEL_COPIES][PLANE_RUN];
    EACH_COPY(TILE_PIXELS / PLANE_RUN, COPY_ROW) {
        global const INPUT* first = (global const INPUT*)gather->input + (EXISTS ? OFFSET : 0);
        gather_chunks(gathered[i], first, gather->chunk_step / PER_CHUNK);
    }
    EACH_COPY(TILE_PIXELS / PLANE_RUN, COPY_ROW) UNROLL for (int j = 0; j < PLANE_RUN; j++) {
        uint index = chunk_index((COPY_ROW + i * COPY_ROWS) * PLANE_RUN + j, COPY_CHUNK, PIXEL_RUN);
        stage[index] = EXISTS ? gathered[i][j].all : gather->padding;
    }
#else
#define TARGET (stage + copy_index(COPY_ROW, COPY_CHUNK, PIXEL_RUN, i))
    // A copy can fill with zeros, but an integer's zero point must be stored.
    if (!IS_FLOAT) EACH_COPY(TILE_PIXELS, COPY_ROW) if (!EXISTS) *TARGET = gather->padding;
    EACH_COPY(TILE_PIXELS, COPY_ROW) {
        if (IS_FLOAT || EXISTS) start_cached_copy(TARGET, gather->input + OFFSET, EXISTS);
    }
#endif
}
