// Depthwise convolution for CPUs in NCHW. A work-item computes one plane of the output, in vectors of WIDTH pixels
// along its rows. `weights` is [tap][filter].

// One vector of outputs. `plane` is the index of the channel's first value among the input's `count`. `is_within`
// promises that all the filter's rows lie in the image, and all loads in the input.
INLINE numbers sum_taps(global const INPUT* input, long plane, long count, bool is_within, int offset, Geometry g,
                        const number* filter_taps, int top, int left) {
    numbers sum = 0;
    UNROLL for (int s = 0; s < FILTER_SIZE_X; s++) {
        int column = left + s * g.dilation_x;
        numbers column_sum = 0;
        // What this column of taps adds in the padding: 0, or NaN if a weight is not finite.
        number padding = 0;
        UNROLL for (int r = 0; r < FILTER_SIZE_Y; r++) {
            int row = top + r * g.dilation_y;
            padding += 0 * filter_taps[r * FILTER_SIZE_X + s];
            if (!is_within && (uint)row >= (uint)g.height) {
                column_sum += 0 * filter_taps[r * FILTER_SIZE_X + s];
                continue;
            }
            long first = plane + (long)row * g.width + column;
            column_sum = add_dot(column_sum, load_strided(input, first, count, is_within, offset),
                                 (numbers)filter_taps[r * FILTER_SIZE_X + s]);
        }
        int_lanes columns = column + load_lanes(LANE_NUMBERS) * STRIDE_X;
        sum += columns >= 0 && columns < g.width ? column_sum : (numbers)padding;
    }
    return sum;
}

kernel void convolve_depthwise_rows(LAYER_PARAMETERS(number)) {
    DECLARE_EPILOGUE;
    int n = get_global_id(0) / g.filters, filter = get_global_id(0) % g.filters, offset = formula.input_offset;
    long plane = input_image(g, n) + input_offset(g, filter / g.group_filters, 0, 0), count = input_image(g, g.batch);
    output += output_image(g, n) + output_offset(g, filter, 0);
    number filter_taps[TAPS], start = initial_sum(filter);
    UNROLL for (int tap = 0; tap < TAPS; tap++) filter_taps[tap] = lone_part(weights[tap * g.filters + filter]);
    const Scaling scaling = scaling_of(&epilogue, filter, 0);
    long span = (long)(g.out_width + WIDTH) * STRIDE_X + (FILTER_SIZE_X - 1) * g.dilation_x;

    for (int y = 0; y < g.out_height; y++) {
        int top = y * g.stride_y - g.pad_top, bottom = top + (FILTER_SIZE_Y - 1) * g.dilation_y;
        bool is_within = top >= 0 && bottom < g.height && plane + (long)top * g.width >= g.pad_left &&
                         plane + (long)bottom * g.width + span <= count;
        for (int x = 0; x < g.out_width; x += WIDTH) {
            int left = x * STRIDE_X - g.pad_left;
            numbers sum = start + (is_within ? sum_taps(input, plane, count, true, offset, g, filter_taps, top, left)
                                             : sum_taps(input, plane, count, false, offset, g, filter_taps, top, left));
            global OUTPUT* target = output + y * g.out_width + x;
            // Lanes past the row's end land in later rows, which overwrite them.
            if (y * g.out_width + x + WIDTH <= g.out_height * g.out_width) {
                store_scaled(&epilogue, target, sum, &scaling);
            } else {
                Numbers values = {sum};
#pragma unroll 1
                for (int i = 0; i < min(WIDTH, g.out_width - x); i++) {
                    store_output(&epilogue, target + i, values.lane[i], filter);
                }
            }
        }
    }
}
