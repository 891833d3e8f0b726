// Convolution for CPUs in NCHW, for groups with too few filters to repay a copy of their input. A work-item computes
// one group of one image, with FILTERS x VECTORS vectors of sums in registers. Each vector lies along one row.
// `weights` is [group][tap][channel][filter].
//
// Defines:
//   WIDTH    the pixels in a vector
//   VECTORS  the vectors at a time, which may be in different rows
//   FILTERS  the filters in a group

#define EACH_VECTOR UNROLL for (int v = 0; v < VECTORS; v++)
#define EACH_FILTER UNROLL for (int f = 0; f < FILTERS; f++)

// `corners` has the input under each vector's first tap, and `first` is the index of the group's first input value.
// `is_within` promises that all loads lie in the input.
INLINE void add_taps(numbers sums[FILTERS][VECTORS], global const INPUT* input, long first,
                     global const number* weights, Geometry g, int offset, const int2* corners, int rows, int columns,
                     bool is_within) {
    long plane = g.height * g.width, count = input_image(g, g.batch);
    for (int dy = 0; dy < rows * g.dilation_y; dy += g.dilation_y) {
        for (int dx = 0; dx < columns * g.dilation_x; dx += g.dilation_x) {
            int_lanes masks[VECTORS];
            long starts[VECTORS];
            EACH_VECTOR {
                int y = corners[v].y + dy, x = corners[v].x + dx;
                int_lanes xs = x + load_lanes(LANE_NUMBERS) * STRIDE_X;
                masks[v] = xs >= 0 && xs < ((uint)y < (uint)g.height ? g.width : 0);
                // A dot product then takes only the low part of each weight.
                masks[v] = lone_part(masks[v]);
                starts[v] = first + (long)clamp(y, 0, g.height - 1) * g.width + x;
            }
#pragma unroll 1
            for (long channel = 0; channel < g.group_channels * plane; channel += plane, weights += FILTERS) {
                numbers inputs[VECTORS];
                EACH_VECTOR {
                    numbers loaded = load_strided(input, starts[v] + channel, count, is_within, offset);
                    inputs[v] = PASTE(as_, numbers)(PASTE(as_, int_lanes)(loaded) & masks[v]);
                }
                EACH_FILTER EACH_VECTOR sums[f][v] = add_dot(sums[f][v], inputs[v], (numbers)weights[f]);
            }
        }
    }
}

// `rows` and `columns` are the filter's.
kernel void convolve_narrow_planes(LAYER_PARAMETERS(number), int rows, int columns) {
    DECLARE_EPILOGUE;
    int groups = g.filters / FILTERS, n = get_global_id(0) / groups, group = get_global_id(0) % groups;
    int plane = g.out_height * g.out_width;
    long first = input_image(g, n) + input_offset(g, group * g.group_channels, 0, 0);
    long last_row = first + input_offset(g, g.group_channels - 1, g.height - 1, 0);
    long span = (long)(g.out_width + WIDTH) * STRIDE_X + (columns - 1) * g.dilation_x;
    bool is_within = first >= g.pad_left && last_row + span <= (long)input_image(g, g.batch);
    weights += (size_t)group * rows * columns * g.group_channels * FILTERS;
    output += output_image(g, n) + output_offset(g, group * FILTERS, 0);
    Scaling scalings[FILTERS];
    for (int f = 0; f < FILTERS; f++) scalings[f] = scaling_of(&epilogue, group * FILTERS + f, 0);

    for (int y = 0, x = 0; y < g.out_height;) {
        int2 corners[VECTORS];
        int pixels[VECTORS], count = 0;
        EACH_VECTOR {
            corners[v] = (int2)(x * STRIDE_X - g.pad_left, min(y, g.out_height - 1) * g.stride_y - g.pad_top);
            pixels[v] = y * g.out_width + x;
            if (y == g.out_height) continue;
            count++;
            if ((x += WIDTH) >= g.out_width) x = 0, y++;
        }
        numbers sums[FILTERS][VECTORS], results[FILTERS][VECTORS];
        EACH_FILTER EACH_VECTOR sums[f][v] = initial_sum(group * FILTERS + f);
        if (is_within) add_taps(sums, input, first, weights, g, formula.input_offset, corners, rows, columns, true);
        else add_taps(sums, input, first, weights, g, formula.input_offset, corners, rows, columns, false);
        EACH_FILTER EACH_VECTOR results[f][v] = sums[f][v];

#pragma unroll 1
        for (int f = 0; f < FILTERS; f++) {
            global OUTPUT* target = output + output_offset(g, f, 0);
            EACH_VECTOR if (v < count) {
                // Lanes past the row's end land in later rows, which overwrite them.
                if (pixels[v] + WIDTH <= plane) {
                    store_scaled(&epilogue, target + pixels[v], results[f][v], scalings + f);
                    continue;
                }
#pragma unroll 1
                for (int i = 0; i < min(WIDTH, g.out_width - pixels[v] % g.out_width); i++) {
                    store_output(&epilogue, target + pixels[v] + i, ((number*)&results[f][v])[i], group * FILTERS + f);
                }
            }
        }
    }
}
