// Convolution for CPUs and NCHW: FILTERS x VECTORS vectors of pixels stay in registers, and each weight is broadcast.
//
// A work-item takes one tile of pixels, which run on over rows and images, and up to ITEM_PANELS panels of filters.
// It copies what CHUNK steps of the depth multiply into local memory, and all its panels find that in the first cache.
// Defines: WIDTH, VECTORS, FILTERS, CHUNK, ITEM_PANELS, STRIDE_X.

#define TILE (VECTORS * WIDTH)
// The last piece of a tile may spill past it.
#define PITCH (TILE + WIDTH)
// The bounds are constants, since POCL unrolls before it inlines.
#define EACH_SUM(vectors) \
    UNROLL for (int f = 0; f < FILTERS; f++) UNROLL for (int v = 0; v < VECTORS; v++) if (v < vectors)

typedef struct {
    int n, y, x;  // of its first pixel
    uint count;
} Tile;

// `count` channels of one tap, in pieces that each lie in one row. What a piece spills, the next overwrites.
INLINE void copy_tap(local number* values, global const INPUT* input, Geometry g, int offset, Tile tile, int2 tap,
                     int channel, int count) {
    long plane = g.height * g.width, all = input_image(g, g.batch);
    int n = tile.n, y = tile.y, x = tile.x;
    for (uint place = 0; place < tile.count;) {
        int top = y * g.stride_y - g.pad_top + tap.y, left = x * STRIDE_X - g.pad_left + tap.x;
        int_lanes columns = left + load_lanes(LANE_NUMBERS) * STRIDE_X;
        int_lanes is_taken = columns >= 0 && columns < ((uint)top < (uint)g.height ? g.width : 0);
        long first = input_image(g, n) + channel * plane + (long)clamp(top, 0, g.height - 1) * g.width + left;
        if (first >= 0 && first + (count - 1) * plane + WIDTH * STRIDE_X <= all) {
            for (int c = 0; c < count; c++) {
                numbers loaded = load_strided(input, first + c * plane, all, true, offset);
                store_numbers(is_taken ? loaded : 0, local, values + c * PITCH + place);
            }
        } else {
            for (int c = 0; c < count; c++) {
                numbers loaded = load_strided(input, first + c * plane, all, false, offset);
                store_numbers(is_taken ? loaded : 0, local, values + c * PITCH + place);
            }
        }
        int length = min(WIDTH, g.out_width - x);
        place += length, x += length;
        if (x == g.out_width) {
            x = 0;
            if (++y == g.out_height) y = 0, n++;
        }
    }
}

// One panel times `vectors` vectors of pixels. Each chunk is summed on its own.
INLINE void multiply(local numbers* totals, bool is_first, local const numbers* values, global const number* factors,
                     size_t panel_step, int count, int vectors) {
    numbers sums[FILTERS][VECTORS];
    EACH_SUM(vectors) sums[f][v] = 0;
    for (int d = 0; d < count; d++, values += PITCH / WIDTH, factors += FILTERS) {
        PREFETCH(factors + panel_step);
        EACH_SUM(vectors) sums[f][v] += factors[f] * values[v];
    }
    if (!is_first) EACH_SUM(vectors) sums[f][v] += totals[f * VECTORS + v];
    EACH_SUM(vectors) totals[f * VECTORS + v] = sums[f][v];
}

INLINE void emit_tile(const Ending* ending, local const numbers* totals, Geometry g, Tile tile, int first_filter,
                      int count) {
    global const BIAS* bias = ending->bias;
    uint plane = g.out_height * g.out_width, n = tile.n, pixel = tile.y * g.out_width + tile.x;
    for (uint place = 0; place < tile.count; n++, pixel = 0) {
        uint length = min(tile.count - place, plane - pixel);
        for (int f = 0, filter = first_filter; f < count; f++, filter++) {
            global OUTPUT* target = ending->output + output_image(g, n) + output_offset(g, filter, pixel);
            local const number* sums = (local const number*)(totals + f * VECTORS) + place;
            uint i = 0;
            for (; i + WIDTH <= length; i += WIDTH) {
                emit_all(ending, target + i, load_lanes(sums + i) + start_of(filter), filter, 0);
            }
#pragma unroll 1
            for (; i < length; i++) emit(ending, target + i, sums[i] + start_of(filter), filter);
        }
        place += length;
    }
}

kernel void convolve_pixels(LAYER_PARAMETERS(number), int rows, int columns, int item_panels) {
    local numbers values[CHUNK * PITCH / WIDTH], totals[ITEM_PANELS * FILTERS * VECTORS];
    OPEN_ENDING;
    uint plane = g.out_height * g.out_width, tiles = (g.batch * plane + TILE - 1) / TILE;
    int panels = (g.group_filters + FILTERS - 1) / FILTERS, parts = (panels + item_panels - 1) / item_panels;
    uint first = get_global_id(0) % tiles * TILE, part = get_global_id(0) / tiles;
    uint pixels = min((uint)TILE, g.batch * plane - first);
    Tile tile = {first / plane, first % plane / g.out_width, first % g.out_width, pixels};
    int group = part / parts, first_panel = part % parts * item_panels;
    int panel_count = min(item_panels, panels - first_panel);
    int depth = rows * columns * g.group_channels, row = 0, column = 0, channel = 0;
    size_t panel_step = (size_t)depth * FILTERS;
    weights += (group * panels + first_panel) * panel_step;
    // Spare lanes are multiplied too, and what they held before might be slow denormals.
    for (int i = 0; pixels < TILE && i < CHUNK * PITCH / WIDTH; i++) values[i] = 0;

    for (int done = 0; done < depth; done += min(CHUNK, depth - done)) {
        int count = min(CHUNK, depth - done);
        for (int d = 0; d < count;) {
            int channels = min(count - d, g.group_channels - channel);
            int2 tap = (int2)(column * g.dilation_x, row * g.dilation_y);
            copy_tap((local number*)values + d * PITCH, input, g, formula.input_offset, tile, tap,
                     group * g.group_channels + channel, channels);
            d += channels, channel += channels;
            if (channel == g.group_channels) {
                channel = 0;
                if (++column == columns) column = 0, row++;
            }
        }
        for (int panel = 0; panel < panel_count; panel++) {
            global const number* factors = weights + panel * panel_step + (size_t)done * FILTERS;
            local numbers* own = totals + panel * FILTERS * VECTORS;
            if (2 * tile.count > TILE) {
                multiply(own, done == 0, values, factors, panel_step, count, VECTORS);
            } else {
                for (int v = 0; v * WIDTH < tile.count; v++) {
                    multiply(own + v, done == 0, values + v, factors, panel_step, count, 1);
                }
            }
        }
    }
    int first_filter = first_panel * FILTERS;
    emit_tile(&ending, totals, g, tile, group * g.group_filters + first_filter,
              min(panel_count * FILTERS, g.group_filters - first_filter));
}
