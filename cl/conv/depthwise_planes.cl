// Depthwise convolution for GPUs in NCHW. A work-item computes one vector of pixels in each of ROWS rows, from aligned
// vectors of the input. Each of those lies wholly inside the image or wholly outside. `weights` is [tap][filter].
//
// Defines:
//   WIDTH                   the pixels in a vector; it divides the width of the input and of the output
//   ROWS                    the output rows of a work-item
//   LEFT_SKIP               the values in the first aligned vector that lie left of the first tap
//   STRIDE_Y, STRIDE_X      the layer's strides
//   DILATION_Y, DILATION_X  its dilations

#define PATCH_HEIGHT ((ROWS - 1) * STRIDE_Y + (FILTER_SIZE_Y - 1) * DILATION_Y + 1)
#define ROW_VECTORS ((LEFT_SKIP + (WIDTH - 1) * STRIDE_X + (FILTER_SIZE_X - 1) * DILATION_X) / WIDTH + 1)

kernel void convolve_depthwise_planes(LAYER_PARAMETERS(number)) {
    DECLARE_EPILOGUE;
    uint across = g.out_width / WIDTH, down = (g.out_height + ROWS - 1) / ROWS, rest = get_global_id(0);
    int first_x = rest % across * WIDTH, first_y = rest / across % down * ROWS;
    rest = rest / across / down;
    uint filter = rest % g.filters, n = rest / g.filters;
    if (n >= g.batch) return;

    int top = first_y * STRIDE_Y - g.pad_top, left = first_x * STRIDE_X - g.pad_left - LEFT_SKIP;
    input += input_image(g, n) + input_offset(g, filter / g.group_filters, 0, 0);
    output += output_image(g, n) + output_offset(g, filter, first_y * g.out_width + first_x);
    number filter_taps[TAPS];
    Numbers sums[ROWS];
    UNROLL for (int tap = 0; tap < TAPS; tap++) filter_taps[tap] = weights[tap * g.filters + filter];
    UNROLL for (int row = 0; row < ROWS; row++) sums[row].all = initial_sum(filter);
    Scaling scaling = scaling_of(&epilogue, filter, 0);

    // In the padding the nearest vector is loaded and then discarded, so that no load waits for a branch.
    VECTOR(input_bits) bits[PATCH_HEIGHT][ROW_VECTORS];
    UNROLL for (int y = 0; y < PATCH_HEIGHT; y++) {
        UNROLL for (int v = 0; v < ROW_VECTORS; v++) {
            uint row = clamp(top + y, 0, g.height - 1), x = clamp(left + v * WIDTH, 0, g.width - WIDTH);
            bits[y][v] = load_bits(input + (row * g.width + x));
        }
    }
    UNROLL for (int y = 0; y < PATCH_HEIGHT; y++) {
        Numbers line[ROW_VECTORS];
        UNROLL for (int v = 0; v < ROW_VECTORS; v++) {
            line[v].all = to_numbers(bits[y][v], formula.input_offset);
            if (!is_inside(g, top + y, left + v * WIDTH)) line[v].all = 0;
        }
        UNROLL for (int r = 0; r < FILTER_SIZE_Y; r++) {
            // Through the filter's row r, the patch's line y adds to output row (y - r * DILATION_Y) / STRIDE_Y.
            int shifted = y - r * DILATION_Y, row = shifted / STRIDE_Y;
            if (shifted < 0 || shifted % STRIDE_Y != 0 || row >= ROWS) continue;
            UNROLL for (int i = 0; i < WIDTH * FILTER_SIZE_X; i++) {
                int column = i % WIDTH, s = i / WIDTH, x = LEFT_SKIP + column * STRIDE_X + s * DILATION_X;
                sums[row].lane[column] += line[x / WIDTH].lane[x % WIDTH] * filter_taps[r * FILTER_SIZE_X + s];
            }
            if (r == FILTER_SIZE_Y - 1 && first_y + row < g.out_height) {
                store_scaled(&epilogue, output + row * g.out_width, sums[row].all, &scaling);
            }
        }
    }
}
