// The general convolution, and the repacking of filters for the other plans.
// Defines: FILTER_SIZE_Y, FILTER_SIZE_X.

INLINE int weight_offset(Geometry g, int filter, int channel, int tap) {
    return filter * g.group_channels * TAPS + channel * CHANNEL_STEP(TAPS) + tap * PIXEL_STEP(g.group_channels);
}

// One work-item an output.
kernel void convolve_direct(LAYER_PARAMETERS(WEIGHT)) {
    OPEN_ENDING;
    int plane = g.out_height * g.out_width;
    size_t n = get_global_id(0) / (g.filters * plane);
    if (n >= g.batch) return;
    int offset = get_global_id(0) - output_image(g, n);
    int filter = CHANNELS_LAST ? offset % g.filters : offset / plane;
    int pixel = CHANNELS_LAST ? offset / g.filters : offset % plane;
    int top = pixel / g.out_width * g.stride_y - g.pad_top, left = pixel % g.out_width * g.stride_x - g.pad_left;
    int first_channel = filter / g.group_filters * g.group_channels;
    input += input_image(g, n);

    number sum = 0;
    for (int tap = 0; tap < TAPS; tap++) {
        int y = top + tap / FILTER_SIZE_X * g.dilation_y, x = left + tap % FILTER_SIZE_X * g.dilation_x;
        if (!is_inside(g, y, x)) {
            // As in the other plans, a zero of the padding times a weight that is not finite is NaN.
            for (int c = 0; IS_FLOAT && c < g.group_channels; c++) {
                sum += 0 * load_value(weights + weight_offset(g, filter, c, tap), 0);
            }
            continue;
        }
        for (int c = 0; c < g.group_channels; c++) {
            sum += load_value(input + input_offset(g, first_channel + c, y, x), formula.input_offset) *
                   load_value(weights + weight_offset(g, filter, c, tap), per_filter[filter].weight_offset);
        }
    }
    emit(&ending, output + get_global_id(0), sum + start_of(filter), filter);
}

// Lays each set of `set_filters` filters out in panels of `panel` filters, as [panel][depth][filter], where depth runs
// over taps and then channels. What lies past the last filter or tap is 0. If `is_transformed`, Winograd's 36 points
// stand in for the taps.
kernel void pack_filters(global number* restrict packed, uint count, global const WEIGHT* restrict weights,
                         global const PerFilter* restrict per_filter, Formula formula, Geometry g, int set_filters,
                         int panel, int padded_depth, int is_transformed) {
    if (get_global_id(0) >= count) return;
    int place = get_global_id(0), panels_per_set = (set_filters + panel - 1) / panel;
    int depth = place / panel % padded_depth, index = place / panel / padded_depth;
    int filter = index % panels_per_set * panel + place % panel;
    number weight = 0;
    int channel = depth % g.group_channels, tap = depth / g.group_channels;
    if (filter < set_filters && (tap < TAPS || is_transformed)) {
        filter += index / panels_per_set * set_filters;
        if (IS_FLOAT && TAPS == 9 && is_transformed) {
            for (int i = 0; i < 9; i++) {
                float factor = tap_factor(tap / 6, i / 3) * tap_factor(tap % 6, i % 3);
                weight += factor * load_value(weights + weight_offset(g, filter, channel, i), 0);
            }
        } else {
            weight = load_value(weights + weight_offset(g, filter, channel, tap), per_filter[filter].weight_offset);
        }
    }
    packed[place] = weight;
}
