// Convolution with one channel for each filter, for GPUs and NCHW: a work-item computes ROWS vectors of WIDTH pixels.
// WIDTH divides the rows of the input and the output, so an aligned vector lies wholly inside the image or outside.
// `weights` is laid out as [tap][filter].
// Defines: WIDTH, ROWS, FILTER_SIZE_Y, FILTER_SIZE_X, STRIDE_Y, STRIDE_X, DILATION_Y, DILATION_X, SKIPPED (the values
// of the first vector that lie left of the patch).

#define PATCH_HEIGHT ((ROWS - 1) * STRIDE_Y + (FILTER_SIZE_Y - 1) * DILATION_Y + 1)
#define PACKS ((SKIPPED + (WIDTH - 1) * STRIDE_X + (FILTER_SIZE_X - 1) * DILATION_X) / WIDTH + 1)

kernel void convolve_depthwise_planes(LAYER_PARAMETERS(number)) {
    OPEN_ENDING;
    uint across = g.out_width / WIDTH, down = (g.out_height + ROWS - 1) / ROWS, rest = get_global_id(0);
    int first_x = rest % across * WIDTH, first_y = rest / across % down * ROWS;
    rest = rest / across / down;
    uint filter = rest % g.filters, n = rest / g.filters;
    if (n >= g.batch) return;

    int top = first_y * STRIDE_Y - g.pad_top, left = first_x * STRIDE_X - g.pad_left - SKIPPED;
    input += input_image(g, n) + input_offset(g, filter / g.group_filters, 0, 0);
    output += output_image(g, n) + output_offset(g, filter, first_y * g.out_width + first_x);
    number factors[TAPS];
    Numbers sums[ROWS];
    UNROLL for (int tap = 0; tap < TAPS; tap++) factors[tap] = weights[tap * g.filters + filter];
    UNROLL for (int row = 0; row < ROWS; row++) sums[row].all = start_of(filter);
    Scaling scaling = scaling_of(&ending, filter, 0);

    // Outside the image the nearest vector is loaded, so that no load waits for a branch.
    VECTOR(input_bits) bits[PATCH_HEIGHT][PACKS];
    UNROLL for (int y = 0; y < PATCH_HEIGHT; y++) {
        UNROLL for (int pack = 0; pack < PACKS; pack++) {
            uint row = clamp(top + y, 0, g.height - 1), x = clamp(left + pack * WIDTH, 0, g.width - WIDTH);
            bits[y][pack] = load_bits(input + (row * g.width + x));
        }
    }
    UNROLL for (int y = 0; y < PATCH_HEIGHT; y++) {
        Numbers line[PACKS];
        UNROLL for (int pack = 0; pack < PACKS; pack++) {
            line[pack].all = to_numbers(bits[y][pack], formula.input_offset);
            if (!is_inside(g, top + y, left + pack * WIDTH)) line[pack].all = 0;
        }
        UNROLL for (int r = 0; r < FILTER_SIZE_Y; r++) {
            int reach = y - r * DILATION_Y, row = reach / STRIDE_Y;
            if (reach < 0 || reach % STRIDE_Y != 0 || row >= ROWS) continue;
            UNROLL for (int i = 0; i < WIDTH * FILTER_SIZE_X; i++) {
                int column = i % WIDTH, s = i / WIDTH, x = SKIPPED + column * STRIDE_X + s * DILATION_X;
                sums[row].part[column] += line[x / WIDTH].part[x % WIDTH] * factors[r * FILTER_SIZE_X + s];
            }
            if (r == FILTER_SIZE_Y - 1 && first_y + row < g.out_height) {
                emit_scaled(&ending, output + row * g.out_width, sums[row].all, &scaling);
            }
        }
    }
}
