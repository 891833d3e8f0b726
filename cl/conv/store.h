// Turns a work-item's sums of the matrix plan into outputs.
// Defines: SUMS_PIXELS (integer weights have a zero point).

// Two more columns multiply the pixels by ones.
#define COLUMNS (ITEM_FILTERS + 2 * SUMS_PIXELS)
#define FILTER_RUNS (ITEM_FILTERS / FILTER_RUN)

// What a work-item needs to know of its filters. Each one's sums begin with its `start`.
typedef struct {
    Scaling scaling[FILTER_RUNS];
    Sum start[ITEM_FILTERS], factor[ITEM_FILTERS];
} Filters;

INLINE void store_sums(const Ending* ending, Geometry g, Sum sums[ITEM_PIXELS][COLUMNS], Filters* filters,
                       uint first_pixel, uint first_filter, uint group, bool fits_int) {
    uint plane = g.out_height * g.out_width;
    UNROLL for (int p = 0; p < ITEM_PIXELS; p += PIXEL_RUN) {
        uint pixel = first_pixel + team_pixel(0, p);
        if (pixel >= g.batch * plane) break;
        global OUTPUT* target = ending->output + output_offset(g, group * g.group_filters + first_filter, 0);
        target += CHANNELS_LAST ? (size_t)pixel * g.filters : output_image(g, pixel / plane) + pixel % plane;
        UNROLL for (int f = 0; f < ITEM_FILTERS; f += FILTER_RUN) {
            Numbers run;
            UNROLL for (int i = 0; i < WIDTH; i++) {
                Sum* own = sums[p + i % PIXEL_RUN];
                Sum sum = own[f + i % FILTER_RUN] + filters->start[f + i % FILTER_RUN];
                run.part[i] = SUMS_PIXELS ? sum + filters->factor[f + i % FILTER_RUN] * own[COLUMNS - 2] : sum;
            }
            Scaling scaling = filters->scaling[f / FILTER_RUN];
#if !IS_FLOAT
            scaling.fits_int = fits_int;
#endif
            if (first_filter + team_filter(0, f) < g.group_filters) {
                emit_scaled(ending, target + output_offset(g, team_filter(0, f), 0), run.all, &scaling);
            }
        }
    }
}

// The team's first filter counts within its group. All loads come first, so that their waits overlap.
INLINE void store_block(const Ending* ending, Geometry g, Sum sums[ITEM_PIXELS][COLUMNS], global const Sum* starts,
                        uint first_pixel, uint first_filter, uint group) {
    uint lane = (uint)get_local_id(0) % 32;
    first_pixel += team_pixel(lane / 4, 0), first_filter += team_filter(lane % 4, 0);
    Filters filters;
    bool fits_int = true;
    UNROLL for (int f = 0; f < ITEM_FILTERS; f += FILTER_RUN) {
        int filter =
            min(first_filter + team_filter(0, f), (uint)g.group_filters - FILTER_RUN) + group * g.group_filters;
        filters.scaling[f / FILTER_RUN] = scaling_of(ending, filter, CHANNELS_LAST);
#if ARITHMETIC == INTEGER || ARITHMETIC == LINEAR
        fits_int &= filters.scaling[f / FILTER_RUN].fits_int;
#endif
        UNROLL for (int i = 0; i < FILTER_RUN; i++) {
            filters.start[f + i] = starts[filter + i];
            if (SUMS_PIXELS) filters.factor[f + i] = ending->per_filter[filter + i].weight_offset + WEIGHT_SHIFT;
        }
    }
    // One branch for the whole block lets the compiler interleave its runs.
    if (fits_int) store_sums(ending, g, sums, &filters, first_pixel, first_filter, group, true);
    else store_sums(ending, g, sums, &filters, first_pixel, first_filter, group, false);
}
