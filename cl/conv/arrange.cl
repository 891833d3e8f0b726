// Copies the input and packs the filters for implicit_gemm.cl. chunks.h describes the input's layout.
//
// Defines:
//   ITEM_CHUNKS    the chunks that a work-item of `arrange_input` writes, if FOLD is 1
//   TILE_FILTERS   the filters in a panel, which one work-group multiplies
//   STEP_CHUNKS    the chunks of depth in one step of its main loop
//   IS_SWIZZLED    1 to store chunk c of a panel's row r at c ^ r % 8, as warpgroups.cl reads it
//   TF32_MATH      1 to round the weights to TF32
//   WEIGHT_SHIFT   what is subtracted from weights to make them signed: 128 for unsigned bytes, else 0
//   MERGED_GROUPS  how many of the layer's groups form one group of `Geometry`; the weights between them are 0

#if FOLD > 1
// One work-item writes all chunks of a pixel, so that each value's column is a compile-time constant.
kernel void arrange_input(global Chunk* restrict arranged, global const INPUT* restrict input, Formula formula,
                          Geometry g, int chunks) {
    uint plane = g.height * g.out_width, groups = g.filters / g.group_filters;
    uint pixel = (uint)get_global_id(0) % plane, image_group = (uint)get_global_id(0) / plane;
    if (image_group >= g.batch * groups) return;
    int left = pixel % g.out_width * g.stride_x - g.pad_left;
    input += input_image(g, image_group / groups) +
             input_offset(g, image_group % groups * FOLDED_CHANNELS, pixel / g.out_width, left);
    UNROLL for (int first = 0; first < FOLD * FOLDED_CHANNELS; first += PER_CHUNK) {
        Words words = {(Chunk)0};
        UNROLL for (int i = 0; i < PER_CHUNK; i++) {
            int column = (first + i) / FOLDED_CHANNELS, x = column * g.dilation_x;
            uint bits = padding_bits(formula);
            if (column < FOLD && (uint)(left + x) < g.width) {
                bits = bits_at(input + input_offset(g, (first + i) % FOLDED_CHANNELS, 0, x));
            }
            put_bits(&words, i, bits);
        }
        arranged[(image_group * chunks + first / PER_CHUNK) * plane + pixel] = words.all;
    }
}
#else
kernel void arrange_input(global Chunk* restrict arranged, global const INPUT* restrict input, Formula formula,
                          Geometry g, int chunks) {
    uint plane = g.height * g.width, groups = g.filters / g.group_filters, step = CHANNEL_STEP(plane);
    uint parts = (chunks + ITEM_CHUNKS - 1) / ITEM_CHUNKS, index = get_global_id(0);
    uint pixel = index % plane, first = index / plane % parts * ITEM_CHUNKS, image_group = index / plane / parts;
    if (image_group >= g.batch * groups) return;
    input += input_image(g, image_group / groups) +
             input_offset(g, image_group % groups * g.group_channels + first * PER_CHUNK, 0, pixel);
    arranged += (image_group * chunks + first) * plane + pixel;
    int channels = g.group_channels - first * PER_CHUNK;
    if (channels >= ITEM_CHUNKS * PER_CHUNK) {
        Words whole[ITEM_CHUNKS][PLANE_RUN];
        UNROLL for (int c = 0; c < ITEM_CHUNKS; c++) gather_chunks(whole[c], input + c * PER_CHUNK * step, step);
        UNROLL for (int c = 0; c < ITEM_CHUNKS; c++) arranged[c * plane] = whole[c]->all;
        return;
    }
    for (int channel = 0; channel < channels; channel += PER_CHUNK, arranged += plane) {
        Words words = {(Chunk)0};
        UNROLL for (int i = 0; i < PER_CHUNK; i++) {
            put_bits(&words, i, channel + i < channels ? bits_at(input + (channel + i) * step) : padding_bits(formula));
        }
        *arranged = words.all;
    }
}
#endif

// The bits of value i in chunk `chunk` of a filter's depth, or 0 where the filter has no weight.
INLINE uint weight_bits(global const WEIGHT* weights, int filter, Geometry g, int chunks, int chunk, int i) {
    int value = chunk % chunks * PER_CHUNK + i, channel = value % g.group_channels, column = value / g.group_channels;
    int tap = chunk / chunks * FOLD + column;
    int channels = g.group_channels / MERGED_GROUPS;
    channel -= filter % g.group_filters / (g.group_filters / MERGED_GROUPS) * channels;
    if (column >= FOLD || tap >= TAPS || (uint)channel >= channels) return 0;
    uint bits = bits_at(weights + filter * TAPS * channels + channel * CHANNEL_STEP(TAPS) + tap * PIXEL_STEP(channels));
    if (TF32_MATH && isfinite(as_float(bits))) bits = bits + 0x1000 & ~0x1fff;
    if (TF32_MATH && isnan(as_float(bits))) bits = 0x7fffffff;
    return bits ^ WEIGHT_SHIFT;
}

// One work-item for each word of packed[panel][step][filter_row][chunk]. For integers, one int for each filter follows:
// the input's offset times the sum of the filter's (weight + offset). store.h adds it to the filter's sums.
kernel void pack_chunks(global BIAS* restrict packed, uint count, global const WEIGHT* restrict weights,
                        global const PerFilter* restrict per_filter, Formula formula, Geometry g, int chunks,
                        int steps) {
    uint index = get_global_id(0), words = count - (IS_FLOAT ? 0 : g.filters);
    if (index >= count) return;
    uint word = 0;
    if (index < words) {
        uint panels_per_group = (g.group_filters + TILE_FILTERS - 1) / TILE_FILTERS, rest = index / 4 / STEP_CHUNKS;
        uint row = rest % TILE_FILTERS, step = rest / TILE_FILTERS % steps, panel = rest / TILE_FILTERS / steps;
        uint filter = panel % panels_per_group * TILE_FILTERS + row / WARP_FILTERS * WARP_FILTERS +
                      warp_filter(row % 8 / 2, row % WARP_FILTERS / 8 * 2 + row % 2);
        uint chunk = step * STEP_CHUNKS + (index / 4 % STEP_CHUNKS ^ (IS_SWIZZLED ? row % 8 : 0));
        for (int i = 0; i < PER_WORD && filter < g.group_filters; i++) {
            word |= weight_bits(weights, panel / panels_per_group * g.group_filters + filter, g, chunks, chunk,
                                index % 4 * PER_WORD + i)
                    << i * 8 * INPUT_BYTES;
        }
    } else {
        uint filter = index - words, depth = TAPS * (g.group_channels / MERGED_GROUPS);
        for (uint i = 0; i < depth; i++) word += (char)(bits_at(weights + filter * depth + i) ^ WEIGHT_SHIFT);
        word += (uint)(per_filter[filter].weight_offset + WEIGHT_SHIFT) * steps * (STEP_CHUNKS * PER_CHUNK);
        word *= formula.input_offset;
    }
    ((global uint*)packed)[index] = word;
}
