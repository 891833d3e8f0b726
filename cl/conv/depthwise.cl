// Depthwise convolution, in which each filter reads one channel. It is bound by memory, so a work-item computes
// ROWS x COLUMNS outputs and loads the patch of input under them only once. `weights` is [tap][filter].
//
// Defines:
//   ROWS, COLUMNS           the outputs of a work-item
//   WIDTH                   the channels in a vector; above 1 only in NHWC, with one filter for each channel
//   STRIDE_Y, STRIDE_X      the layer's strides
//   DILATION_Y, DILATION_X  its dilations

#define PATCH_HEIGHT ((ROWS - 1) * STRIDE_Y + (FILTER_SIZE_Y - 1) * DILATION_Y + 1)
#define PATCH_WIDTH ((COLUMNS - 1) * STRIDE_X + (FILTER_SIZE_X - 1) * DILATION_X + 1)
// A conditional vector load stalls the next one, so in the padding the nearest vector is loaded and then discarded.
#define CLAMPS_LOADS (WIDTH > 1)
// How many of the patch's lines are loaded before their use, to hide latency.
#define LOOKAHEAD (WIDTH > 1 || !IS_FLOAT ? 3 : PATCH_HEIGHT)

kernel void convolve_depthwise(LAYER_PARAMETERS(number)) {
    DECLARE_EPILOGUE;
    uint across = (g.out_width + COLUMNS - 1) / COLUMNS, down = (g.out_height + ROWS - 1) / ROWS,
         filter_vectors = g.filters / WIDTH;
    // Neighbouring work-items are neighbours in memory.
    uint rest = get_global_id(0);
    int filter = 0;
    if (CHANNELS_LAST) filter = rest % filter_vectors * WIDTH, rest /= filter_vectors;
    int first_x = rest % across * COLUMNS, first_y = rest / across % down * ROWS;
    rest = rest / across / down;
    if (!CHANNELS_LAST) filter = rest % filter_vectors, rest /= filter_vectors;
    if (rest >= g.batch) return;

    int top = first_y * STRIDE_Y - g.pad_top, left = first_x * STRIDE_X - g.pad_left;
    input += input_image(g, rest) + input_offset(g, WIDTH > 1 ? filter : filter / g.group_filters, top, left);
    numbers filter_taps[TAPS], sums[ROWS * COLUMNS];
    UNROLL for (int tap = 0; tap < TAPS; tap++) {
        filter_taps[tap] = lone_part(load_numbers(weights + tap * g.filters + filter));
    }
    UNROLL for (int i = 0; i < ROWS * COLUMNS; i++) sums[i] = initial_sums(filter);

    output += output_image(g, rest) + output_offset(g, filter, first_y * g.out_width + first_x);
    Scaling scaling = scaling_of(&epilogue, filter, 1);

    // The compiler drops the loads that no tap uses.
    VECTOR(input_bits) bits[PATCH_HEIGHT][PATCH_WIDTH];
    UNROLL for (int y = -LOOKAHEAD; y < PATCH_HEIGHT; y++) {
        UNROLL for (int x = 0; x < PATCH_WIDTH && y + LOOKAHEAD < PATCH_HEIGHT; x++) {
            int dy = CLAMPS_LOADS ? clamp(top + y + LOOKAHEAD, 0, g.height - 1) - top : y + LOOKAHEAD;
            int dx = CLAMPS_LOADS ? clamp(left + x, 0, g.width - 1) - left : x;
            bits[y + LOOKAHEAD][x] = 0;
            if (CLAMPS_LOADS || is_inside(g, top + dy, left + dx)) {
                bits[y + LOOKAHEAD][x] = load_bits(input + input_offset(g, 0, dy, dx));
            }
        }
        if (y < 0) continue;
        numbers line[PATCH_WIDTH];
        UNROLL for (int x = 0; x < PATCH_WIDTH; x++) {
            bool exists = is_inside(g, top + y, left + x);
            line[x] = to_numbers(bits[y][x], CLAMPS_LOADS || exists ? formula.input_offset : 0);
            if (CLAMPS_LOADS && !exists) line[x] = 0;
        }
        UNROLL for (int r = 0; r < FILTER_SIZE_Y; r++) {
            // Through the filter's row r, the patch's line y adds to output row (y - r * DILATION_Y) / STRIDE_Y.
            int shifted = y - r * DILATION_Y, row = shifted / STRIDE_Y;
            if (shifted < 0 || shifted % STRIDE_Y != 0 || row >= ROWS) continue;
            UNROLL for (int column = 0; column < COLUMNS; column++) {
                numbers* sum = sums + row * COLUMNS + column;
                UNROLL for (int s = 0; s < FILTER_SIZE_X; s++) {
                    *sum = add_dot(*sum, line[column * STRIDE_X + s * DILATION_X], filter_taps[r * FILTER_SIZE_X + s]);
                }
                // A finished row is stored at once, which frees its registers.
                if (r == FILTER_SIZE_Y - 1 && first_y + row < g.out_height && first_x + column < g.out_width) {
                    store_scaled(&epilogue, output + output_offset(g, 0, row * g.out_width + column), *sum, &scaling);
                }
            }
        }
    }
}
