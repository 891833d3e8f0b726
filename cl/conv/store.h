// Stores the sums of implicit_gemm.cl. Integers are multiplied without their offsets a and b, which are added here:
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

// For each of a work-item's filters: `offset` is a float's bias or an integer's last term above, and `factor` is b.
typedef struct {
    Scaling scaling[FILTER_RUNS];
    Sum offset[ITEM_FILTERS], factor[ITEM_FILTERS];
} FilterTerms;

INLINE void store_sums(const Epilogue* epilogue, Geometry g, Sum sums[ITEM_PIXELS][COLUMNS], FilterTerms* terms,
                       uint first_pixel, uint first_filter, uint group, bool fits_int) {
    uint plane = g.out_height * g.out_width;
    UNROLL for (int p = 0; p < ITEM_PIXELS; p += PIXEL_RUN) {
        uint pixel = first_pixel + warp_pixel(0, p);
        if (pixel >= g.batch * plane) break;
        global OUTPUT* target = epilogue->output + output_offset(g, group * g.group_filters + first_filter, 0);
        target += CHANNELS_LAST ? (size_t)pixel * g.filters : output_image(g, pixel / plane) + pixel % plane;
        UNROLL for (int f = 0; f < ITEM_FILTERS; f += FILTER_RUN) {
            Numbers run;
            UNROLL for (int i = 0; i < WIDTH; i++) {
                Sum* pixel_sums = sums[p + i % PIXEL_RUN];
                Sum sum = pixel_sums[f + i % FILTER_RUN] + terms->offset[f + i % FILTER_RUN];
                run.lane[i] = SUMS_INPUT ? sum + terms->factor[f + i % FILTER_RUN] * pixel_sums[COLUMNS - 2] : sum;
            }
            Scaling scaling = terms->scaling[f / FILTER_RUN];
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
INLINE void store_block(const Epilogue* epilogue, Geometry g, Sum sums[ITEM_PIXELS][COLUMNS], global const Sum* offsets,
                        uint first_pixel, uint first_filter, uint group) {
    uint lane = (uint)get_local_id(0) % 32;
    first_pixel += warp_pixel(lane / 4, 0), first_filter += warp_filter(lane % 4, 0);
    FilterTerms terms;
    bool fits_int = true;
    UNROLL for (int f = 0; f < ITEM_FILTERS; f += FILTER_RUN) {
        int filter =
            min(first_filter + warp_filter(0, f), (uint)g.group_filters - FILTER_RUN) + group * g.group_filters;
        terms.scaling[f / FILTER_RUN] = scaling_of(epilogue, filter, CHANNELS_LAST);
#if ARITHMETIC == INTEGER || ARITHMETIC == QLINEAR
        fits_int &= terms.scaling[f / FILTER_RUN].fits_int;
#endif
        UNROLL for (int i = 0; i < FILTER_RUN; i++) {
            terms.offset[f + i] = offsets[filter + i];
            if (SUMS_INPUT) terms.factor[f + i] = epilogue->per_filter[filter + i].weight_offset + WEIGHT_SHIFT;
        }
    }
    // One branch for the whole block lets the compiler interleave its stores.
    if (fits_int) store_sums(epilogue, g, sums, &terms, first_pixel, first_filter, group, true);
    else store_sums(epilogue, g, sums, &terms, first_pixel, first_filter, group, false);
}
