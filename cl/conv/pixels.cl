// Convolution for CPUs in NCHW, vectorised over pixels. FILTERS x VECTORS vectors of sums stay in registers along the
// depth, and each weight is broadcast.
//
// A work-item multiplies one tile of pixels by `item_panels` panels of filters. For each block of the depth it copies
// the tile's input (im2col) into `values`, where all its panels find it in the L1 cache.
//   values   [BLOCK_DEPTH][PITCH]
//   weights  [panel][depth][FILTERS]
//   totals   [panel][FILTERS][TILE]   the sums of the blocks so far
//
// Integers may have several channels in each lane, as dot.h describes. The depth then counts such words, each tap's
// channels are padded to whole words, and the weights are those of pack_words.cl.
//
// Defines:
//   WIDTH        the pixels in a vector
//   VECTORS      the vectors in a tile, which may continue over rows and images
//   FILTERS      the filters in a panel
//   BLOCK_DEPTH  the depth of a block
//   ITEM_PANELS  the most panels that a work-item can have

#define TILE (VECTORS * WIDTH)
// The last vector that `copy_tap` stores may reach past the tile.
#define PITCH (TILE + WIDTH)
// The loops' bounds are constants, since POCL unrolls before it inlines.
#define EACH_SUM(vectors) \
    UNROLL for (int f = 0; f < FILTERS; f++) UNROLL for (int v = 0; v < VECTORS; v++) if (v < vectors)

// The rows of a panel before its weights.
#define INITIAL_ROWS (PER_WORD > 1)

typedef struct {
    int n, y, x;  // of its first pixel
    uint count;
} Tile;

// A vector of words from PER_WORD planes, of which `planes` exist. The weights of the others are 0.
INLINE numbers load_words(global const INPUT* input, long first, long plane, int planes, long count, bool is_within,
                          int offset) {
#if PER_WORD == 1
    return load_strided(input, first, count, is_within, offset);
#else
    numbers words = 0;
    UNROLL for (int i = 0; i < PER_WORD; i++) {
        if (i >= planes) break;
        numbers parts = load_strided(input, first + i * plane, count, is_within, PER_WORD == 2 ? offset : 0);
        words |= (parts & (1 << PART_BITS) - 1) << i * PART_BITS;
    }
    // An offset of 128 flips the highest bit of each byte.
    return PER_WORD == 4 ? words ^ as_int(offset * 0x01010101u) : words;
#endif
}

// Copies the tile's input at one tap, for `count` channels. Each vector comes from one row, and the next one overwrites
// its lanes past that row's end.
INLINE void copy_tap(local number* values, global const INPUT* input, Geometry g, Formula formula, Tile tile, int2 tap,
                     int channel, int count) {
    int offset = part_offset(formula), whole = count / PER_WORD;
    numbers padding = PER_WORD == 4 ? as_int(padding_part(formula) * 0x01010101u) : 0;
    long plane = g.height * g.width, input_count = input_image(g, g.batch);
    int n = tile.n, y = tile.y, x = tile.x;
    for (uint position = 0; position < tile.count;) {
        int top = y * g.stride_y - g.pad_top + tap.y, left = x * STRIDE_X - g.pad_left + tap.x;
        int_lanes columns = left + load_lanes(LANE_NUMBERS) * STRIDE_X;
        int_lanes is_inside_row = columns >= 0 && columns < ((uint)top < (uint)g.height ? g.width : 0);
        long first = input_image(g, n) + channel * plane + (long)clamp(top, 0, g.height - 1) * g.width + left;
        bool is_within = first >= 0 && first + (count - 1) * plane + WIDTH * STRIDE_X <= input_count;
        int d = 0;
        for (; is_within && d < whole; d++, first += PER_WORD * plane) {
            numbers loaded = load_words(input, first, plane, PER_WORD, input_count, true, offset);
            store_numbers(is_inside_row ? loaded : padding, values + d * PITCH + position);
        }
        for (; d * PER_WORD < count; d++, first += PER_WORD * plane) {
            int planes = count - d * PER_WORD;
            numbers loaded = load_words(input, first, plane, planes, input_count, PER_WORD > 1 && is_within, offset);
            store_numbers(is_inside_row ? loaded : padding, values + d * PITCH + position);
        }
        int length = min(WIDTH, g.out_width - x);
        position += length, x += length;
        if (x == g.out_width) {
            x = 0;
            if (++y == g.out_height) y = 0, n++;
        }
    }
}

// One panel times `vectors` vectors of pixels, over one block. Summing each block from 0 keeps rounding errors small.
INLINE void multiply(local numbers* totals, bool is_first, local const numbers* values,
                     global const number* panel_weights, size_t panel_step, int count, int vectors, Ahead* ahead) {
    numbers sums[FILTERS][VECTORS];
    if (is_first) EACH_SUM(vectors) totals[f * VECTORS + v] = INITIAL_ROWS ? panel_weights[f - FILTERS] : 0;
    EACH_SUM(vectors) sums[f][v] = 0;
    // A loop that could make no turn has POCL's compiler spill sums.
    do {
        int steps = min(count, ahead->interval);
        count -= steps;
        prefetch_some(&ahead->input), prefetch_some(&ahead->output);
        do {
            PREFETCH(panel_weights + panel_step);
            EACH_SUM(vectors) sums[f][v] = add_dot(sums[f][v], values[v], (numbers)panel_weights[f]);
            values += PITCH / WIDTH, panel_weights += FILTERS;
        } while (--steps > 0);
    } while (count > 0);
    // With a branch here, POCL's compiler moves all sums between registers in each turn of the loop.
    EACH_SUM(vectors) totals[f * VECTORS + v] += sums[f][v];
}

INLINE void store_tile(const Epilogue* epilogue, local const numbers* totals, Geometry g, Tile tile, int first_filter,
                       int count) {
    global const BIAS* bias = epilogue->bias;
    uint plane = g.out_height * g.out_width, n = tile.n, pixel = tile.y * g.out_width + tile.x;
    for (uint position = 0; position < tile.count; n++, pixel = 0) {
        uint length = min(tile.count - position, plane - pixel);
        for (int f = 0, filter = first_filter; f < count; f++, filter++) {
            global OUTPUT* target = epilogue->output + output_image(g, n) + output_offset(g, filter, pixel);
            local const number* sums = (local const number*)(totals + f * VECTORS) + position;
            const Scaling scaling = scaling_of(epilogue, filter, 0);
            if (length < WIDTH) {
#pragma unroll 1
                for (uint i = 0; i < length; i++) {
                    store_output(epilogue, target + i, sums[i] + initial_sum(filter), filter);
                }
                continue;
            }
            for (uint start = 0; start < length; start += WIDTH) {
                // The last vector may overlap the one before it.
                uint i = min(start, length - WIDTH);
                store_scaled(epilogue, target + i, load_lanes(sums + i) + initial_sum(filter), &scaling);
            }
        }
        position += length;
    }
}

// `rows` and `columns` are the filter's.
kernel void convolve_pixels(LAYER_PARAMETERS(number), int rows, int columns, int item_panels) {
    local numbers values[BLOCK_DEPTH * PITCH / WIDTH], totals[ITEM_PANELS * FILTERS * VECTORS];
    DECLARE_EPILOGUE;
    uint plane = g.out_height * g.out_width, tiles = (g.batch * plane + TILE - 1) / TILE;
    int panels = (g.group_filters + FILTERS - 1) / FILTERS, parts = (panels + item_panels - 1) / item_panels;
    uint first = get_global_id(0) % tiles * TILE, part = get_global_id(0) / tiles;
    uint pixels = min((uint)TILE, g.batch * plane - first);
    Tile tile = {first / plane, first % plane / g.out_width, first % g.out_width, pixels};
    int group = part / parts, first_panel = part % parts * item_panels;
    int panel_count = min(item_panels, panels - first_panel);
    int depth = rows * columns * ((g.group_channels + PER_WORD - 1) / PER_WORD), row = 0, column = 0, channel = 0;
    size_t panel_step = (size_t)(INITIAL_ROWS + depth) * FILTERS;
    weights += (group * panels + first_panel) * panel_step + INITIAL_ROWS * FILTERS;
    // Unused lanes are multiplied too, and their stale values could be slow subnormal numbers.
    for (int i = 0; pixels < TILE && i < BLOCK_DEPTH * PITCH / WIDTH; i++) values[i] = 0;
    int first_filter = group * g.group_filters + first_panel * FILTERS;
    int filter_count = min(panel_count * FILTERS, g.group_filters - first_panel * FILTERS);
    Ahead ahead = {next_input(input, g, first + TILE, TILE, group, rows),
                   own_output(output, g, first, TILE, first_filter, filter_count),
                   interval_for((long)depth * panel_count, max(g.group_channels, filter_count))};

    for (int done = 0; done < depth; done += min(BLOCK_DEPTH, depth - done)) {
        int count = min(BLOCK_DEPTH, depth - done);
        for (int d = 0; d < count;) {
            int channels = min((count - d) * PER_WORD, g.group_channels - channel);
            int2 tap = (int2)(column * g.dilation_x, row * g.dilation_y);
            copy_tap((local number*)values + d * PITCH, input, g, formula, tile, tap,
                     group * g.group_channels + channel, channels);
            d += (channels + PER_WORD - 1) / PER_WORD, channel += channels;
            if (channel == g.group_channels) {
                channel = 0;
                if (++column == columns) column = 0, row++;
            }
        }
        for (int panel = 0; panel < panel_count; panel++) {
            global const number* panel_weights = weights + panel * panel_step + (size_t)done * FILTERS;
            local numbers* panel_totals = totals + panel * FILTERS * VECTORS;
            if (2 * tile.count > TILE) {
                multiply(panel_totals, done == 0, values, panel_weights, panel_step, count, VECTORS, &ahead);
            } else {
                for (int v = 0; v * WIDTH < tile.count; v++) {
                    multiply(panel_totals + v, done == 0, values + v, panel_weights, panel_step, count, 1, &ahead);
                }
            }
        }
    }
    store_tile(&epilogue, totals, g, tile, first_filter, filter_count);
}
