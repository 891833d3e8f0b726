// Copies one step of implicit_gemm.h's operands into a stage of local memory. A stage has a row for each pixel and
// then one for each filter: [TILE_PIXELS + TILE_FILTERS][STEP_CHUNKS], with the chunks permuted by `swizzle`.
//
// Defines:
//   TILE_PIXELS, TILE_FILTERS  the outputs of a work-group
//   STEP_CHUNKS                the chunks of depth in a step: a power of two, at least 4
//   GROUP_SIZE                 the work-items in a work-group
//   DILATION_Y, DILATION_X     the layer's dilations

#define STAGE_CHUNKS ((TILE_PIXELS + TILE_FILTERS) * STEP_CHUNKS)
#define COPY_ROWS (GROUP_SIZE / STEP_CHUNKS)
#define PIXEL_COPIES ((TILE_PIXELS / PLANE_RUN + COPY_ROWS - 1) / COPY_ROWS)

// XORed into a chunk's index, so that eight rows lie in different banks, whether they are adjacent or `run` apart.
INLINE uint swizzle(uint row, uint run) {
    uint octet = row / 8 % run;
    return STEP_CHUNKS == 4 ? row / 2 % 4 ^ (octet % 2 * 4 | octet / 2) : row % 8 ^ octet;
}

INLINE uint chunk_index(uint row, uint chunk, uint run) { return row * STEP_CHUNKS + chunk ^ swizzle(row, run); }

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

// A work-group's outputs and their operands. `chunks` is per pixel and group of channels, `steps` covers the depth, and
// the folded filter is `rows` x `columns`.
typedef struct {
    global const Chunk *input, *weights, *corrections;
    uint first_pixel, first_filter, group;
    int chunks, steps, rows, columns;
} Tile;

// A panel is TILE_FILTERS filters. Neighbouring work-groups share pixels, which are the larger operand.
INLINE Tile tile_at(uint index, global const Chunk* input, global const Chunk* weights, Geometry g, int chunks,
                    int steps, int rows, int columns) {
    uint panels_per_group = (g.group_filters + TILE_FILTERS - 1) / TILE_FILTERS;
    uint panels = panels_per_group * (g.filters / g.group_filters), panel = index % panels;
    size_t panel_chunks = (size_t)steps * TILE_FILTERS * STEP_CHUNKS;
    Tile tile;
    tile.input = input, tile.weights = weights + panel * panel_chunks;
    tile.corrections = weights + panels * panel_chunks;
    tile.first_pixel = index / panels * TILE_PIXELS;
    tile.first_filter = panel % panels_per_group * TILE_FILTERS, tile.group = panel / panels_per_group;
    tile.chunks = chunks, tile.steps = steps, tile.rows = rows, tile.columns = columns;
    return tile;
}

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

INLINE void init_gather(Gather* gather, Tile tile, Geometry g, Formula formula, local uint2* exchange) {
    uint chunks = tile.chunks, first_pixel = tile.first_pixel, group = tile.group;
    gather->input = tile.input, gather->weights = tile.weights + get_local_id(0);
    gather->depth = COPY_CHUNK, gather->chunks = divisor_of(chunks), gather->columns = divisor_of(tile.columns);
    gather->rows = tile.rows, gather->padding = padding_word(formula);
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

// Starts the copies of the next step's pixels into `stage`, and advances `gather`.
INLINE void fetch_pixels(Gather* gather, local Chunk* stage) {
    uint tap = quotient(gather->depth, gather->chunks), chunk = gather->depth - tap * gather->chunks.value;
    uint row = quotient(tap, gather->columns), column = tap - row * gather->columns.value;
    uint offset = row * gather->row_step + column * gather->column_step + chunk * gather->chunk_step;
    // Past the filter's last row, bit 31 turns the chunk into padding.
    uint tap_bits = row < gather->rows ? 1u << row | 1u << 16 << column : 1u << 31;
    gather->depth += STEP_CHUNKS;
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
        if (IS_FLOAT || EXISTS) start_copy_or_zeros(TARGET, gather->input + OFFSET, EXISTS);
    }
#endif
}

// The same for its filters.
INLINE void fetch_filters(Gather* gather, local Chunk* stage) {
    uint item = get_local_id(0);
    EACH_COPY(TILE_FILTERS, item / STEP_CHUNKS) {
        uint index = TILE_PIXELS * STEP_CHUNKS + copy_index(item / STEP_CHUNKS, item % STEP_CHUNKS, 1, i);
        start_copy_or_zeros(stage + index, gather->weights + i * GROUP_SIZE, true);
    }
    gather->weights += TILE_FILTERS * STEP_CHUNKS;
}

INLINE void fetch_step(Gather* gather, local Chunk* stage) {
    fetch_filters(gather, stage);
    fetch_pixels(gather, stage);
}
