// Winograd's F(4 x 4, 3 x 3) for CPUs (Lavin and Gray, 2016). A tile of 4 x 4 outputs takes 36 products, not 144:
//   Y = A^T [sum over channels of (G w G^T) * (B^T d B)] A
// d is the tile's 6 x 6 input, and * multiplies entry by entry. Each of the 36 entries, called points, is thus a matrix
// product of tiles and filters over the channels. winograd_points.h has the points.
//
// A work-item takes `block_tiles` tiles times `block_panels` panels of filters, BLOCK_DEPTH channels at a time. Its
// scratch is in local memory, which on a CPU belongs to the thread and so stays in its cache.
//   values   [point][tile][BLOCK_DEPTH]      B^T d B
//   totals   [point][panel][tile][PANEL]     the sums over the channels so far
//   weights  [panel][point][channel][PANEL]  G w G^T, from `pack_filters`
//
// With IS_FUSED, `weights` has the 9 taps in place of the 36 points, and each work-item computes G w G^T for itself:
//   filters  [6 points][BLOCK_DEPTH][PANEL]  one row of it
//
// Defines:
//   WIDTH           the channels or filters in a vector
//   VECTORS         the vectors in a panel of filters
//   REGISTER_TILES  the tiles whose sums are in registers together
//   BLOCK_DEPTH     a multiple of WIDTH
//   IS_FUSED        as above
//   SCRATCH_FLOATS  the size of the scratch

#define POINTS 36
#define PANEL (VECTORS * WIDTH)
#if IS_FUSED
#define FILTER_SPACE local
#else
#define FILTER_SPACE global
#endif
#define FILTER_STEP (BLOCK_DEPTH * PANEL + WIDTH)
#define EACH_TILE UNROLL for (int t = 0; t < REGISTER_TILES; t++)
#define EACH_VECTOR UNROLL for (int v = 0; v < VECTORS; v++)

typedef struct {
    int n, y, x;  // of its first output
} Tile;

INLINE Tile tile_at(Geometry g, uint index) {
    uint across = (g.out_width + 3) / 4, down = (g.out_height + 3) / 4;
    Tile tile = {index / across / down, index / across % down * 4, index % across * 4};
    return tile;
}

// Multiplies six values, `step` apart, by B^T in place.
INLINE void transform_input_1d(numbers* d, int step) {
    numbers d0 = d[0], d1 = d[step], d2 = d[2 * step], d3 = d[3 * step], d4 = d[4 * step], d5 = d[5 * step];
    numbers near_even = d4 - FAR_2 * d2, near_odd = NEAR * (d3 - FAR_2 * d1);
    numbers far_even = d4 - NEAR_2 * d2, far_odd = FAR * (d3 - NEAR_2 * d1);
    d[0] = NEAR_2 * FAR_2 * d0 - (NEAR_2 + FAR_2) * d2 + d4;
    d[5 * step] = NEAR_2 * FAR_2 * d1 - (NEAR_2 + FAR_2) * d3 + d5;
    d[step] = near_even + near_odd, d[2 * step] = near_even - near_odd;
    d[3 * step] = far_even + far_odd, d[4 * step] = far_even - far_odd;
}

// Multiplies six values, `step` apart, by A^T. The four results replace the first four.
INLINE void transform_output_1d(numbers* m, int step) {
    numbers near_even = m[step] + m[2 * step], near_odd = m[step] - m[2 * step];
    numbers far_even = m[3 * step] + m[4 * step], far_odd = m[3 * step] - m[4 * step];
    m[0] += near_even + far_even;
    m[step] = NEAR * near_odd + FAR * far_odd, m[2 * step] = NEAR_2 * near_even + FAR_2 * far_even;
    m[3 * step] = NEAR * NEAR_2 * near_odd + FAR * FAR_2 * far_odd + m[5 * step];
}

#if !CHANNELS_LAST && WIDTH > 1
// Transposes eight pixels from each of WIDTH planes into a vector of channels for each pixel.
INLINE void load_across_planes(numbers pixels[8], global const INPUT* first, size_t plane) {
    union {
        float8 of_plane[WIDTH];
        numbers all[8];
    } block;
    UNROLL for (int i = 0; i < WIDTH; i++) {
        PASTE(input_bits, 8) bits = vload8(0, (global const input_bits*)first + i * plane);
#if ARITHMETIC == HALF
        block.of_plane[i] = vload_half8(0, (const half*)&bits);
#else
        block.of_plane[i] = bits;
#endif
    }
    // Each round rotates the bits of a value's index: the lowest moves to the top.
    UNROLL for (int round = 0; round < 3; round++) {
        UNROLL for (int i = 0; i < 4; i++) {
            pixels[i] = (numbers)(block.all[2 * i].even, block.all[2 * i + 1].even);
            pixels[4 + i] = (numbers)(block.all[2 * i].odd, block.all[2 * i + 1].odd);
        }
        UNROLL for (int i = 0; i < 8; i++) block.all[i] = pixels[i];
    }
}
#endif

// Loads six pixels of row y from `left` on, each as a vector of min(count, WIDTH) channels from `channel` on.
INLINE void load_row(numbers* pixels, global const INPUT* input, Geometry g, int n, int y, int left, int channel,
                     int count) {
    size_t channel_step = CHANNEL_STEP(g.height * g.width);
#if !CHANNELS_LAST && WIDTH > 1
    if (count >= WIDTH && is_inside(g, y, 0)) {
        long start = (long)input_image(g, n) + input_offset(g, channel, y, left);
        if (start >= 0 && start + (WIDTH - 1) * channel_step + 8 <= input_image(g, g.batch)) {
            numbers loaded[8];
            load_across_planes(loaded, input + start, channel_step);
            UNROLL for (int column = 0; column < 6; column++) {
                pixels[column] = is_inside(g, y, left + column) ? loaded[column] : (numbers)0;
            }
            return;
        }
    }
#endif
    if (CHANNELS_LAST && count >= WIDTH) {
        global const INPUT* first = input + input_image(g, n) + input_offset(g, channel, y, left);
        UNROLL for (int column = 0; column < 6; column++) {
            pixels[column] = is_inside(g, y, left + column) ? load_values(first + column * g.channels, 0) : (numbers)0;
        }
        return;
    }
    // An index that is not constant would keep `pixels` out of the registers.
    numbers gathered[6];
    for (int column = 0; column < 6; column++) {
        Numbers values = {(numbers)0};
        if (is_inside(g, y, left + column)) {
            global const INPUT* first = input + input_image(g, n) + input_offset(g, channel, y, left + column);
            for (int i = 0; i < min(count, WIDTH); i++) values.lane[i] = load_value(first + i * channel_step, 0);
        }
        gathered[column] = values.all;
    }
    UNROLL for (int column = 0; column < 6; column++) pixels[column] = gathered[column];
}

// B^T d B of one tile, for min(count, WIDTH) channels from `channel` on.
INLINE void transform_input(local float* target, size_t point_step, global const INPUT* input, Geometry g, Tile tile,
                            int channel, int count) {
    numbers patch[POINTS];
    for (int row = 0; row < 6; row++) {
        numbers pixels[6];
        load_row(pixels, input, g, tile.n, tile.y - g.pad_top + row, tile.x - g.pad_left, channel, count);
        transform_input_1d(pixels, 1);
        UNROLL for (int column = 0; column < 6; column++) patch[6 * row + column] = pixels[column];
    }
    for (int column = 0; column < 6; column++) {
        transform_input_1d(patch + column, 6);
        UNROLL for (int i = column; i < column + POINTS; i += 6) {
            store_numbers(patch[i], target + i * point_step);
        }
    }
}

// One row of G w G^T, for `count` values of each tap. It is made from `tap_rows` rows of w.
INLINE void transform_filters(local float* target, global const float* taps, size_t tap_step, size_t count, int row,
                              int tap_rows) {
    int first = row == 5 ? 2 : 0;
    float factors[3];
    UNROLL for (int r = 0; r < 3; r++) factors[r] = filter_transform(row, first + r);
    global const float* rows[3] = {taps + 3 * first * tap_step, taps + 3 * tap_step, taps + 6 * tap_step};
    for (size_t i = 0; i < count; i += WIDTH) {
        numbers w[3];
        UNROLL for (int s = 0; s < 3; s++) w[s] = factors[0] * load_lanes(rows[0] + s * tap_step + i);
        UNROLL for (int tap = 3; tap < 9; tap++) {
            if (tap_rows > 1) w[tap % 3] += factors[tap / 3] * load_lanes(rows[tap / 3] + tap % 3 * tap_step + i);
        }
        store_numbers(filter_transform(0, 0) * w[0], target + i);
        store_numbers(w[2], target + 5 * FILTER_STEP + i);
        UNROLL for (int point = 1; point < 5; point += 2) {
            numbers even = filter_transform(point, 0) * w[0] + filter_transform(point, 2) * w[2];
            store_numbers(even + filter_transform(point, 1) * w[1], target + point * FILTER_STEP + i);
            store_numbers(even - filter_transform(point, 1) * w[1], target + (point + 1) * FILTER_STEP + i);
        }
    }
}

// REGISTER_TILES tiles times one panel, at one point, over `count` channels.
INLINE void multiply(local float* totals, bool is_first, local const float* values,
                     FILTER_SPACE const float* filter_points, size_t count, global const float* ahead) {
    numbers sums[REGISTER_TILES][VECTORS];
    EACH_TILE EACH_VECTOR sums[t][v] = 0;
    for (size_t c = 0; c < count; c++, filter_points += PANEL) {
        PREFETCH(ahead + c * (PANEL / 2));
        if (VECTORS > 2) PREFETCH(ahead + c * (PANEL / 2) + PANEL / 4);
        numbers filters[VECTORS];
        EACH_VECTOR filters[v] = load_lanes(filter_points + v * WIDTH);
        EACH_TILE {
            numbers broadcast = values[t * BLOCK_DEPTH + c];
            EACH_VECTOR sums[t][v] += broadcast * filters[v];
        }
    }
    // Summing each block of channels from 0 keeps the rounding errors of a deep layer small.
    if (!is_first) EACH_TILE EACH_VECTOR sums[t][v] += load_lanes(totals + t * PANEL + v * WIDTH);
    EACH_TILE EACH_VECTOR store_numbers(sums[t][v], totals + t * PANEL + v * WIDTH);
}

// Applies A to one tile's sums and stores them, for min(count, WIDTH) filters from `filter` on.
INLINE void transform_output(const Epilogue* epilogue, local const float* totals, size_t point_step, Geometry g,
                             Tile tile, int filter, int count) {
    Numbers bias;
    if (count >= WIDTH) bias.all = load_lanes(epilogue->bias + filter);
    else for (int i = 0; i < WIDTH; i++) bias.lane[i] = epilogue->bias[filter + min(i, count - 1)];
    numbers patch[POINTS];
    for (int column = 0; column < 6; column++) {
        UNROLL for (int i = column; i < column + POINTS; i += 6) patch[i] = load_lanes(totals + i * point_step);
        transform_output_1d(patch + column, 6);
    }
    int rows = min(4, g.out_height - tile.y), columns = min(4, g.out_width - tile.x);
    for (int row = 0; row < rows; row++) {
        transform_output_1d(patch + 6 * row, 1);
        global OUTPUT* target = epilogue->output + output_image(g, tile.n) +
                                output_offset(g, filter, (tile.y + row) * g.out_width + tile.x);
        for (int column = 0; column < columns; column++, target += PIXEL_STEP(g.filters)) {
            Numbers sums = {patch[6 * row + column] + bias.all};
            if (CHANNELS_LAST && count >= WIDTH) {
                store_outputs(epilogue, target, sums.all, filter, 1);
                continue;
            }
            for (size_t i = 0; i < min(count, WIDTH); i++) {
                store_output(epilogue, target + i * CHANNEL_STEP(g.out_height * g.out_width), sums.lane[i], filter + i);
            }
        }
    }
}

INLINE void prefetch_tile(global const OUTPUT* output, Geometry g, Tile tile, int filter, int count) {
    output += output_image(g, tile.n);
    for (int pixel = 0; pixel < 16; pixel++) {
        int offset = output_offset(g, filter, (tile.y + pixel / 4) * g.out_width + tile.x + pixel % 4);
        for (int f = 0; f < count; f += CACHE_LINE / OUTPUT_BYTES) PREFETCH(output + offset + f);
    }
}

// `block_tiles` is a multiple of REGISTER_TILES. Stale values past the last tile are multiplied too, but never stored.
kernel void convolve_winograd(LAYER_PARAMETERS(float), int block_tiles, int block_panels) {
    local numbers scratch[SCRATCH_FLOATS / WIDTH];
    DECLARE_EPILOGUE;
    uint tiles = g.batch * ((g.out_height + 3) / 4) * ((g.out_width + 3) / 4);
    uint panels = (g.group_filters + PANEL - 1) / PANEL, parts = (panels + block_panels - 1) / block_panels;
    size_t blocks = (tiles + block_tiles - 1) / block_tiles, item = get_global_id(0);
    // One spare vector keeps the 36 points from falling into the same cache set.
    size_t value_step = block_tiles * BLOCK_DEPTH + WIDTH, total_step = block_tiles * block_panels * PANEL + WIDTH;
    local float *values = (local float*)scratch, *totals = values + POINTS * value_step;
    size_t point_step = g.group_channels * PANEL, panel_step = (IS_FUSED ? 9 : POINTS) * point_step;

    uint first_tile = item % blocks * block_tiles, first_panel = item / blocks % parts * block_panels;
    int group = item / blocks / parts, tile_count = min((uint)block_tiles, tiles - first_tile);
    int panel_count = min((uint)block_panels, panels - first_panel);
    weights += (group * panels + first_panel) * panel_step;
    for (int channel = 0; channel < g.group_channels; channel += BLOCK_DEPTH) {
        int count = min(BLOCK_DEPTH, g.group_channels - channel);
        for (int t = 0; t < tile_count; t++) {
            Tile tile = tile_at(g, first_tile + t);
            for (int c = 0; c < count; c += WIDTH) {
                transform_input(values + t * BLOCK_DEPTH + c, value_step, input, g, tile,
                                group * g.group_channels + channel + c, count - c);
            }
        }
        for (int panel = 0; panel < panel_count; panel++) {
            global const float* block = weights + panel * panel_step + channel * PANEL;
            global const float* next = block + panel_step;
            if (panel + 1 == panel_count) next = weights + (channel + count) * PANEL;
            for (int point = 0; point < POINTS; point++) {
                // The points take turns to prefetch a tile's outputs.
                bool is_last = CHANNELS_LAST && panel == 0 && channel + count == g.group_channels;
                for (int t = point; is_last && t < tile_count; t += POINTS) {
                    prefetch_tile(output, g, tile_at(g, first_tile + t), group * g.group_filters + first_panel * PANEL,
                                  panel_count * PANEL);
                }
#if IS_FUSED
                local float* filters = totals + POINTS * total_step;
                // The first and the last row of G have one entry.
                if (point % 30 == 0) transform_filters(filters, block, point_step, count * PANEL, point / 6, 1);
                else if (point % 6 == 0) transform_filters(filters, block, point_step, count * PANEL, point / 6, 3);
                filters += point % 6 * FILTER_STEP;
#else
                global const float* filters = block + point * point_step;
#endif
                for (int t = 0; t < tile_count; t += REGISTER_TILES) {
                    // Each round can prefetch half of a point's or a tap's weights, which the CPU cannot predict.
                    int round = t / REGISTER_TILES;
                    global const float* ahead = IS_FUSED ? block : block + point * point_step;
                    if (IS_FUSED && round == 0 && point % 2 == 0) {
                        ahead = next + point / 4 * point_step + point / 2 % 2 * count * (PANEL / 2);
                    } else if (!IS_FUSED && round < 2) {
                        ahead = (point + 1 < POINTS ? ahead + point_step : next) + round * count * (PANEL / 2);
                    }
                    multiply(totals + point * total_step + (panel * block_tiles + t) * PANEL, channel == 0,
                             values + point * value_step + t * BLOCK_DEPTH, filters, count, ahead);
                }
            }
        }
    }
    for (int t = 0; t < tile_count; t++) {
        Tile tile = tile_at(g, first_tile + t);
        for (int f = 0; f < min(panel_count * PANEL, g.group_filters - (int)first_panel * PANEL); f += WIDTH) {
            int filter = first_panel * PANEL + f;
            transform_output(&epilogue, totals + (f / PANEL * block_tiles + t) * PANEL + f % PANEL, total_step, g, tile,
                             group * g.group_filters + filter, g.group_filters - filter);
        }
    }
}
