// Convolution for GPUs without matrix units, as an implicit matrix product (Chetlur et al., 2014) of 32-bit values:
//   output[pixel][filter] = sum over depth of input[pixel][depth] * weights[filter][depth]
// `pixel` runs over the whole batch, and `depth` over taps and channels. The input's matrix (im2col) is never stored.
//
// Local memory holds two steps of each operand, as [step % 2][TILE_DEPTH][pixel or filter]. In each step a work-item
// loads the next operands into registers, multiplies the present ones, and then writes the registers to the other half.
// `weights` is [panel][depth][TILE_FILTERS]. `taps` has (input offset, dy, dx, 0) for each pack along the depth, and
// its entries past the end lie outside every image. A quad is a vector of four values: WIDTH is 4.
//
// Defines:
//   TILE_PIXELS, TILE_FILTERS  the outputs of a work-group
//   TILE_DEPTH                 the depth of a step
//   ITEM_PIXELS, ITEM_FILTERS  the sums of a work-item, in quads that are interleaved with those of its neighbours
//   PACK                       the channels of one tap that are loaded together: 4 if that divides a group's, else 1

#define PIXEL_ITEMS (TILE_PIXELS / ITEM_PIXELS)
#define FILTER_ITEMS (TILE_FILTERS / ITEM_FILTERS)
#define GROUP_SIZE (PIXEL_ITEMS * FILTER_ITEMS)
#define TILE_PACKS (TILE_DEPTH / PACK)
#define FILTER_QUADS (TILE_DEPTH * TILE_FILTERS / 4)
#define FILTER_LOADS ((FILTER_QUADS + GROUP_SIZE - 1) / GROUP_SIZE)

// To gather, the work-items form a grid of pixels by packs, with neighbours along the contiguous axis in memory.
#define ALONG_PACKS (CHANNELS_LAST && PACK == 4)
#define GATHER_PIXELS (ALONG_PACKS ? GROUP_SIZE / TILE_PACKS : GROUP_SIZE < TILE_PIXELS ? GROUP_SIZE : TILE_PIXELS)
#define GATHER_PACKS (GROUP_SIZE / GATHER_PIXELS)
#define PIXEL_LOADS (TILE_PIXELS / GATHER_PIXELS)
#define PACK_LOADS (TILE_PACKS / GATHER_PACKS)
// One spare quad in each row spreads a pack's stores over the banks.
#define PIXEL_ROW (TILE_PIXELS / 4 + 1)

INLINE numbers load_pack(global const INPUT* first, int channel_step, int offset) {
    if (PACK == 1) return load_value(first, offset);
    if (CHANNELS_LAST) return load_values(first, offset);
    return (numbers)(load_value(first, offset), load_value(first + channel_step, offset),
                     load_value(first + 2 * channel_step, offset), load_value(first + 3 * channel_step, offset));
}

// Stores four filters in NHWC, or four pixels in NCHW: as one vector, unless a group or an image may end among them.
INLINE void store_quad(const Epilogue* epilogue, Geometry g, Numbers sums, uint pixel, int filter, int first_filter) {
    uint plane = g.out_height * g.out_width, pixels = g.batch * plane;
    if (pixel >= pixels || filter >= g.group_filters) return;
    int k = first_filter + filter;  // among all groups
    global OUTPUT* first = epilogue->output + output_image(g, pixel / plane) + output_offset(g, k, pixel % plane);
    if ((CHANNELS_LAST ? g.group_filters : plane) % 4 == 0) {
        store_outputs(epilogue, first, sums.all, k, CHANNELS_LAST);
        return;
    }
    UNROLL for (int i = 0; i < 4; i++) {
        if (CHANNELS_LAST && filter + i < g.group_filters) store_output(epilogue, first + i, sums.lane[i], k + i);
        if (!CHANNELS_LAST && pixel + i < pixels) {
            size_t index = output_image(g, (pixel + i) / plane) + output_offset(g, k, (pixel + i) % plane);
            store_output(epilogue, epilogue->output + index, sums.lane[i], k);
        }
    }
}

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void convolve_tiles(
    LAYER_PARAMETERS(numbers), global const int4* restrict taps, int steps) {
    local numbers pixel_tile[2][TILE_DEPTH][PIXEL_ROW];
    local numbers filter_tile[2][FILTER_QUADS];

    // A panel is TILE_FILTERS filters. Neighbouring work-groups share pixels, which are the larger operand.
    uint panels_per_group = (g.group_filters + TILE_FILTERS - 1) / TILE_FILTERS;
    uint panels = panels_per_group * (g.filters / g.group_filters);
    uint panel = (uint)get_group_id(0) % panels, first_pixel = (uint)get_group_id(0) / panels * TILE_PIXELS;
    int group = panel / panels_per_group;
    uint item = get_local_id(0), plane = g.out_height * g.out_width;

    uint gather_pixel = ALONG_PACKS ? item / GATHER_PACKS : item % GATHER_PIXELS;
    uint gather_pack = ALONG_PACKS ? item % GATHER_PACKS : item / GATHER_PIXELS;
    global const INPUT* origin[PIXEL_LOADS];
    int top[PIXEL_LOADS], left[PIXEL_LOADS];
    UNROLL for (int p = 0; p < PIXEL_LOADS; p++) {
        // Pixels past the end repeat the last one, and are not stored.
        uint pixel = min(first_pixel + gather_pixel + p * GATHER_PIXELS, g.batch * plane - 1);
        top[p] = pixel % plane / g.out_width * g.stride_y - g.pad_top;
        left[p] = pixel % plane % g.out_width * g.stride_x - g.pad_left;
        origin[p] = input + input_image(g, pixel / plane) + input_offset(g, group * g.group_channels, top[p], left[p]);
    }
    taps += gather_pack;
    weights += (size_t)panel * steps * FILTER_QUADS + item;

    // To multiply, neighbouring work-items lie along the output's contiguous axis.
    uint pixel_item = CHANNELS_LAST ? item / FILTER_ITEMS : item % PIXEL_ITEMS;
    uint filter_item = CHANNELS_LAST ? item % FILTER_ITEMS : item / PIXEL_ITEMS;
    number sums[ITEM_PIXELS][ITEM_FILTERS] = {{0}};
    Numbers next_pixels[PIXEL_LOADS][PACK_LOADS];
    numbers next_filters[FILTER_LOADS];
    int4 tap[PACK_LOADS];
    UNROLL for (int k = 0; k < PACK_LOADS; k++) tap[k] = taps[k * GATHER_PACKS];

    for (int step = 0; step <= steps; step++) {
        if (step < steps) {
            taps += TILE_PACKS;
            UNROLL for (int k = 0; k < PACK_LOADS; k++) {
                UNROLL for (int p = 0; p < PIXEL_LOADS; p++) {
                    next_pixels[p][k].all = 0;
                    if (is_inside(g, top[p] + tap[k].y, left[p] + tap[k].z)) {
                        next_pixels[p][k].all =
                            load_pack(origin[p] + tap[k].x, g.height * g.width, formula.input_offset);
                    }
                }
                // Loaded a step ahead, or the gather would wait for it.
                tap[k] = taps[k * GATHER_PACKS];
            }
            UNROLL for (int f = 0; f < FILTER_LOADS; f++) {
                if (FILTER_QUADS % GROUP_SIZE == 0 || item + f * GROUP_SIZE < FILTER_QUADS)
                    next_filters[f] = weights[f * GROUP_SIZE];
            }
            weights += FILTER_QUADS;
        }

        int filling = step & 1, full = filling ^ 1;
        if (step > 0) {
            UNROLL for (int d = 0; d < TILE_DEPTH; d++) {
                Numbers pixels[ITEM_PIXELS / 4], filters[ITEM_FILTERS / 4];
                UNROLL for (int p = 0; p < ITEM_PIXELS / 4; p++)
                    pixels[p].all = pixel_tile[full][d][pixel_item + p * PIXEL_ITEMS];
                UNROLL for (int f = 0; f < ITEM_FILTERS / 4; f++) {
                    filters[f].all = filter_tile[full][d * (TILE_FILTERS / 4) + filter_item + f * FILTER_ITEMS];
                }
                UNROLL for (int p = 0; p < ITEM_PIXELS; p++) {
                    UNROLL for (int f = 0; f < ITEM_FILTERS; f++)
                        sums[p][f] += pixels[p / 4].lane[p % 4] * filters[f / 4].lane[f % 4];
                }
            }
        }

        if (step < steps) {
            UNROLL for (int k = 0; k < PACK_LOADS; k++) {
                UNROLL for (int c = 0; c < PACK; c++) {
                    local number* row = (local number*)pixel_tile[filling][(gather_pack + k * GATHER_PACKS) * PACK + c];
                    UNROLL for (int p = 0; p < PIXEL_LOADS; p++)
                        row[gather_pixel + p * GATHER_PIXELS] = next_pixels[p][k].lane[c];
                }
            }
            UNROLL for (int f = 0; f < FILTER_LOADS; f++) {
                uint quad = item + f * GROUP_SIZE;
                if (FILTER_QUADS % GROUP_SIZE == 0 || quad < FILTER_QUADS) filter_tile[filling][quad] = next_filters[f];
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    DECLARE_EPILOGUE;
    int first_filter = group * g.group_filters, panel_filter = panel % panels_per_group * TILE_FILTERS;
    UNROLL for (int f = 0; f < ITEM_FILTERS; f += 4) {
        int filter = panel_filter + 4 * filter_item + f * FILTER_ITEMS;
        number initial[4];
        UNROLL for (int i = 0; i < 4; i++)
            initial[i] = initial_sum(first_filter + min(filter + i, g.group_filters - 1));
        UNROLL for (int p = 0; p < ITEM_PIXELS; p += 4) {
            uint pixel = first_pixel + 4 * pixel_item + p * PIXEL_ITEMS;
            UNROLL for (int line = 0; line < 4; line++) {
                Numbers quad;
                UNROLL for (int i = 0; i < 4; i++) {
                    quad.lane[i] =
                        CHANNELS_LAST ? sums[p + line][f + i] + initial[i] : sums[p + i][f + line] + initial[line];
                }
                store_quad(&epilogue, g, quad, pixel + (CHANNELS_LAST ? line : 0), filter + (CHANNELS_LAST ? 0 : line),
                           first_filter);
            }
        }
    }
}
