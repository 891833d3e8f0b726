// Loads the input under WIDTH neighbouring outputs of a row in NCHW.
//
// Defines:
//   STRIDE_X  the layer's horizontal stride

#define int_lanes VECTOR(int)

constant int LANE_NUMBERS[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

// Every STRIDE_X-th value from index `first` on. Indices are clamped to the `count` values of the input, unless
// `is_within` promises that they lie there. The caller masks the lanes that are outside the row.
INLINE numbers load_strided(global const INPUT* input, long first, long count, bool is_within, int offset) {
    if (STRIDE_X <= 2 && (is_within || first >= 0 && first + WIDTH * STRIDE_X <= count)) {
        numbers values = load_values(input + first, offset);
        if (STRIDE_X == 1) return values;
        numbers more = load_values(input + first + WIDTH, offset);
        return (numbers)(values.even, more.even);
    }
    Numbers values;
    for (long i = 0; i < WIDTH; i++) {
        values.lane[i] = load_value(input + clamp(first + i * STRIDE_X, 0L, count - 1), offset);
    }
    return values.all;
}
