// What warpgroups.cl prefetches or keeps for its stores before it multiplies, since no other work would hide the wait
// afterwards.

#if INSTRUCTION == WGMMA
#define CACHE_LINE_BYTES 128

INLINE void prefetch_terms(const Epilogue* epilogue, global const Sum* offsets, Geometry g, Tile tile) {
    uint item = get_local_id(0), filter = tile.first_filter + item / 32 * 32;
    if (item % 32 == 0 && item < TILE_FILTERS && filter < g.group_filters) {
        filter += tile.group * g.group_filters;
        prefetch_to("L1", offsets + filter);
        if (!IS_FLOAT) prefetch_to("L1", epilogue->per_filter + filter);
    }
}

INLINE void prefetch_residual(const Epilogue* epilogue, Geometry g, Tile tile) {
    uint item = get_local_id(0), pixel = tile.first_pixel + item / 2;
    if (!CHANNELS_LAST || !TAKES_RESIDUAL || !epilogue->residual) return;
    if (pixel >= g.batch * g.out_height * g.out_width) return;
    global const OUTPUT* row = epilogue->residual + (size_t)pixel * g.filters + tile.group * g.group_filters;
    UNROLL for (uint first = 0; first < TILE_FILTERS; first += CACHE_LINE_BYTES / OUTPUT_BYTES) {
        uint filter = tile.first_filter + first + item % 2 * (CACHE_LINE_BYTES / 2 / OUTPUT_BYTES);
        if (filter < g.group_filters) prefetch_to("L2", row + filter);
    }
}

// Whether no sum can overflow with any of the layer's biases. A warp finds that out while its first operands arrive.
INLINE bool all_biases_fit(const Epilogue* epilogue, Geometry g) {
    uint largest = 0;
#if !IS_FLOAT
    for (uint first = get_local_id(0) % 32; first < g.filters; first += 8 * 32) {
        UNROLL for (uint i = 0; i < 8; i++) {
            largest = max(largest, abs(epilogue->bias[min(first + 32 * i, g.filters - 1u)]));
        }
    }
    asm volatile("//@redux.sync.max.u32 %0, %0, -1;" : "+r"(largest));
#endif
    return largest <= (uint)epilogue->formula.safe_bias || IS_FLOAT;
}
#else
#define prefetch_terms(epilogue, offsets, g, tile)
#define prefetch_residual(epilogue, g, tile)
#define all_biases_fit(epilogue, g) UNKNOWN
#endif

// A work-item that has the same filters in every tile keeps their terms in registers, if it has those to spare.
#define KEEPS_TERMS (ARITHMETIC == QLINEAR && KEEPS_FILTERS && SLABS == 1 && (IS_THIN || TILE_PIXELS < 256))
#if KEEPS_TERMS
// The biases are part of the offsets, so they must be safe.
typedef struct {
    Sum offsets[ITEM_FILTERS];
    Scaling scalings[FILTER_RUNS];
} Terms;

INLINE void load_terms(Terms* terms, const Epilogue* epilogue, global const Sum* offsets, Geometry g, Tile tile) {
    uint first_filter = tile.first_filter + warp_filter((uint)get_local_id(0) % 4, 0);
    UNROLL for (int f = 0; f < ITEM_FILTERS; f += FILTER_RUN) {
        uint filter = run_start(g, first_filter, f, tile.group);
        terms->scalings[f / FILTER_RUN] = scaling_of(epilogue, filter, CHANNELS_LAST);
        terms->scalings[f / FILTER_RUN].bias = 0;
        UNROLL for (int i = 0; i < FILTER_RUN; i++) {
            terms->offsets[f + i] = offsets[filter + i] + epilogue->bias[filter + i];
        }
    }
}

INLINE void store_with_terms(const Epilogue* epilogue, Geometry g, Sum sums[ITEM_PIXELS][COLUMNS], const Terms* terms,
                             uint first_pixel, Tile tile) {
    uint lane = (uint)get_local_id(0) % 32;
    UNROLL for (int f = 0; f < ITEM_FILTERS; f++) {
        UNROLL for (int p = 0; p < ITEM_PIXELS; p++) sums[p][f] += terms->offsets[f];
    }
    store_sums(epilogue, g, sums, terms->scalings, first_pixel + warp_pixel(lane / 4, 0),
               tile.first_filter + warp_filter(lane % 4, 0), tile.group, true);
}
#endif
