// What pixels.cl prefetches while it multiplies. In NCHW a tile touches a few cache lines of every plane, and a CPU
// cannot follow so many streams by itself.

// The same `bytes` of `count` planes.
typedef struct {
    global const char* first;
    size_t step;
    int count, bytes;
} Planes;

// A burst of prefetches would stall the sums, so a few come after every `interval` steps of depth.
typedef struct {
    Planes input, output;
    int interval;
} Ahead;

INLINE int interval_for(long steps, int planes) { return clamp(steps * PER_WORD / planes, 1L, (long)BLOCK_DEPTH); }

INLINE void prefetch_some(Planes* planes) {
    for (int i = 0; i < PER_WORD && planes->count > 0; i++, planes->count--, planes->first += planes->step) {
        // A first line that is only partly these bytes came with the tile before.
#pragma unroll 1
        for (int offset = 0; offset < planes->bytes; offset += CACHE_LINE) {
            PREFETCH(planes->first + offset + CACHE_LINE - 1);
        }
    }
}

// Roughly the input that `count` pixels from `first` on read, and those before them do not. `rows` is the filter's.
INLINE Planes next_input(global const INPUT* input, Geometry g, uint first, int count, int group, int rows) {
    uint plane = g.out_height * g.out_width, last = min(first + count, g.batch * plane) - 1;
    int bottom = last % plane / g.out_width * g.stride_y - g.pad_top + (rows - 1) * g.dilation_y;
    int length = count * min(STRIDE_X, 2) * min(g.stride_y, 2);
    long left = (last % g.out_width + 1L) * STRIDE_X - length;
    bottom = clamp(bottom, 0, g.height - 1);
    input += input_image(g, last / plane) + input_offset(g, group * g.group_channels, bottom, 0);
    return (Planes){(global const char*)(input + left), (size_t)g.height * g.width * INPUT_BYTES, g.group_channels,
                    length * INPUT_BYTES};
}

// The outputs of `count` pixels from `first` on.
INLINE Planes own_output(global OUTPUT* output, Geometry g, uint first, int count, int first_filter, int filters) {
    uint plane = g.out_height * g.out_width;
    output += output_image(g, first / plane) + output_offset(g, first_filter, first % plane);
    return (Planes){(global const char*)output, (size_t)plane * OUTPUT_BYTES, filters, count * OUTPUT_BYTES};
}
