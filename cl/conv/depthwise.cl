// Convolution with one channel for each filter, which is bound by memory: a work-item computes ROWS x COLUMNS outputs,
// and loads each input under them once. In NHWC it does so for WIDTH channels at a time.
// `weights` is laid out as [tap][filter].
// Defines: WIDTH, ROWS, COLUMNS, FILTER_SIZE_Y, FILTER_SIZE_X, STRIDE_Y, STRIDE_X, DILATION_Y, DILATION_X.

#define TAPS (FILTER_SIZE_Y * FILTER_SIZE_X)
#define PATCH_HEIGHT ((ROWS - 1) * STRIDE_Y + (FILTER_SIZE_Y - 1) * DILATION_Y + 1)
#define PATCH_WIDTH ((COLUMNS - 1) * STRIDE_X + (FILTER_SIZE_X - 1) * DILATION_X + 1)

kernel void convolve_depthwise(LAYER_PARAMETERS(number)) {
    OPEN_ENDING;
    uint across = (g.out_width + COLUMNS - 1) / COLUMNS, down = (g.out_height + ROWS - 1) / ROWS,
         deep = g.filters / WIDTH;
    // Neighbouring work-items are neighbours in memory.
    uint rest = get_global_id(0);
    int filter = 0;
    if (CHANNELS_LAST) filter = rest % deep * WIDTH, rest /= deep;
    int first_x = rest % across * COLUMNS, first_y = rest / across % down * ROWS;
    rest = rest / across / down;
    if (!CHANNELS_LAST) filter = rest % deep, rest /= deep;
    if (rest >= g.batch) return;

    int top = first_y * STRIDE_Y - g.pad_top, left = first_x * STRIDE_X - g.pad_left;
    input += input_image(g, rest) + input_offset(g, WIDTH > 1 ? filter : filter / g.group_filters, top, left);
    numbers factors[TAPS], sums[ROWS * COLUMNS];
#pragma unroll
    for (int tap = 0; tap < TAPS; tap++) factors[tap] = load_numbers(weights + tap * g.filters + filter);
#pragma unroll
    for (int i = 0; i < ROWS * COLUMNS; i++) sums[i] = starts_of(filter);

#pragma unroll
    for (int y = 0; y < PATCH_HEIGHT; y++) {
        // Loads that no tap uses are dropped by the compiler.
        numbers line[PATCH_WIDTH];
#pragma unroll
        for (int x = 0; x < PATCH_WIDTH; x++) {
            line[x] = 0;
            if (is_inside(g, top + y, left + x)) {
                line[x] = load_values(input + input_offset(g, 0, y, x), formula.input_offset, load_aligned);
            }
        }
#pragma unroll
        for (int r = 0; r < FILTER_SIZE_Y; r++) {
            int reach = y - r * DILATION_Y, row = reach / STRIDE_Y;
            if (reach < 0 || reach % STRIDE_Y != 0 || row >= ROWS) continue;
#pragma unroll
            for (int i = 0; i < COLUMNS * FILTER_SIZE_X; i++) {
                int column = i / FILTER_SIZE_X, s = i % FILTER_SIZE_X;
                sums[row * COLUMNS + column] +=
                    line[column * STRIDE_X + s * DILATION_X] * factors[r * FILTER_SIZE_X + s];
            }
        }
    }

    output += output_image(g, rest);
#pragma unroll
    for (int i = 0; i < ROWS * COLUMNS; i++) {
        int y = first_y + i / COLUMNS, x = first_x + i % COLUMNS;
        if (y < g.out_height && x < g.out_width) {
            emit_all(&ending, output + output_offset(g, filter, y * g.out_width + x), sums[i], filter, 1, true);
        }
    }
}
