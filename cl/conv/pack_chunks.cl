// Packs the filters for implicit_gemm.h and warpgroups.cl.
//
// Defines:
//   TILE_FILTERS   the filters in a panel, which one work-group multiplies
//   STEP_CHUNKS    the chunks of depth in one step of its main loop
//   SLICE_WORDS    0, or for warpgroups.cl the words of a pixel in a patch, which serves PATCH_TAPS taps. That kernel
//                  reads chunk c of a panel's row r at c ^ r % 8.
//   TF32_MATH      1 to round the weights to TF32
//   WEIGHT_SHIFT   what is subtracted from weights to make them signed: 128 for unsigned bytes, else 0
//   MERGED_GROUPS  how many of the layer's groups form one group of `Geometry`; the weights between them are 0

// The bits of value i in chunk `chunk` of a filter's depth, or 0 where the filter has no weight.
INLINE uint weight_bits(global const WEIGHT* weights, int filter, Geometry g, int chunks, int chunk, int i) {
#if SLICE_WORDS
    // `chunks` is the depth of a patch, in whole steps.
    int patch = chunk / chunks, value = chunk % chunks * PER_CHUNK + i, slice = SLICE_WORDS * PER_WORD;
    // Each of a patch's rows of taps begins a chunk.
    int columns = PATCH_TAPS > 1 ? FILTER_SIZE_X : 1, pitch = (columns * SLICE_WORDS + 3) / 4 * PER_CHUNK;
    int row = value / pitch, column = value % pitch / slice;
    if (column >= columns || row * columns >= PATCH_TAPS) return 0;
    int tap = patch % (TAPS / PATCH_TAPS) + row * columns + column;
    int channel = patch / (TAPS / PATCH_TAPS) * slice + value % pitch % slice;
#else
    int value = chunk % chunks * PER_CHUNK + i, channel = value % g.group_channels, column = value / g.group_channels;
    int tap = chunk / chunks * FOLD + column;
    if (column >= FOLD || tap >= TAPS) return 0;
#endif
    int channels = g.group_channels / MERGED_GROUPS;
    channel -= filter % g.group_filters / (g.group_filters / MERGED_GROUPS) * channels;
    if ((uint)channel >= channels) return 0;
    uint bits = bits_at(weights + filter * TAPS * channels + channel * CHANNEL_STEP(TAPS) + tap * PIXEL_STEP(channels));
    if (TF32_MATH && isfinite(as_float(bits))) bits = bits + 0x1000 & ~0x1fff;
    if (TF32_MATH && isnan(as_float(bits))) bits = 0x7fffffff;
    return bits ^ WEIGHT_SHIFT;
}

// One work-item for each word of packed[panel][step][filter_row][chunk]. For integers, one int for each filter follows:
// the input's offset times the sum of the filter's (weight + offset). store.h adds it to the filter's sums.
kernel void pack_chunks(global BIAS* restrict packed, uint count, global const WEIGHT* restrict weights,
                        global const int* restrict per_filter, Formula formula, Geometry g, int chunks,
                        int steps) {
    uint index = get_global_id(0), words = count - (IS_FLOAT ? 0 : g.filters);
    if (index >= count) return;
    uint word = 0;
    if (index < words) {
        uint panels_per_group = (g.group_filters + TILE_FILTERS - 1) / TILE_FILTERS, rest = index / 4 / STEP_CHUNKS;
        uint row = rest % TILE_FILTERS, step = rest / TILE_FILTERS % steps, panel = rest / TILE_FILTERS / steps;
        uint filter = panel % panels_per_group * TILE_FILTERS + row / WARP_FILTERS * WARP_FILTERS +
                      warp_filter(row % 8 / 2, row % WARP_FILTERS / 8 * 2 + row % 2);
        uint chunk = step * STEP_CHUNKS + (index / 4 % STEP_CHUNKS ^ (SLICE_WORDS ? row % 8 : 0));
        for (int i = 0; i < PER_WORD && filter < g.group_filters; i++) {
            word |= weight_bits(weights, panel / panels_per_group * g.group_filters + filter, g, chunks, chunk,
                                index % 4 * PER_WORD + i)
                    << i * 8 * INPUT_BYTES;
        }
    } else {
        uint filter = index - words, depth = TAPS * (g.group_channels / MERGED_GROUPS);
        for (uint i = 0; i < depth; i++) word += (char)(bits_at(weights + filter * depth + i) ^ WEIGHT_SHIFT);
        word += (uint)(weight_offset_of(per_filter, g, filter) + WEIGHT_SHIFT) * steps * (STEP_CHUNKS * PER_CHUNK);
        word *= formula.input_offset;
    }
    ((global uint*)packed)[index] = word;
}
