// Convolution with one channel for each filter, which is bound by memory: a work-item computes ROWS x COLUMNS outputs,
// and loads each input under them once. In NHWC it does so for WIDTH channels at a time.
// `weights` is laid out as [tap][filter].
// Defines: WIDTH, ROWS, COLUMNS, FILTER_SIZE_Y, FILTER_SIZE_X, STRIDE_Y, STRIDE_X, DILATION_Y, DILATION_X.

#define PATCH_HEIGHT ((ROWS - 1) * STRIDE_Y + (FILTER_SIZE_Y - 1) * DILATION_Y + 1)
#define PATCH_WIDTH ((COLUMNS - 1) * STRIDE_X + (FILTER_SIZE_X - 1) * DILATION_X + 1)
// A vector that is loaded under a condition makes the next load wait, so outside the image the nearest one is loaded.
#define CLAMPS (WIDTH > 1)
#define AHEAD (WIDTH > 1 || !IS_FLOAT ? 3 : PATCH_HEIGHT)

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
    UNROLL for (int tap = 0; tap < TAPS; tap++) factors[tap] = load_numbers(weights + tap * g.filters + filter);
    UNROLL for (int i = 0; i < ROWS * COLUMNS; i++) sums[i] = starts_of(filter);

    output += output_image(g, rest) + output_offset(g, filter, first_y * g.out_width + first_x);
    Scaling scaling = scaling_of(&ending, filter, 1);

    // Lines are loaded AHEAD of their use. Loads that no tap uses are dropped by the compiler.
    VECTOR(input_bits) bits[PATCH_HEIGHT][PATCH_WIDTH];
    UNROLL for (int y = -AHEAD; y < PATCH_HEIGHT; y++) {
        UNROLL for (int x = 0; x < PATCH_WIDTH && y + AHEAD < PATCH_HEIGHT; x++) {
            int dy = CLAMPS ? clamp(top + y + AHEAD, 0, g.height - 1) - top : y + AHEAD;
            int dx = CLAMPS ? clamp(left + x, 0, g.width - 1) - left : x;
            bits[y + AHEAD][x] = 0;
            if (CLAMPS || is_inside(g, top + dy, left + dx)) {
                bits[y + AHEAD][x] = load_bits(input + input_offset(g, 0, dy, dx));
            }
        }
        if (y < 0) continue;
        numbers line[PATCH_WIDTH];
        UNROLL for (int x = 0; x < PATCH_WIDTH; x++) {
            bool exists = is_inside(g, top + y, left + x);
            line[x] = to_numbers(bits[y][x], CLAMPS || exists ? formula.input_offset : 0);
            if (CLAMPS && !exists) line[x] = 0;
        }
        UNROLL for (int r = 0; r < FILTER_SIZE_Y; r++) {
            int reach = y - r * DILATION_Y, row = reach / STRIDE_Y;
            if (reach < 0 || reach % STRIDE_Y != 0 || row >= ROWS) continue;
            UNROLL for (int column = 0; column < COLUMNS; column++) {
                numbers* sum = sums + row * COLUMNS + column;
                UNROLL for (int s = 0; s < FILTER_SIZE_X; s++) {
                    *sum += line[column * STRIDE_X + s * DILATION_X] * factors[r * FILTER_SIZE_X + s];
                }
                // A finished row leaves at once, and frees its registers.
                if (r == FILTER_SIZE_Y - 1 && first_y + row < g.out_height && first_x + column < g.out_width) {
                    emit_scaled(&ending, output + output_offset(g, 0, row * g.out_width + column), *sum, &scaling);
                }
            }
        }
    }
}
