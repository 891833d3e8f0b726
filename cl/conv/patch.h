// The pixels of warpgroups.cl for layers without a stride. A tile's input, its patch, is copied only once, and each
// tap reads it at an offset. That saves most of the input's traffic, which would otherwise saturate the L2 cache.
//
// A patch is a run of the input's pixels, counted through the batch, and a slice of 8 chunks of their channels. The
// depth runs over [slice][tap], and the next slice is copied while this one is multiplied. A tap in the padding reads a
// row of its own. With 4 chunks a pixel there is one half-empty slice, and each step takes two taps.
//
//   memory:  | the filters' ring | PATCHES x PATCH_ROWS rows of pixels | a row of padding |
//
// Defines:
//   PATCH_ROWS     the most pixels under a tile
//   PATCHES        1 if there is one slice, else 2
//   TAPS_PER_STEP  2 if a pixel has 4 chunks, else 1

#define PATCH_START(slice) (RING_CHUNKS + (slice) % PATCHES * (PATCH_ROWS * STEP_CHUNKS))
#define PADDING_START (RING_CHUNKS + PATCHES * PATCH_ROWS * STEP_CHUNKS)
#define MEMORY_CHUNKS (PADDING_START + STEP_CHUNKS)

typedef struct {
    // The patch begins with the input's pixel `first`, which may lie before the batch.
    global const Chunk* input;
    int first;
    uint chunks, group, groups, slices, rows, columns;
    // The tap and slice of the next filters to copy.
    uint next_tap, next_slice;
    // The tap and slice that are read, and each own pixel's row at the first tap and its `outside` of gather.h.
    uint row, column, slice, origin[OWN_PIXELS], outside[OWN_PIXELS];
} Pixels;

// The input's pixel under an output's first tap, and the taps that lie in the padding.
INLINE int corner_of(Geometry g, uint pixel, uint* outside) {
    uint plane = g.out_height * g.out_width, n = pixel / plane;
    int top = pixel % plane / g.out_width - g.pad_top, left = pixel % plane % g.out_width - g.pad_left;
    *outside = taps_outside(top, g.height, DILATION_Y) | taps_outside(left, g.width, DILATION_X) << 16 | 1u << 31;
    return ((int)n * g.height + top) * g.width + left;
}

// The pixels that `ldmatrix` reads together are PIXEL_RUN apart.
INLINE uint patch_swizzle(uint row) { return row / PIXEL_RUN % 8; }

INLINE void fetch_patch(const Pixels* own, local Chunk* memory, Geometry g, uint slice) {
    uint plane = g.height * g.width, groups = own->groups, chunk = slice * STEP_CHUNKS + COPY_CHUNK;
    memory += PATCH_START(slice);
    EACH_COPY(PATCH_ROWS, COPY_ROW) {
        uint row = COPY_ROW + i * COPY_ROWS, pixel = own->first + row;
        uint offset = ARRANGED ? ((pixel / plane * groups + own->group) * own->chunks + chunk) * plane + pixel % plane
                               : (pixel * groups + own->group) * own->chunks + chunk;
        if (pixel < g.batch * plane && chunk < own->chunks) {
            start_copy(memory + row * STEP_CHUNKS + (COPY_CHUNK ^ patch_swizzle(row)), own->input + offset);
        }
    }
}

INLINE void open_pixels(Pixels* own, local Chunk* memory, Tile tile, Geometry g, Formula formula) {
    uint item = get_local_id(0), unused;
    own->input = tile.input, own->groups = g.filters / g.group_filters;
    own->first = corner_of(g, tile.first_pixel, &unused);
    own->chunks = tile.chunks, own->group = tile.group, own->rows = tile.rows, own->columns = tile.columns;
    own->slices = (tile.chunks + STEP_CHUNKS - 1) / STEP_CHUNKS;
    own->next_tap = own->next_slice = own->row = own->column = own->slice = 0;
    fetch_patch(own, memory, g, 0);
    if (item < STEP_CHUNKS) memory[PADDING_START + item] = padding_bits(formula) * FOUR_ONES;
    UNROLL for (int i = 0; i < OWN_PIXELS; i++) {
        // Pixels past the end repeat the last one, and are not stored.
        uint pixel = tile.first_pixel + item / 32 * WARP_PIXELS + own_pixel(item % 32, i);
        pixel = min(pixel, g.batch * g.out_height * g.out_width - 1u);
        own->origin[i] = corner_of(g, pixel, own->outside + i) - own->first;
    }
}

#define fetch_second_patch(own, memory, g) if (PATCHES > 1) fetch_patch(own, memory, g, 1)

// The number of the next step's filters among the packed steps, which run over [tap][slice].
INLINE uint prepare_step(Pixels* own, local Chunk* memory, Geometry g, uint stage, uint step) {
    if (PATCHES == 1) return step;
    uint packed = own->next_tap * own->slices + own->next_slice;
    if (++own->next_tap == own->rows * own->columns) own->next_tap = 0, own->next_slice++;
    return packed;
}

// Where the own pixels' next four chunks are, which are the first or the second half of a step.
INLINE void locate_pixels(Pixels* own, uint* indices, Geometry g, uint stage, bool is_second_half) {
    uint offset = own->row * DILATION_Y * g.width + own->column * DILATION_X;
    // Past the filter's last row, bit 31 turns the tap into padding.
    uint tap_bits = own->row < own->rows ? 1u << own->row | 1u << 16 << own->column : 1u << 31;
    uint patch = PATCH_START(own->slice);
    UNROLL for (int i = 0; i < OWN_PIXELS; i++) {
        uint row = own->origin[i] + offset, chunk = TAPS_PER_STEP == 1 && is_second_half ? HALF_STEP : 0;
        uint start = own->outside[i] & tap_bits ? PADDING_START : patch + row * STEP_CHUNKS;
        indices[i] = start + (chunk ^ patch_swizzle(row));
    }
    if ((TAPS_PER_STEP == 2 || is_second_half) && ++own->column == own->columns) {
        own->column = 0;
        if (++own->row == own->rows && PATCHES > 1) own->row = 0, own->slice++;
    }
}

// Once all work-items have read a slice's last tap, its patch makes way for the slice after the next. That comes in
// time, since a slice has at least STAGES - 2 steps.
INLINE void replace_patch(const Pixels* own, local Chunk* memory, Geometry g) {
    if (PATCHES > 1 && own->row == 0 && own->column == 0 && own->slice + 1 < own->slices) {
        fetch_patch(own, memory, g, own->slice + 1);
    }
}
