// Copies the input for implicit_gemm.h, into the layout that chunks.h describes.
//
// Defines:
//   ITEM_CHUNKS  the chunks that a work-item writes, if FOLD is 1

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
