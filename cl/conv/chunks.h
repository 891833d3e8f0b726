// The data layouts of implicit_gemm.h. It moves values in their stored type, in chunks of 16 bytes: 4 floats, 8 halves
// or 16 bytes, from consecutive channels. Each pixel has `chunks` chunks for each group. They come from one of:
//   NHWC input        [image][y][x][group][chunk]  if a group's channels fill whole chunks
//   NCHW input        [image][channel][y][x]       for some 1 x 1 filters; a chunk is gathered from several planes
//   an ARRANGED copy  [image][group][chunk][y][x]  otherwise; arrange.cl makes it
// For layers with few channels, the copy folds the filter's columns into the channels. Its x is then the output's, and
// a pixel holds [column][channel] of the input under that output, so the filter has one column left.
//
// Defines:
//   ARRANGED                   1 if the chunks come from the copy
//   FOLD                       the filter's width if its columns are folded, else 1
//   FOLDED_CHANNELS            the channels in a group, if FOLD > 1
//   PLANE_RUN                  adjacent pixels that are gathered together from NCHW: 1, or 4 without padding or stride
//   WARP_PIXELS, WARP_FILTERS  the block of outputs that a warp (32 work-items) computes
//   WIDTH                      adjacent outputs that a work-item stores together

#define PER_CHUNK (4 * PER_WORD)

typedef uint4 Chunk;
typedef union {
    Chunk all;
#ifdef OCLGRIND
    volatile  // or the union becomes an integer of 128 bits, which oclgrind cannot run
#endif
    uint word[4];
} Words;

#if INPUT_BYTES == 4
#define value_bits uint
#elif INPUT_BYTES == 2
#define value_bits ushort
#else
#define value_bits uchar
#endif
#define bits_at(pointer) (uint)(*(global const value_bits*)(pointer))

// Sets value i of a chunk that started as zeros.
INLINE void put_bits(Words* words, int i, uint bits) {
    words->word[i / PER_WORD] |= bits << i % PER_WORD * 8 * INPUT_BYTES;
}

// Gathers one chunk for each of PLANE_RUN adjacent pixels, from channels that lie `step` apart.
INLINE void gather_chunks(Words chunks[PLANE_RUN], global const INPUT* first, uint step) {
#if PLANE_RUN == 1
    chunks->all = 0;
    UNROLL for (int i = 0; i < PER_CHUNK; i++) put_bits(chunks, i, bits_at(first + i * step));
#else
    UNROLL for (int word = 0; word < 4; word++, first += PER_WORD * step) {
        uint a, b, c, d;
#if INPUT_BYTES == 4
        uint4 run = *(global const uint4*)first;
        a = run.x, b = run.y, c = run.z, d = run.w;
#elif INPUT_BYTES == 2
        uint2 run = *(global const uint2*)first, next = *(global const uint2*)(first + step);
        a = run.x, b = next.x, c = run.y, d = next.y;
        swap_fields(&a, &b, 16), swap_fields(&c, &d, 16);
#else
        a = *(global const uint*)first, b = *(global const uint*)(first + step);
        c = *(global const uint*)(first + 2 * step), d = *(global const uint*)(first + 3 * step);
        transpose_bytes(&a, &b, &c, &d);
#endif
        chunks[0].word[word] = a, chunks[1].word[word] = b, chunks[2].word[word] = c, chunks[3].word[word] = d;
    }
#endif
}

// Bit i is set if tap i, at start + i * dilation, lies outside [0, extent), for i below 16.
INLINE uint taps_outside(int start, int extent, int dilation) {
    uint before = (uint)(max(-start, 0) + dilation - 1) / dilation;
    uint end = (uint)(max(extent - start, 0) + dilation - 1) / dilation;
    return ((1u << min(before, 16u)) - 1 | ~0u << min(end, 16u)) & 0xffff;
}

// A warp is a grid of 8 x 4 work-items, as `mma` requires: lane = 4 * pixel_item + filter_item. Each work-item has
// ITEM_PIXELS x ITEM_FILTERS sums. The work-items take turns along each axis, in runs of WIDTH along the output's
// contiguous axis and of 1 along the other. In NHWC with WIDTH 2:
//   filter       0 1 2 3 4 5 6 7 8 9 ...      pixel       0 1 2 3 4 5 6 7 8 ...
//   filter_item  0 0 1 1 2 2 3 3 0 0 ...      pixel_item  0 1 2 3 4 5 6 7 0 ...
#define ITEM_PIXELS (WARP_PIXELS / 8)
#define ITEM_FILTERS (WARP_FILTERS / 4)
#define PIXEL_RUN (CHANNELS_LAST ? 1 : WIDTH)
#define FILTER_RUN (CHANNELS_LAST ? WIDTH : 1)

// The position in the warp's block of a work-item's pixel p, and of its filter f.
INLINE uint warp_pixel(uint pixel_item, uint p) { return (p / PIXEL_RUN * 8 + pixel_item) * PIXEL_RUN + p % PIXEL_RUN; }

INLINE uint warp_filter(uint filter_item, uint f) {
    return (f / FILTER_RUN * 4 + filter_item) * FILTER_RUN + f % FILTER_RUN;
}

// The row of the packed weights that holds a work-item's filter f. `mma` gives it two adjacent rows of every eight.
INLINE uint filter_row(uint filter_item, uint f) { return f / 2 * 8 + filter_item * 2 + f % 2; }
