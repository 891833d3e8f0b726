// Convolution of integers for CPUs in NHWC, by the dot products of dot.h. PIXELS x VECTORS vectors of sums stay in
// registers along the whole depth, and each word of input is broadcast.
//
// A work-item copies the input under its pixels (im2col) into `values` once, and multiplies it by `item_panels` panels
// of filters, which pack_words.cl has packed.
//
//   values[pixel][pitch]:  | tap 0's channels | tap 1's channels | ... | anything, up to `pitch` words |
//
// Defines:
//   WIDTH        the filters in a vector
//   VECTORS      the vectors in a panel
//   PIXELS       the pixels in a tile, which may continue over rows and images
//   LOCAL_WORDS  the length of `values`, of which the last 16 words belong to no pixel

#define PANEL (VECTORS * WIDTH)
#define EACH_PIXEL UNROLL for (int p = 0; p < PIXELS; p++)
#define EACH_VECTOR UNROLL for (int v = 0; v < VECTORS; v++)

#if PER_WORD == 4
#define part uchar
#else
#define part short
#endif
// The parts are read back as words.
typedef part __attribute__((may_alias)) any_part;

// Runs are copied and filled CHUNK values at a time. What passes a run's end is overwritten by the next.
#if DOT == PORTABLE_DOT
#define CHUNK 16
#define Parts PASTE(part, 16)
#define load_parts(source) PASTE(convert_, Parts)(vload16(0, source))
#define store_parts(value, target) vstore16(value, 0, target)
#else
#define CHUNK (WIDTH * PER_WORD)
typedef INPUT __attribute__((ext_vector_type(CHUNK), aligned(1))) Inputs;
typedef part __attribute__((ext_vector_type(CHUNK), aligned(1))) Parts;
#define load_parts(source) __builtin_convertvector(*(global const Inputs*)(source), Parts)
#define store_parts(value, target) (*(local Parts*)(target) = (value))
#endif

INLINE void copy_run(local part* target, global const INPUT* source, size_t length, part offset) {
    // Mesa cannot compile a `do` loop with this pragma.
#pragma unroll 1
    for (size_t i = 0;;) {
        store_parts(load_parts(source + i) + offset, target + i);
        if ((i += CHUNK) >= length) break;
    }
}

// Copies the input under a pixel that is beside the padding, or so near the input's end that a chunk could pass it.
INLINE void copy_edge(local part* target, global const INPUT* origin, global const INPUT* input_end, Geometry g,
                      Formula formula, int2 corner, int rows, int columns) {
    size_t length = g.group_channels;
    for (int dy = 0; dy < rows * g.dilation_y; dy += g.dilation_y) {
        for (int dx = 0; dx < columns * g.dilation_x; dx += g.dilation_x, target += length) {
            global const INPUT* source = origin + input_offset(g, 0, dy, dx);
            if (!is_inside(g, corner.y + dy, corner.x + dx)) {
#pragma unroll 1
                for (size_t i = 0; i < length; i += CHUNK) store_parts((Parts)(part)padding_part(formula), target + i);
            } else if (input_end - source >= (long)length + CHUNK) {
                copy_run(target, source, length, part_offset(formula));
            } else {
#pragma unroll 1
                for (size_t i = 0; i < length; i++) ((local any_part*)target)[i] = source[i] + part_offset(formula);
            }
        }
    }
}

INLINE void copy_pixels(local int* values, size_t pitch, global const INPUT* input, Geometry g, Formula formula,
                        int first_channel, uint first_pixel, uint count, int rows, int columns) {
    uint plane = g.out_height * g.out_width;
    int n = first_pixel / plane, y = first_pixel % plane / g.out_width, x = first_pixel % g.out_width;
    global const INPUT* input_end = input + input_image(g, g.batch);
    // If so, the input under a whole row of the filter is one run.
    bool taps_are_adjacent = g.dilation_x == 1 && g.group_channels == g.channels;
    int runs = taps_are_adjacent ? 1 : columns;
    int last_y = (rows - 1) * g.dilation_y, last_x = (columns - 1) * g.dilation_x;
    size_t length = columns / runs * g.group_channels, down = (size_t)g.dilation_y * g.width * g.channels;
    size_t across = (size_t)g.dilation_x * g.channels;
    long reach = (long)input_offset(g, g.group_channels, last_y, last_x) + CHUNK;
    for (uint pixel = 0; pixel < count; pixel++, values += pitch) {
        int top = y * g.stride_y - g.pad_top, left = x * g.stride_x - g.pad_left;
        global const INPUT* origin = input + input_image(g, n) + input_offset(g, first_channel, top, left);
        local part* target = (local part*)values;
        if (is_inside(g, top, left) & is_inside(g, top + last_y, left + last_x) & (input_end - origin >= reach)) {
            for (int row = 0; row < rows; row++, origin += down) {
                for (int run = 0; run < runs; run++, target += length) {
                    copy_run(target, origin + run * across, length, part_offset(formula));
                }
            }
        } else {
            copy_edge(target, origin, input_end, g, formula, (int2)(left, top), rows, columns);
        }
        if (++x == g.out_width) {
            x = 0;
            if (++y == g.out_height) y = 0, n++;
        }
    }
}

// One tile times one panel.
INLINE void multiply(numbers results[VECTORS][PIXELS], local const int* values, size_t pitch, global const int* weights,
                     size_t words) {
    numbers sums[PIXELS][VECTORS];
    EACH_PIXEL EACH_VECTOR sums[p][v] = load_lanes(weights + v * WIDTH);
#pragma unroll 1
    for (size_t d = 0; d < words; d++) {
        weights += PANEL;
        numbers filters[VECTORS];
        EACH_VECTOR filters[v] = load_lanes(weights + v * WIDTH);
        EACH_PIXEL EACH_VECTOR sums[p][v] = add_dot(sums[p][v], (numbers)values[p * pitch + d], filters[v]);
    }
    EACH_PIXEL EACH_VECTOR results[v][p] = sums[p][v];
}

// `rows` and `columns` are the filter's. `item_pixels` is a multiple of PIXELS.
kernel void convolve_dots(LAYER_PARAMETERS(int), int rows, int columns, int pitch, int item_pixels, int item_panels) {
    local int values[LOCAL_WORDS] __attribute__((aligned(64)));
    DECLARE_EPILOGUE;
    uint panels = (g.group_filters + PANEL - 1) / PANEL, parts = (panels + item_panels - 1) / item_panels;
    // Neighbouring work-items share their pixels.
    uint shares = parts * (g.filters / g.group_filters), share = (uint)get_global_id(0) % shares;
    uint group = share / parts, first_panel = share % parts * item_panels;
    uint first_pixel = (uint)get_global_id(0) / shares * item_pixels;
    uint count = min((uint)item_pixels, g.batch * g.out_height * g.out_width - first_pixel);
    size_t words = (rows * columns * (size_t)g.group_channels + PER_WORD - 1) / PER_WORD;
    copy_pixels(values, pitch, input, g, formula, group * g.group_channels, first_pixel, count, rows, columns);

    for (uint panel = first_panel; panel < min(first_panel + item_panels, panels); panel++) {
        int first_filter = group * g.group_filters + panel * PANEL;
        int filter_count = min(PANEL, g.group_filters - (int)panel * PANEL), whole = filter_count / WIDTH;
        global const int* panel_weights = weights + (group * panels + panel) * (1 + words) * PANEL;
        Scaling scalings[VECTORS];
        for (int v = 0; v < whole; v++) scalings[v] = scaling_of(&epilogue, first_filter + v * WIDTH, 1);
        // A last tile that is short multiplies stale values too, and drops their sums.
        for (uint pixel = 0; pixel < count; pixel += PIXELS) {
            numbers sums[VECTORS][PIXELS];
            multiply(sums, values + pixel * pitch, pitch, panel_weights, words);
            global OUTPUT* target = output + (size_t)(first_pixel + pixel) * g.filters + first_filter;
            size_t pixels = min((uint)PIXELS, count - pixel);
#pragma unroll 1
            for (size_t v = 0; v < whole; v++) {
                const Scaling scaling = scalings[v];
                EACH_PIXEL if (p < pixels) {
                    store_scaled(&epilogue, target + p * (size_t)g.filters + v * WIDTH, sums[v][p], &scaling);
                }
            }
            for (size_t f = whole * WIDTH; f < filter_count; f++) {
                for (size_t p = 0; p < pixels; p++) {
                    Numbers last = {sums[whole][p]};
                    store_output(&epilogue, target + p * g.filters + f, last.lane[f % WIDTH], first_filter + f);
                }
            }
        }
    }
}
