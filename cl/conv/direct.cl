// Direct convolution, which takes any layer, and the packing of filters for all other kernels but implicit_gemm.h.

INLINE int weight_offset(Geometry g, int filter, int channel, int tap) {
    return filter * g.group_channels * TAPS + channel * CHANNEL_STEP(TAPS) + tap * PIXEL_STEP(g.group_channels);
}

// One work-item for each output.
kernel void convolve_direct(LAYER_PARAMETERS(WEIGHT)) {
    DECLARE_EPILOGUE;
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
            // As in the other kernels, zero padding times an infinite or NaN weight gives NaN.
            for (int c = 0; IS_FLOAT && c < g.group_channels; c++) {
                sum += 0 * load_value(weights + weight_offset(g, filter, c, tap), 0);
            }
            continue;
        }
        for (int c = 0; c < g.group_channels; c++) {
            sum += load_value(input + input_offset(g, first_channel + c, y, x), formula.input_offset) *
                   load_value(weights + weight_offset(g, filter, c, tap), weight_offset_of(per_filter, g, filter));
        }
    }
    store_output(&epilogue, output + get_global_id(0), sum + initial_sum(filter), filter);
}

// Packs each set of `set_filters` filters (usually a group) in panels of `panel` filters, one work-item for each value:
//   packed[set][panel][depth][filter], where depth = tap * group_channels + channel
// Values past the last filter or tap are 0. If `is_winograd`, the 36 values of G w G^T replace the 9 taps.
kernel void pack_filters(global number* restrict packed, uint count, global const WEIGHT* restrict weights,
                         global const int* restrict per_filter, Formula formula, Geometry g, int set_filters,
                         int panel, int padded_depth, int is_winograd) {
    if (get_global_id(0) >= count) return;
    int index = get_global_id(0), panels_per_set = (set_filters + panel - 1) / panel;
    int depth = index / panel % padded_depth, panel_index = index / panel / padded_depth;
    int filter = panel_index % panels_per_set * panel + index % panel;
    number weight = 0;
    int channel = depth % g.group_channels, tap = depth / g.group_channels;
    if (filter < set_filters && (tap < TAPS || is_winograd)) {
        filter += panel_index / panels_per_set * set_filters;
        if (IS_FLOAT && TAPS == 9 && is_winograd) {
            for (int i = 0; i < 9; i++) {
                float factor = filter_transform(tap / 6, i / 3) * filter_transform(tap % 6, i % 3);
                weight += factor * load_value(weights + weight_offset(g, filter, channel, i), 0);
            }
        } else {
            weight = load_value(weights + weight_offset(g, filter, channel, tap),
                                weight_offset_of(per_filter, g, filter));
        }
    }
    packed[index] = weight;
}
