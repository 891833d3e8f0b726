// Stores the sums of implicit_gemm.h. Integers are multiplied without their offsets a and b, which are added here:
//   sum of (x + a) (w + b) = sum of x w + b * sum of x + a * sum of (w + b)
// `pack_chunks` computed the last term. The sum of x is an extra column of the product, with weights of 1.
// Here w is the packed weight, from which WEIGHT_SHIFT was subtracted, so b includes that shift.
//
// Defines:
//   SUMS_INPUT    1 if any b is nonzero, so that the sum of x is needed
//   WEIGHT_SHIFT  128 for unsigned weights, which makes them signed; else 0

// `mma` computes columns in pairs, so the sum of x takes two.
#define COLUMNS (ITEM_FILTERS + 2 * SUMS_INPUT)
#define FILTER_RUNS (ITEM_FILTERS / FILTER_RUN)

// The first filter of a work-item's run, through all groups. Runs past the group's end repeat its last.
INLINE uint run_start(Geometry g, uint first_filter, int f, uint group) {
    return min(first_filter + warp_filter(0, f), (uint)g.group_filters - FILTER_RUN) + group * g.group_filters;
}

// Where the outputs of a work-item's pixel begin. `filter` counts through all groups.
INLINE size_t pixel_offset(Geometry g, uint pixel, uint filter) {
    uint plane = g.out_height * g.out_width;
    size_t start = CHANNELS_LAST ? (size_t)pixel * g.filters : output_image(g, pixel / plane) + pixel % plane;
    return start + output_offset(g, filter, 0);
}

// `offsets` has a float's bias, or an integer's last term above.
INLINE void add_offsets(const Epilogue* epilogue, Geometry g, Sum sums[ITEM_PIXELS][COLUMNS], global const Sum* offsets,
                        uint first_filter, uint group) {
    UNROLL for (int f = 0; f < ITEM_FILTERS; f++) {
        uint filter = run_start(g, first_filter, f - f % FILTER_RUN, group);
        Sum offset = value_in_run(Sum, offsets + filter, f % FILTER_RUN, FILTER_RUN);
        Sum factor = SUMS_INPUT ? weight_offset_of(epilogue->per_filter, g, filter + f % FILTER_RUN) + WEIGHT_SHIFT : 0;
        UNROLL for (int p = 0; p < ITEM_PIXELS; p++) {
            sums[p][f] += SUMS_INPUT ? offset + factor * sums[p][COLUMNS - 2] : offset;
        }
    }
}

#if IS_FLOAT
// Pixels past the end load the last one's residual. With no branch or store between the loads, their waits overlap.
INLINE void add_residual(global const OUTPUT* residual, Geometry g, Sum sums[ITEM_PIXELS][COLUMNS], uint first_pixel,
                         uint first_filter, uint group) {
    UNROLL for (int p = 0; p < ITEM_PIXELS; p += PIXEL_RUN) {
        uint pixel = min(first_pixel + warp_pixel(0, p), (uint)(g.batch * g.out_height * g.out_width - PIXEL_RUN));
        global const OUTPUT* start = residual + pixel_offset(g, pixel, 0);
        UNROLL for (int f = 0; f < ITEM_FILTERS; f += FILTER_RUN) {
            Numbers run = {load_values(start + output_offset(g, run_start(g, first_filter, f, group), 0), 0)};
            UNROLL for (int i = 0; i < WIDTH; i++) sums[p + i % PIXEL_RUN][f + i % FILTER_RUN] += run.lane[i];
        }
    }
}
#endif

INLINE void store_sums(const Epilogue* epilogue, Geometry g, Sum sums[ITEM_PIXELS][COLUMNS], const Scaling* scalings,
                       uint first_pixel, uint first_filter, uint group, bool fits_int) {
    UNROLL for (int p = 0; p < ITEM_PIXELS; p += PIXEL_RUN) {
        uint pixel = first_pixel + warp_pixel(0, p);
        if (pixel >= g.batch * g.out_height * g.out_width) break;
        global OUTPUT* target = epilogue->output + pixel_offset(g, pixel, group * g.group_filters + first_filter);
        UNROLL for (int f = 0; f < ITEM_FILTERS; f += FILTER_RUN) {
            Numbers run;
            UNROLL for (int i = 0; i < WIDTH; i++) run.lane[i] = sums[p + i % PIXEL_RUN][f + i % FILTER_RUN];
            Scaling scaling = scalings[f / FILTER_RUN];
#if !IS_FLOAT
            scaling.fits_int = fits_int;
#endif
            if (first_filter + warp_filter(0, f) < g.group_filters) {
                store_scaled(epilogue, target + output_offset(g, warp_filter(0, f), 0), run.all, &scaling);
            }
        }
    }
}

// Stores a warp's block. `first_filter` counts within `group`. All loads come first, so that their latencies overlap.
// `all_fit` is 1 or 0 if the caller knows whether each bias of the layer is safe, and else UNKNOWN.
#define UNKNOWN -1
INLINE void store_block(Epilogue epilogue, Geometry g, Sum sums[ITEM_PIXELS][COLUMNS], global const Sum* offsets,
                        uint first_pixel, uint first_filter, uint group, int all_fit) {
    uint lane = (uint)get_local_id(0) % 32;
    first_pixel += warp_pixel(lane / 4, 0), first_filter += warp_filter(lane % 4, 0);
    add_offsets(&epilogue, g, sums, offsets, first_filter, group);
#if IS_FLOAT
    if (epilogue.residual) add_residual(epilogue.residual, g, sums, first_pixel, first_filter, group);
    epilogue.residual = 0;
#endif
    Scaling scalings[FILTER_RUNS];
    bool fits_int = true;
    UNROLL for (int f = 0; f < ITEM_FILTERS; f += FILTER_RUN) {
        scalings[f / FILTER_RUN] = scaling_of(&epilogue, run_start(g, first_filter, f, group), CHANNELS_LAST);
#if ARITHMETIC == INTEGER || ARITHMETIC == QLINEAR
        fits_int &= scalings[f / FILTER_RUN].fits_int;
#endif
    }
    // One branch for the whole block lets the compiler interleave its stores.
    if (all_fit != UNKNOWN) fits_int = all_fit;
    if (fits_int) store_sums(&epilogue, g, sums, scalings, first_pixel, first_filter, group, true);
    else store_sums(&epilogue, g, sums, scalings, first_pixel, first_filter, group, false);
}
