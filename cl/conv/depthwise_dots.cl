// depthwise.cl for bytes in NHWC, with dot products of four. A work-item has four channels of ROWS x COLUMNS outputs.
// It transposes each line of its patch, so that a word holds one channel of four adjacent pixels, and one dot product
// then covers up to four taps. The bytes are multiplied as stored, and the input's zero point is corrected for once.
//
// `weights` is [tap][filter], as ints that fit a signed byte. The defines are those of depthwise.cl.

#define PATCH_HEIGHT ((ROWS - 1) * STRIDE_Y + (FILTER_SIZE_Y - 1) * DILATION_Y + 1)
#define PATCH_WIDTH ((COLUMNS - 1) * STRIDE_X + (FILTER_SIZE_X - 1) * DILATION_X + 1)
#define QUADS ((PATCH_WIDTH + 3) / 4)
#define EACH_CHANNEL UNROLL for (int c = 0; c < 4; c++)
// The patch's column under an output's tap s.
#define TAP_AT(column, s) ((column) * STRIDE_X + (s) * DILATION_X)

// `room` is the rows and columns from the first output to the image's end.
INLINE void store_patch(const Epilogue* epilogue, Geometry g, global OUTPUT* output, int2 room,
                        uint patch[PATCH_HEIGHT][4 * QUADS], uint shifted[FILTER_SIZE_Y][COLUMNS][4 * QUADS],
                        Numbers initial, Scaling scaling, bool fits_int) {
    scaling.fits_int = fits_int;
    UNROLL for (int i = 0; i < ROWS * COLUMNS; i++) {
        int row = i / COLUMNS, column = i % COLUMNS;
        Numbers sums = initial;
        UNROLL for (int r = 0; r < FILTER_SIZE_Y; r++) {
            const uint *line = patch[row * STRIDE_Y + r * DILATION_Y], *taps = shifted[r][column];
            UNROLL for (int x = 0; x < 4 * QUADS; x += 4) {
                if (x + 4 <= TAP_AT(column, 0) || x > TAP_AT(column, FILTER_SIZE_X - 1)) continue;
                EACH_CHANNEL sums.lane[c] = add_products(sums.lane[c], line[x + c], taps[x + c]);
            }
        }
        if (row < room.x && column < room.y) {
            store_scaled(epilogue, output + output_offset(g, 0, row * g.out_width + column), sums.all, &scaling);
        }
    }
}

kernel void convolve_depthwise_dots(LAYER_PARAMETERS(int)) {
    DECLARE_EPILOGUE;
    uint across = (g.out_width + COLUMNS - 1) / COLUMNS, down = (g.out_height + ROWS - 1) / ROWS;
    uint quads = (uint)g.filters / 4, rest = (uint)get_global_id(0) / quads;
    int filter = (uint)get_global_id(0) % quads * 4;
    int first_x = rest % across * COLUMNS, first_y = rest / across % down * ROWS;
    rest = rest / across / down;
    if (rest >= g.batch) return;

    int top = first_y * STRIDE_Y - g.pad_top, left = first_x * STRIDE_X - g.pad_left;
    global const uint* words = (global const uint*)(input + input_image(g, rest) + filter);
    // In the padding the nearest word is loaded and then discarded, so that no load waits for a branch.
    uint patch[PATCH_HEIGHT][4 * QUADS] = {{0}};
    UNROLL for (int y = 0; y < PATCH_HEIGHT; y++) {
        uint line = clamp(top + y, 0, g.height - 1) * g.width * quads;
        UNROLL for (int x = 0; x < PATCH_WIDTH; x++) {
            uint word = words[line + clamp(left + x, 0, g.width - 1) * quads];
            uint inside = -((uint)(top + y) < g.height) & -((uint)(left + x) < g.width);
            patch[y][x] = bitselect(padding_word(formula), word, inside);
        }
    }

    // Each of the filter's rows, shifted to where it lies in the patch for each column of outputs.
    uint shifted[FILTER_SIZE_Y][COLUMNS][4 * QUADS] = {{{0}}};
    Numbers initial = {(numbers)0};
    UNROLL for (int tap = 0; tap < TAPS; tap++) {
        Numbers own = {*(global const int4*)(weights + tap * g.filters + filter)};
        initial.all += own.all * formula.input_offset;
        UNROLL for (int column = 0; column < COLUMNS; column++) {
            int x = TAP_AT(column, tap % FILTER_SIZE_X);
            EACH_CHANNEL put_byte(&shifted[tap / FILTER_SIZE_X][column][x / 4 * 4 + c], x % 4, own.lane[c]);
        }
    }

    UNROLL for (int y = 0; y < PATCH_HEIGHT; y++) {
        UNROLL for (int x = 0; x < 4 * QUADS; x += 4) {
            transpose_bytes(&patch[y][x], &patch[y][x + 1], &patch[y][x + 2], &patch[y][x + 3]);
        }
    }
    output += output_image(g, rest) + output_offset(g, filter, first_y * g.out_width + first_x);
    Scaling scaling = scaling_of(&epilogue, filter, 1);
    int2 room = {g.out_height - first_y, g.out_width - first_x};
    // One branch for all outputs lets the compiler interleave their stores.
    if (scaling.fits_int) store_patch(&epilogue, g, output, room, patch, shifted, initial, scaling, true);
    else store_patch(&epilogue, g, output, room, patch, shifted, initial, scaling, false);
}
