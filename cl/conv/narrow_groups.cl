// Convolution for CPUs in NHWC, for groups of GROUP channels and GROUP filters, which are too narrow to fill a vector
// and reuse a broadcast. A vector holds whole groups, and no input is broadcast or shuffled:
//
//   sums[j][lane] += input[lane] * weight from channel `lane` to filter `lane ^ j`       for j < GROUP
//
// Only the finished sums are shuffled. No value meets another group's, so a NaN stays in its own.
// A work-item computes one row of the output. `weights` is [vector][tap][j][lane].
//
// Defines:
//   WIDTH   the channels in a vector, a multiple of GROUP
//   GROUP   a power of two
//   PIXELS  the pixels of a row at a time

#define EACH_SUM UNROLL for (int p = 0; p < PIXELS; p++) UNROLL for (int j = 0; j < GROUP; j++)

// Lane i of the result is the sum of sums[j][i ^ j].
INLINE numbers add_across(numbers sums[GROUP]) {
    UNROLL for (int bit = GROUP / 2; bit > 0; bit /= 2) {
        UNROLL for (int j = 0; j < GROUP / 2; j++) {
            if (j >= bit) continue;
            Numbers given = {sums[j + bit]}, swapped;
            UNROLL for (int i = 0; i < WIDTH; i++) swapped.lane[i] = given.lane[i ^ bit];
            sums[j] += swapped.all;
        }
    }
    return sums[0];
}

// `origin` is the input under the first pixel's first tap. `is_within` promises that no tap lies in the padding.
INLINE void add_taps(numbers sums[PIXELS][GROUP], global const INPUT* origin, global const number* weights, Geometry g,
                     int offset, int2 corner, int rows, int columns, bool is_within) {
    size_t pixel_step = (size_t)g.stride_x * g.channels;
    for (int dy = 0; dy < rows * g.dilation_y; dy += g.dilation_y) {
#pragma unroll 1
        for (int dx = 0; dx < columns * g.dilation_x; dx += g.dilation_x, weights += GROUP * WIDTH) {
            global const INPUT* tap = origin + input_offset(g, 0, dy, dx);
            numbers inputs[PIXELS];
            UNROLL for (int p = 0; p < PIXELS; p++) {
                bool exists = is_within || is_inside(g, corner.y + dy, corner.x + p * g.stride_x + dx);
                inputs[p] = exists ? load_values(tap + p * pixel_step, offset) : 0;
            }
            EACH_SUM sums[p][j] = add_dot(sums[p][j], inputs[p], load_lanes(weights + j * WIDTH));
        }
    }
}

// `rows` and `columns` are the filter's.
kernel void convolve_narrow_groups(LAYER_PARAMETERS(number), int rows, int columns) {
    DECLARE_EPILOGUE;
    int n = get_global_id(0) / g.out_height, y = get_global_id(0) % g.out_height, top = y * g.stride_y - g.pad_top;
    int last_y = (rows - 1) * g.dilation_y, last_x = (PIXELS - 1) * g.stride_x + (columns - 1) * g.dilation_x;
    input += input_image(g, n);
    output += output_image(g, n) + output_offset(g, 0, y * g.out_width);
    for (int first = 0; first < g.filters; first += WIDTH, weights += (size_t)rows * columns * GROUP * WIDTH) {
        const Scaling scaling = scaling_of(&epilogue, first, 1);
        for (int x = 0; x < g.out_width; x += PIXELS) {
            int2 corner = (int2)(x * g.stride_x - g.pad_left, top);
            global const INPUT* origin = input + input_offset(g, first, top, corner.x);
            numbers sums[PIXELS][GROUP];
            EACH_SUM sums[p][j] = 0;
            if (is_inside(g, top, corner.x) & is_inside(g, top + last_y, corner.x + last_x)) {
                add_taps(sums, origin, weights, g, formula.input_offset, corner, rows, columns, true);
            } else {
                add_taps(sums, origin, weights, g, formula.input_offset, corner, rows, columns, false);
            }
            UNROLL for (int p = 0; p < PIXELS; p++) {
                if (x + p >= g.out_width) continue;
                numbers sum = add_across(sums[p]) + initial_sums(first);
                store_scaled(&epilogue, output + output_offset(g, first, x + p), sum, &scaling);
            }
        }
    }
}

// One work-item for each value.
kernel void pack_narrow_groups(global number* restrict packed, uint count, global const WEIGHT* restrict weights,
                               global const int* restrict per_filter, Formula formula, Geometry g, int taps) {
    uint index = get_global_id(0), lane = index % WIDTH, j = index / WIDTH % GROUP, rest = index / WIDTH / GROUP;
    if (index >= count) return;
    uint filter = rest / taps * WIDTH + (lane ^ j), place = (filter * taps + rest % taps) * GROUP + lane % GROUP;
    packed[index] = lone_part(load_value(weights + place, weight_offset_of(per_filter, g, filter)));
}
