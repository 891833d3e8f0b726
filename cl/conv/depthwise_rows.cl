// Convolution with one channel for each filter, for CPUs and NCHW: a work-item computes one plane, with vectors along
// its rows. `packed` is laid out as [tap][filter].
// Defines: WIDTH, FILTER_SIZE_Y, FILTER_SIZE_X, STRIDE_X.

#define int_lanes VECTOR(int)

constant int LANE_NUMBERS[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

// Every STRIDE_X-th value from `first` on, as far as the input has them. The caller masks those outside the row.
INLINE lanes load_strided(global const float* input, long first, long count) {
    bool is_within = first >= 0 && first + WIDTH * STRIDE_X <= count;
    if (is_within && STRIDE_X == 1) return load_lanes(input + first);
    if (is_within && STRIDE_X == 2)
        return (lanes)(load_lanes(input + first).even, load_lanes(input + first + WIDTH).even);
    Lanes values;
    for (long i = 0; i < WIDTH; i++) values.lane[i] = input[clamp(first + i * STRIDE_X, 0L, count - 1)];
    return values.all;
}

kernel void convolve_depthwise_rows(global float* restrict output, global const float* restrict input,
                                    global const float* restrict packed, global const float* restrict bias,
                                    Geometry g) {
    int n = get_global_id(0) / g.filters, filter = get_global_id(0) % g.filters;
    long plane = input_image(g, n) + input_offset(g, filter / g.group_filters, 0, 0), count = input_image(g, g.batch);
    output += output_image(g, n) + output_offset(g, filter, 0);
    float weights[FILTER_SIZE_Y * FILTER_SIZE_X];
#pragma unroll
    for (int tap = 0; tap < FILTER_SIZE_Y * FILTER_SIZE_X; tap++) weights[tap] = packed[tap * g.filters + filter];

    for (int y = 0; y < g.out_height; y++) {
        for (int x = 0; x < g.out_width; x += WIDTH) {
            int top = y * g.stride_y - g.pad_top, left = x * STRIDE_X - g.pad_left;
            lanes sum = bias[filter];
#pragma unroll
            for (int s = 0; s < FILTER_SIZE_X; s++) {
                int column = left + s * g.dilation_x;
                lanes part = 0;
#pragma unroll
                for (int r = 0; r < FILTER_SIZE_Y; r++) {
                    int row = top + r * g.dilation_y;
                    if ((uint)row >= (uint)g.height) continue;
                    part += weights[r * FILTER_SIZE_X + s] * load_strided(input, plane + row * g.width + column, count);
                }
                int_lanes columns = column + load_lanes(LANE_NUMBERS) * STRIDE_X;
                sum += columns >= 0 && columns < g.width ? part : 0;
            }

            global float* target = output + y * g.out_width + x;
            // What spills past the row's end is overwritten by the rows after it.
            if (y * g.out_width + x + WIDTH <= g.out_height * g.out_width) {
                store_lanes(sum, target);
            } else {
                Lanes values = {sum};
                for (int i = 0; i < min(WIDTH, g.out_width - x); i++) target[i] = values.lane[i];
            }
        }
    }
}
