// Packs integer filters for the dot products of dot.h, one work-item for each word:
//
//   packed[group][panel][1 + words][filter in the panel]
//
// A panel's first row holds what each filter's sum starts at. Part i of word d is the weight at depth d PER_WORD + i,
// where depth = tap * tap_pitch + channel. Parts past the last channel, tap or filter are 0.

kernel void pack_words(global int* restrict packed, uint count, global const WEIGHT* restrict weights,
                       global const int* restrict per_filter, Formula formula, Geometry g, int panel, int words,
                       int taps, int tap_pitch) {
    uint index = get_global_id(0), panels = (g.group_filters + panel - 1) / panel;
    if (index >= count) return;
    uint row = index / panel % (1 + words), panel_number = index / panel / (1 + words);
    uint filter = panel_number % panels * panel + index % panel, word = 0, depth = taps * g.group_channels;
    if (filter < g.group_filters) {
        filter += panel_number / panels * g.group_filters;
        weights += (size_t)filter * depth;
        int offset = weight_offset_of(per_filter, g, filter);
        if (row == 0) {
            for (uint i = 0; PER_WORD == 4 && i < depth; i++) word += weights[i] + offset;
            word *= -padding_part(formula);
        }
        for (uint i = 0; row > 0 && i < PER_WORD; i++) {
            uint tap = ((row - 1) * PER_WORD + i) / tap_pitch, channel = ((row - 1) * PER_WORD + i) % tap_pitch;
            if (tap >= taps || channel >= g.group_channels) continue;
            int weight = weights[channel * CHANNEL_STEP(taps) + tap * PIXEL_STEP(g.group_channels)] + offset;
            word |= (weight & ((1 << PART_BITS) - 1)) << i * PART_BITS;
        }
    }
    packed[index] = as_int(word);
}
