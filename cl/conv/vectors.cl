// Convolution for CPUs: PIXELS x VECTORS vectors of filters stay in registers while the taps and channels go by. Each
// input value is broadcast, so any layout, stride and dilation costs the same.
// A work-item takes one panel of filters, which stays in the cache, across ITEM_TILES tiles of PIXELS pixels.
// `taps` has (input offset, dy, dx, unused) for each tap and channel. `weights` ends with a 0.
// Defines: WIDTH, VECTORS, PIXELS, ITEM_TILES, FILTER_SIZE_Y, FILTER_SIZE_X.

#define PANEL (VECTORS * WIDTH)
#define EACH_PIXEL _Pragma("unroll") for (int p = 0; p < PIXELS; p++)
#define EACH_VECTOR _Pragma("unroll") for (int v = 0; v < VECTORS; v++)

// Adds one step of the depth, with `value` as the input of pixel p.
#define ADD_PRODUCTS(value)                                       \
    {                                                             \
        numbers filters[VECTORS];                                 \
        EACH_VECTOR filters[v] = load_lanes(factors + v * WIDTH); \
        EACH_PIXEL {                                              \
            numbers broadcast = (value);                          \
            EACH_VECTOR sums[p][v] += broadcast * filters[v];     \
        }                                                         \
        factors += PANEL;                                         \
    }

kernel void convolve_vectors(LAYER_PARAMETERS(number), global const int4* restrict taps) {
    OPEN_ENDING;
    uint panels_per_group = (g.group_filters + PANEL - 1) / PANEL,
         panels = panels_per_group * (g.filters / g.group_filters);
    // Neighbouring work-items share the larger operand.
    uint item = get_global_id(0), blocks = (uint)get_global_size(0) / panels;
    bool shares_filters = (size_t)TAPS * g.group_filters > (size_t)g.batch * g.height * g.width;
    uint panel = shares_filters ? item / blocks : item % panels;
    uint first_pixel = (shares_filters ? item % blocks : item / panels) * (ITEM_TILES * PIXELS);
    int group = panel / panels_per_group, panel_filter = panel % panels_per_group * PANEL;
    int first_filter = group * g.group_filters + panel_filter,
        filter_count = min(PANEL, g.group_filters - panel_filter);
    uint plane = g.out_height * g.out_width, end_pixel = min(first_pixel + ITEM_TILES * PIXELS, g.batch * plane);
    size_t depth = TAPS * g.group_channels, channel_step = CHANNEL_STEP(g.height * g.width);
    global const INPUT* zero = (global const INPUT*)(weights + panels * depth * PANEL);

    number starts[PANEL];
    for (int f = 0; f < PANEL; f++) starts[f] = f < filter_count ? start_of(first_filter + f) : 0;
    int n = first_pixel / plane, y = first_pixel % plane / g.out_width, x = first_pixel % g.out_width;

    for (uint pixel = first_pixel; pixel < end_pixel; pixel += PIXELS) {
        global const INPUT* corner[PIXELS];
        global OUTPUT* target[PIXELS];
        int top[PIXELS], left[PIXELS];
        bool is_interior = true;
        EACH_PIXEL {
            top[p] = y * g.stride_y - g.pad_top, left[p] = x * g.stride_x - g.pad_left;
            corner[p] = input + input_image(g, n) + input_offset(g, group * g.group_channels, top[p], left[p]);
            target[p] = output + output_image(g, n) + output_offset(g, first_filter, y * g.out_width + x);
            is_interior &= is_inside(g, top[p], left[p]) & is_inside(g, top[p] + (FILTER_SIZE_Y - 1) * g.dilation_y,
                                                                     left[p] + (FILTER_SIZE_X - 1) * g.dilation_x);
            // Pixels past the end repeat the last.
            if (pixel + p + 1 < end_pixel && ++x == g.out_width) {
                x = 0;
                if (++y == g.out_height) y = 0, n++;
            }
        }

        numbers sums[PIXELS][VECTORS];
        EACH_PIXEL EACH_VECTOR sums[p][v] = load_lanes(starts + v * WIDTH);
        global const number* factors = weights + panel * depth * PANEL;
        if (is_interior) {
            for (size_t d = 0; d < depth; d++) ADD_PRODUCTS(load_value(corner[p] + taps[d].x, formula.input_offset));
        } else {
            for (int index = 0; index < TAPS; index++) {
                int4 tap = taps[index * g.group_channels];
                // A pixel whose tap is outside keeps reading the 0.
                global const INPUT* source[PIXELS];
                int offset[PIXELS];
                size_t source_step[PIXELS];
                bool all_inside = true;
                EACH_PIXEL {
                    bool inside = is_inside(g, top[p] + tap.y, left[p] + tap.z);
                    source[p] = inside ? corner[p] + tap.x : zero;
                    source_step[p] = inside ? channel_step : 0;
                    offset[p] = inside ? formula.input_offset : 0;
                    all_inside &= inside;
                }
                if (all_inside) {
                    for (size_t c = 0; c < g.group_channels; c++) {
                        ADD_PRODUCTS(load_value(source[p] + c * channel_step, formula.input_offset));
                    }
                } else {
                    for (size_t c = 0; c < g.group_channels; c++) {
                        ADD_PRODUCTS(load_value(source[p] + c * source_step[p], offset[p]));
                    }
                }
            }
        }

        if (CHANNELS_LAST && filter_count == PANEL) {
            EACH_PIXEL EACH_VECTOR {
                emit_all(&ending, target[p] + v * WIDTH, sums[p][v], first_filter + v * WIDTH, 1);
            }
            continue;
        }
        number results[PIXELS][PANEL];
        EACH_PIXEL EACH_VECTOR store_lanes(sums[p][v], results[p] + v * WIDTH);
        for (size_t f = 0; f < filter_count; f++) {
            EACH_PIXEL emit(&ending, target[p] + f * CHANNEL_STEP(plane), results[p][f], first_filter + f);
        }
    }
}
