// Brings one step of a work-group's pixels and filters into local memory: STEP_CHUNKS chunks of depth for each.
// Defines: TILE_PIXELS, TILE_FILTERS, STEP_CHUNKS (a power of two from 4 on), SPLIT, DILATION_Y, DILATION_X.

#define PIXEL_TEAMS (TILE_PIXELS / TEAM_PIXELS)
#define TEAMS (PIXEL_TEAMS * (TILE_FILTERS / TEAM_FILTERS))
#define GROUP_SIZE (32 * TEAMS * SPLIT)
#define STAGE_CHUNKS ((TILE_PIXELS + TILE_FILTERS) * STEP_CHUNKS)
#define TEAM_CHUNKS (STEP_CHUNKS / SPLIT)
#define COPY_ROWS (GROUP_SIZE / STEP_CHUNKS)
#define PIXEL_COPIES ((TILE_PIXELS / PLANE_RUN + COPY_ROWS - 1) / COPY_ROWS)

// Each row's chunks are shuffled, so that eight rows lie in different banks, be they neighbours or `run` apart.
INLINE uint shuffle_of(uint row, uint run) {
    uint far = row / 8 % run;
    return STEP_CHUNKS == 4 ? row / 2 % 4 ^ (far % 2 * 4 | far / 2) : row % 8 ^ far;
}

INLINE uint place_of(uint row, uint chunk, uint run) { return row * STEP_CHUNKS + chunk ^ shuffle_of(row, run); }

// A bit for each of the first 16 taps from `start` on that misses the image.
INLINE uint taps_outside(int start, int extent, int dilation) {
    uint before = (uint)(max(-start, 0) + dilation - 1) / dilation;
    uint within = (uint)(max(extent - start, 0) + dilation - 1) / dilation;
    return ((1u << min(before, 16u)) - 1 | ~0u << min(within, 16u)) & 0xffff;
}

// One work-item's share of the copies: the same chunk of several rows. Neighbours take what is adjacent in memory.
#define IN_PLANES (!ARRANGED && !CHANNELS_LAST)
#define ALONG_CHUNKS (!ARRANGED && CHANNELS_LAST)
#define COPY_ROW (ALONG_CHUNKS ? (uint)get_local_id(0) / STEP_CHUNKS : (uint)get_local_id(0) % COPY_ROWS)
#define COPY_CHUNK (ALONG_CHUNKS ? (uint)get_local_id(0) % STEP_CHUNKS : (uint)get_local_id(0) / COPY_ROWS)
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

typedef struct {
    global const Chunk* input;
    global const Chunk* weights;
    // Offsets count chunks, or values if they come from planes.
    uint corner[PIXEL_COPIES], row_step, column_step, chunk_step;
    // A bit for each of the filter's rows and columns that misses the image.
    uint outside[PIXEL_COPIES];
    uint depth, padding;
    Divisor chunks, columns;
    uint rows;
} Gather;

INLINE void aim(Gather* gather, Geometry g, int chunks, uint first_pixel, uint group, local uint2* room) {
    uint width = FOLD > 1 ? g.out_width : g.width, plane = g.out_height * g.out_width;
    uint groups = g.filters / g.group_filters, planes = IN_PLANES ? g.group_channels : chunks;
    gather->column_step = ALONG_CHUNKS ? groups * chunks : 1;
    gather->row_step = gather->column_step * width * DILATION_Y, gather->column_step *= DILATION_X;
    gather->chunk_step = ALONG_CHUNKS ? 1 : g.height * width * (IN_PLANES ? PER_CHUNK : 1);
    // The work-items that copy the same pixel share its divisions.
    for (uint row = get_local_id(0); row < PIXEL_COPIES * COPY_ROWS; row += GROUP_SIZE) {
        // Pixels past the end repeat the last, and are not stored.
        uint pixel = min(first_pixel + row * PLANE_RUN, g.batch * plane - PLANE_RUN);
        uint n = pixel / plane, y = pixel % plane / g.out_width, x = pixel % plane % g.out_width;
        int top = y * g.stride_y - g.pad_top, left = FOLD > 1 ? x : x * g.stride_x - g.pad_left;
        uint corner = ARRANGED || IN_PLANES ? ((n * groups + group) * planes * g.height + top) * width + left
                                            : (((n * g.height + top) * width + left) * groups + group) * chunks;
        // The last bit is that of the chunks past the filter's end.
        uint outside = taps_outside(top, g.height, DILATION_Y) | 1u << 31;
        room[row] = (uint2)(corner, FOLD > 1 ? outside : outside | taps_outside(left, width, DILATION_X) << 16);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int i = 0; i < PIXEL_COPIES; i++) {
        uint2 own = room[COPY_ROW + i * COPY_ROWS];
        gather->corner[i] = own.x, gather->outside[i] = own.y;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE uint copy_place(uint row, uint chunk, uint run, int i) {
    return (place_of(row, chunk, run) ^ shuffle_of(i * COPY_ROWS, run)) + i * GROUP_SIZE;
}

INLINE void fetch_step(Gather* gather, local Chunk* stage) {
    uint item = get_local_id(0);
    EACH_COPY(TILE_FILTERS, item / STEP_CHUNKS) {
        start_cached_copy(stage + TILE_PIXELS * STEP_CHUNKS + copy_place(item / STEP_CHUNKS, item % STEP_CHUNKS, 1, i),
                          gather->weights + i * GROUP_SIZE, true);
    }
    uint tap = quotient(gather->depth, gather->chunks), chunk = gather->depth - tap * gather->chunks.value;
    uint row = quotient(tap, gather->columns), column = tap - row * gather->columns.value;
    uint offset = row * gather->row_step + column * gather->column_step + chunk * gather->chunk_step;
    uint needed = row < gather->rows ? 1u << row | 1u << 16 << column : 1u << 31;
    gather->weights += TILE_FILTERS * STEP_CHUNKS, gather->depth += STEP_CHUNKS;
#define EXISTS !(gather->outside[i] & needed)
#define OFFSET (gather->corner[i] + offset)
#if IN_PLANES
    // Every load is made, from the input's start if need be, so that none waits for a branch.
    Words gathered[PIXEL_COPIES][PLANE_RUN];
    EACH_COPY(TILE_PIXELS / PLANE_RUN, COPY_ROW) {
        global const INPUT* first = (global const INPUT*)gather->input + (EXISTS ? OFFSET : 0);
        gather_chunks(gathered[i], first, gather->chunk_step / PER_CHUNK);
    }
    EACH_COPY(TILE_PIXELS / PLANE_RUN, COPY_ROW) UNROLL for (int j = 0; j < PLANE_RUN; j++) {
        uint place = place_of((COPY_ROW + i * COPY_ROWS) * PLANE_RUN + j, COPY_CHUNK, PIXEL_RUN);
        stage[place] = EXISTS ? gathered[i][j].all : gather->padding;
    }
#else
#define TARGET (stage + copy_place(COPY_ROW, COPY_CHUNK, PIXEL_RUN, i))
    if (!IS_FLOAT) EACH_COPY(TILE_PIXELS, COPY_ROW) if (!EXISTS) *TARGET = gather->padding;
    EACH_COPY(TILE_PIXELS, COPY_ROW) {
        if (IS_FLOAT || EXISTS) start_cached_copy(TARGET, gather->input + OFFSET, EXISTS);
    }
#endif
}
