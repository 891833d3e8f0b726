// Convolution for CPUs, vectorised over filters. PIXELS x VECTORS vectors of sums stay in registers along the depth.
// Each input value is broadcast, so all layouts, strides and dilations cost about the same.
//
// A work-item multiplies one panel of filters by `item_tiles` tiles of pixels. It takes the depth in blocks, so that a
// block's weights stay in the cache for all tiles; between blocks, the sums wait in `totals`.
// `weights` is [panel][depth][PANEL] and then BLOCK_DEPTH zeros, which stand in for the input in the padding.
//
// Defines:
//   WIDTH        the filters in a vector
//   VECTORS      the vectors in a panel
//   PIXELS       the pixels in a tile, which may continue over rows and images
//   BLOCK_DEPTH  the depth of a block, a multiple of WIDTH
//   ITEM_TILES   the most tiles that a work-item can have

#define PANEL (VECTORS * WIDTH)
#define PANEL_LINES ((PANEL * OUTPUT_BYTES + CACHE_LINE - 1) / CACHE_LINE)
// Whether each run prefetches the tile's outputs between its products. With fewer sums the loop has no room for that.
#define PACES_OUTPUTS (CHANNELS_LAST && PIXELS * VECTORS > 12)
#define EACH_PIXEL UNROLL for (int p = 0; p < PIXELS; p++)
#define EACH_OWN_PIXEL EACH_PIXEL if (pixel + p < end_pixel)
#define EACH_VECTOR UNROLL for (int v = 0; v < VECTORS; v++)

// A stretch of the depth over which each pixel's input values are evenly spaced: by 1 in NHWC, and by `step` in NCHW.
typedef struct {
    global const INPUT* first[PIXELS];
    bool is_inside[PIXELS];
    size_t length, step;
    global const char* outputs;  // of the first pixel
    size_t output_step;
} Run;

// It prefetches from `ahead` on, which it moves by `pace` bytes for every two products.
INLINE void add_products(numbers sums[PIXELS][VECTORS], const Run* run, global const number* weights,
                         global const char** ahead, size_t pace, global const INPUT* input_end, int input_offset) {
    size_t step[PIXELS];
    EACH_PIXEL step[p] = CHANNELS_LAST ? 1 : run->is_inside[p] ? run->step : 0;
#if ARITHMETIC == SINGLE
#define value_of(p, d) run->first[p][(d) * step[p]]
#else
    // Halves and bytes are converted in vectors first. One at a time, they would take longer than their products.
    Numbers values[PIXELS][BLOCK_DEPTH / WIDTH];
#define value_of(p, d) ((number*)values[p])[d]
    for (int p = 0; p < PIXELS; p++) {
        int offset = run->is_inside[p] ? input_offset : 0;
        size_t d = 0, readable = !CHANNELS_LAST ? 0 : run->is_inside[p] ? input_end - run->first[p] : BLOCK_DEPTH;
        for (; d < run->length && d + WIDTH <= readable; d += WIDTH) {
            values[p][d / WIDTH].all = load_values(run->first[p] + d, offset);
        }
#pragma unroll 1
        for (; d < run->length; d++) value_of(p, d) = load_value(run->first[p] + d * step[p], offset);
    }
#endif
#define ADD_PRODUCTS(d)                                                         \
    {                                                                           \
        numbers filters[VECTORS];                                               \
        EACH_VECTOR filters[v] = load_lanes(weights + (d) * PANEL + v * WIDTH); \
        EACH_PIXEL EACH_VECTOR sums[p][v] += value_of(p, d) * filters[v];       \
    }
    size_t d = 0;
    for (; d + 2 <= run->length; d += 2, *ahead += pace) {
        PREFETCH(*ahead);
        size_t pixel = min(d / 2 / PANEL_LINES, (size_t)PIXELS - 1);
        if (PACES_OUTPUTS) PREFETCH(run->outputs + pixel * run->output_step + d / 2 % PANEL_LINES * CACHE_LINE);
        ADD_PRODUCTS(d);
        ADD_PRODUCTS(d + 1);
    }
    if (d < run->length) ADD_PRODUCTS(d);
}

// `rows` and `columns` are the filter's.
kernel void convolve_vectors(LAYER_PARAMETERS(number), int rows, int columns, int item_tiles) {
    local numbers totals[ITEM_TILES][PIXELS][VECTORS];
    DECLARE_EPILOGUE;
    uint panels_per_group = (g.group_filters + PANEL - 1) / PANEL,
         panels = panels_per_group * (g.filters / g.group_filters);
    // Neighbouring work-items share the larger operand.
    uint item = get_global_id(0), blocks = (uint)get_global_size(0) / panels;
    bool shares_filters = (size_t)rows * columns * g.group_filters > (size_t)g.batch * g.height * g.width;
    uint panel = shares_filters ? item / blocks : item % panels;
    uint first_pixel = (shares_filters ? item % blocks : item / panels) * (item_tiles * PIXELS);
    int group = panel / panels_per_group, panel_filter = panel % panels_per_group * PANEL;
    int first_filter = group * g.group_filters + panel_filter,
        filter_count = min(PANEL, g.group_filters - panel_filter);
    uint plane = g.out_height * g.out_width, end_pixel = min(first_pixel + item_tiles * PIXELS, g.batch * plane);
    int depth = rows * columns * g.group_channels;
    global const INPUT* zeros = (global const INPUT*)(weights + (size_t)panels * depth * PANEL);
    // If so, the input under a whole row of the filter is one run.
    bool taps_are_adjacent = CHANNELS_LAST && g.dilation_x == 1 && g.group_channels == g.channels;
    // If so, each output pixel reads the input pixel with its own number. Shallow layers feel the cost of finding it.
    bool is_pointwise = CHANNELS_LAST && rows * columns == 1 && g.stride_y == 1 && g.stride_x == 1 &&
                        g.out_height == g.height && g.out_width == g.width;

    // The next block's weights are prefetched evenly over all tiles, since a burst of prefetches stalls the sums.
    uint tiles = (end_pixel - first_pixel + PIXELS - 1) / PIXELS;
    size_t pace = min((2 * PANEL * (uint)sizeof(number) + tiles - 1) / tiles, (uint)CACHE_LINE);
    // Where the input is the larger operand, each panel prefetches its share of the next pixels instead.
    bool prefetches_input = is_pointwise && !shares_filters && g.group_channels == g.channels;
    if (prefetches_input) pace = (2 * PIXELS * INPUT_BYTES + panels - 1) / panels;
    size_t share = (size_t)item_tiles * PIXELS * g.channels / panels;
    global const char* ahead = (global const char*)(input + (size_t)end_pixel * g.channels + panel * share);
    // A shorter run does not reach the last of the tile's outputs, so those are prefetched at once.
    bool runs_prefetch_all = PACES_OUTPUTS && g.group_channels >= 2 * PIXELS * PANEL_LINES;

    number initial[PANEL];
    for (int f = 0; f < PANEL; f++) initial[f] = f < filter_count ? initial_sum(first_filter + f) : 0;

    for (int done = 0, count; done < depth; done += count) {
        count = min(BLOCK_DEPTH, depth - done);
        int first_tap = done / g.group_channels, first_channel = done % g.group_channels;
        int first_row = first_tap / columns, first_column = first_tap % columns;
        int n = first_pixel / plane, y = first_pixel % plane / g.out_width, x = first_pixel % g.out_width;
        global const number* block = weights + ((size_t)panel * depth + done) * PANEL;
        if (!prefetches_input) ahead = (global const char*)(block + count * PANEL);
        for (uint t = 0, pixel = first_pixel; pixel < end_pixel; t++, pixel += PIXELS) {
            global const INPUT* origin[PIXELS];
            global OUTPUT* target[PIXELS];
            int top[PIXELS], left[PIXELS];
            bool has_all_rows = true, has_all_columns = true;
            // Pixels past the end repeat the last one, and are not stored.
            if (is_pointwise) {
                EACH_PIXEL {
                    size_t own = min(pixel + p, end_pixel - 1);
                    top[p] = left[p] = 0;
                    origin[p] = input + own * g.channels + group * g.group_channels;
                    target[p] = output + own * g.filters + first_filter;
                }
            } else {
                EACH_PIXEL {
                    top[p] = y * g.stride_y - g.pad_top, left[p] = x * g.stride_x - g.pad_left;
                    origin[p] = input + input_image(g, n) + input_offset(g, group * g.group_channels, top[p], left[p]);
                    target[p] = output + output_image(g, n) + output_offset(g, first_filter, y * g.out_width + x);
                    has_all_rows &= (top[p] >= 0) & (top[p] + (rows - 1) * g.dilation_y < g.height);
                    has_all_columns &= (left[p] >= 0) & (left[p] + (columns - 1) * g.dilation_x < g.width);
                    if (pixel + p + 1 < end_pixel && ++x == g.out_width) {
                        x = 0;
                        if (++y == g.out_height) y = 0, n++;
                    }
                }
            }

            // The outputs and the residual come from memory while the sums are made.
            if (CHANNELS_LAST && done + count == depth) {
                EACH_PIXEL for (int f = 0; f < PANEL; f += CACHE_LINE / OUTPUT_BYTES) {
                    if (!runs_prefetch_all) PREFETCH(target[p] + f);
                    if (residual && residual != output) PREFETCH(residual + (target[p] - output) + f);
                }
            }

            numbers sums[PIXELS][VECTORS];
            EACH_PIXEL EACH_VECTOR sums[p][v] = done == 0 ? load_lanes(initial + v * WIDTH) : totals[t][p][v];
            for (int d = 0, row = first_row, column = first_column, channel = first_channel; d < count; channel = 0) {
                int taps = taps_are_adjacent && has_all_columns ? columns - column : 1;
                int dy = row * g.dilation_y, dx = column * g.dilation_x;
                long tap = input_offset(g, channel, dy, dx);
                Run run = {.length = min(count - d, taps * g.group_channels - channel), .step = g.height * g.width};
                run.outputs = (global const char*)target[0], run.output_step = (size_t)g.filters * OUTPUT_BYTES;
                EACH_PIXEL run.first[p] = origin[p] + tap, run.is_inside[p] = true;
                if (!(has_all_rows & has_all_columns)) EACH_PIXEL {
                    run.is_inside[p] = is_inside(g, top[p] + dy, left[p] + dx);
                    if (!run.is_inside[p]) run.first[p] = zeros;
                }
                add_products(sums, &run, block + d * PANEL, &ahead, pace, input + input_image(g, g.batch),
                             formula.input_offset);
                d += run.length, column += taps;
                if (column == columns) column = 0, row++;
            }

            if (done + count < depth) {
                EACH_PIXEL EACH_VECTOR totals[t][p][v] = sums[p][v];
            } else if (CHANNELS_LAST && filter_count == PANEL) {
                EACH_OWN_PIXEL EACH_VECTOR {
                    store_outputs(&epilogue, target[p] + v * WIDTH, sums[p][v], first_filter + v * WIDTH, 1);
                }
            } else {
                number results[PIXELS][PANEL];
                EACH_PIXEL EACH_VECTOR store_lanes(sums[p][v], results[p] + v * WIDTH);
                size_t f = 0;
                for (; CHANNELS_LAST && f + WIDTH <= filter_count; f += WIDTH) {
                    EACH_OWN_PIXEL
                        store_outputs(&epilogue, target[p] + f, load_lanes(results[p] + f), first_filter + f, 1);
                }
                for (; f < filter_count; f++) {
                    EACH_OWN_PIXEL
                        store_output(&epilogue, target[p] + f * CHANNEL_STEP(plane), results[p][f], first_filter + f);
                }
            }
        }
    }
}
