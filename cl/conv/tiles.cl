// Convolution as a matrix product, for GPUs: pixels times filters, summed over taps and channels.
//
// The matrix of pixels is never stored. A work-group gathers TILE_DEPTH of its columns into local memory while it
// multiplies the ones before, and each work-item keeps ITEM_PIXELS x ITEM_FILTERS sums in registers.
// `taps` describes each PACK of neighbouring channels along the depth: (input offset, dy, dx, unused). Entries past the
// end lie outside every image.
// Defines: TILE_PIXELS, TILE_FILTERS, TILE_DEPTH, ITEM_PIXELS and ITEM_FILTERS (multiples of 4), PACK (4 or 1),
// WIDTH (4).

#define PIXEL_ITEMS (TILE_PIXELS / ITEM_PIXELS)
#define FILTER_ITEMS (TILE_FILTERS / ITEM_FILTERS)
#define GROUP_SIZE (PIXEL_ITEMS * FILTER_ITEMS)
#define TILE_PACKS (TILE_DEPTH / PACK)
#define FILTER_QUADS (TILE_DEPTH * TILE_FILTERS / 4)
#define FILTER_LOADS ((FILTER_QUADS + GROUP_SIZE - 1) / GROUP_SIZE)

// The gather is a grid of work-items over pixels and packs, with neighbours on whichever is contiguous in memory.
#define ALONG_PACKS (CHANNELS_LAST && PACK == 4)
#define GATHER_PIXELS (ALONG_PACKS ? GROUP_SIZE / TILE_PACKS : GROUP_SIZE < TILE_PIXELS ? GROUP_SIZE : TILE_PIXELS)
#define GATHER_PACKS (GROUP_SIZE / GATHER_PIXELS)
#define PIXEL_LOADS (TILE_PIXELS / GATHER_PIXELS)
#define PACK_LOADS (TILE_PACKS / GATHER_PACKS)
// One spare quad a row spreads a pack's stores over the banks.
#define PIXEL_ROW (TILE_PIXELS / 4 + 1)

INLINE numbers load_pack(global const INPUT* first, int channel_step, int offset) {
    if (PACK == 1) return load_value(first, offset);
    if (CHANNELS_LAST) return load_values(first, offset);
    return (numbers)(load_value(first, offset), load_value(first + channel_step, offset),
                     load_value(first + 2 * channel_step, offset), load_value(first + 3 * channel_step, offset));
}

// Stores four outputs that are neighbours in memory unless an image or a group of filters ends among them.
INLINE void store_quad(const Ending* ending, Geometry g, Numbers sums, uint pixel, int filter, int first_filter) {
    uint plane = g.out_height * g.out_width, pixels = g.batch * plane;
    if (pixel >= pixels || filter >= g.group_filters) return;
    int own = first_filter + filter;
    global OUTPUT* first = ending->output + output_image(g, pixel / plane) + output_offset(g, own, pixel % plane);
    if ((CHANNELS_LAST ? g.group_filters : plane) % 4 == 0) {
        emit_all(ending, first, sums.all, own, CHANNELS_LAST);
        return;
    }
#pragma unroll
    for (int i = 0; i < 4; i++) {
        if (CHANNELS_LAST && filter + i < g.group_filters) emit(ending, first + i, sums.part[i], own + i);
        if (!CHANNELS_LAST && pixel + i < pixels) {
            size_t place = output_image(g, (pixel + i) / plane) + output_offset(g, own, (pixel + i) % plane);
            emit(ending, ending->output + place, sums.part[i], own);
        }
    }
}

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void convolve_tiles(
    LAYER_PARAMETERS(numbers), global const int4* restrict taps, int steps) {
    local numbers pixel_tile[2][TILE_DEPTH][PIXEL_ROW];
    local numbers filter_tile[2][FILTER_QUADS];

    // Work-groups that run together share pixels, which are the larger operand.
    uint panels_per_group = (g.group_filters + TILE_FILTERS - 1) / TILE_FILTERS;
    uint panels = panels_per_group * (g.filters / g.group_filters);
    uint panel = (uint)get_group_id(0) % panels, first_pixel = (uint)get_group_id(0) / panels * TILE_PIXELS;
    int group = panel / panels_per_group;
    uint item = get_local_id(0), plane = g.out_height * g.out_width;

    uint gather_pixel = ALONG_PACKS ? item / GATHER_PACKS : item % GATHER_PIXELS;
    uint gather_pack = ALONG_PACKS ? item % GATHER_PACKS : item / GATHER_PIXELS;
    global const INPUT* corner[PIXEL_LOADS];
    int top[PIXEL_LOADS], left[PIXEL_LOADS];
#pragma unroll
    for (int p = 0; p < PIXEL_LOADS; p++) {
        // Pixels past the end repeat the last, and are not stored.
        uint pixel = min(first_pixel + gather_pixel + p * GATHER_PIXELS, g.batch * plane - 1);
        top[p] = pixel % plane / g.out_width * g.stride_y - g.pad_top;
        left[p] = pixel % plane % g.out_width * g.stride_x - g.pad_left;
        corner[p] = input + input_image(g, pixel / plane) + input_offset(g, group * g.group_channels, top[p], left[p]);
    }
    taps += gather_pack;
    weights += (size_t)panel * steps * FILTER_QUADS + item;

    // Neighbours compute along the output's contiguous axis.
    uint pixel_item = CHANNELS_LAST ? item / FILTER_ITEMS : item % PIXEL_ITEMS;
    uint filter_item = CHANNELS_LAST ? item % FILTER_ITEMS : item / PIXEL_ITEMS;
    number sums[ITEM_PIXELS][ITEM_FILTERS] = {{0}};
    Numbers next_pixels[PIXEL_LOADS][PACK_LOADS];
    numbers next_filters[FILTER_LOADS];
    int4 tap[PACK_LOADS];
#pragma unroll
    for (int k = 0; k < PACK_LOADS; k++) tap[k] = taps[k * GATHER_PACKS];

    for (int step = 0; step <= steps; step++) {
        if (step < steps) {
            taps += TILE_PACKS;
#pragma unroll
            for (int k = 0; k < PACK_LOADS; k++) {
#pragma unroll
                for (int p = 0; p < PIXEL_LOADS; p++) {
                    next_pixels[p][k].all = 0;
                    if (is_inside(g, top[p] + tap[k].y, left[p] + tap[k].z)) {
                        next_pixels[p][k].all =
                            load_pack(corner[p] + tap[k].x, g.height * g.width, formula.input_offset);
                    }
                }
                // Fetched a step ahead, or the gather would wait for it.
                tap[k] = taps[k * GATHER_PACKS];
            }
#pragma unroll
            for (int f = 0; f < FILTER_LOADS; f++) {
                if (FILTER_QUADS % GROUP_SIZE == 0 || item + f * GROUP_SIZE < FILTER_QUADS)
                    next_filters[f] = weights[f * GROUP_SIZE];
            }
            weights += FILTER_QUADS;
        }

        int filling = step & 1, full = filling ^ 1;
        if (step > 0) {
#pragma unroll
            for (int d = 0; d < TILE_DEPTH; d++) {
                Numbers pixels[ITEM_PIXELS / 4], filters[ITEM_FILTERS / 4];
#pragma unroll
                for (int p = 0; p < ITEM_PIXELS / 4; p++)
                    pixels[p].all = pixel_tile[full][d][pixel_item + p * PIXEL_ITEMS];
#pragma unroll
                for (int f = 0; f < ITEM_FILTERS / 4; f++) {
                    filters[f].all = filter_tile[full][d * (TILE_FILTERS / 4) + filter_item + f * FILTER_ITEMS];
                }
#pragma unroll
                for (int p = 0; p < ITEM_PIXELS; p++) {
#pragma unroll
                    for (int f = 0; f < ITEM_FILTERS; f++)
                        sums[p][f] += pixels[p / 4].part[p % 4] * filters[f / 4].part[f % 4];
                }
            }
        }

        if (step < steps) {
#pragma unroll
            for (int k = 0; k < PACK_LOADS; k++) {
#pragma unroll
                for (int c = 0; c < PACK; c++) {
                    local number* row = (local number*)pixel_tile[filling][(gather_pack + k * GATHER_PACKS) * PACK + c];
#pragma unroll
                    for (int p = 0; p < PIXEL_LOADS; p++)
                        row[gather_pixel + p * GATHER_PIXELS] = next_pixels[p][k].part[c];
                }
            }
#pragma unroll
            for (int f = 0; f < FILTER_LOADS; f++) {
                uint quad = item + f * GROUP_SIZE;
                if (FILTER_QUADS % GROUP_SIZE == 0 || quad < FILTER_QUADS) filter_tile[filling][quad] = next_filters[f];
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    OPEN_ENDING;
    int first_filter = group * g.group_filters, panel_filter = panel % panels_per_group * TILE_FILTERS;
#pragma unroll
    for (int f = 0; f < ITEM_FILTERS; f += 4) {
        int filter = panel_filter + 4 * filter_item + f * FILTER_ITEMS;
        number offsets[4];
#pragma unroll
        for (int i = 0; i < 4; i++) offsets[i] = start_of(first_filter + min(filter + i, g.group_filters - 1));
#pragma unroll
        for (int p = 0; p < ITEM_PIXELS; p += 4) {
            uint pixel = first_pixel + 4 * pixel_item + p * PIXEL_ITEMS;
#pragma unroll
            for (int line = 0; line < 4; line++) {
                Numbers quad;
#pragma unroll
                for (int i = 0; i < 4; i++) {
                    quad.part[i] =
                        CHANNELS_LAST ? sums[p + line][f + i] + offsets[i] : sums[p + i][f + line] + offsets[line];
                }
                store_quad(&ending, g, quad, pixel + (CHANNELS_LAST ? line : 0), filter + (CHANNELS_LAST ? 0 : line),
                           first_filter);
            }
        }
    }
}
