// The matrix plan moves values in chunks of 16 bytes, in their stored type. A pixel has `chunks` of them for each
// group.
//
// They come from the input itself, or from a copy that is ARRANGED as [image][group][chunk][y][x]. That copy may fold a
// row of the filter into the channels: its x is then the output's, and a pixel holds the FOLD columns under that
// output.
// Defines: ARRANGED, FOLD (1, or the filter's width), FOLDED_CHANNELS (those of a group, if FOLD > 1), TEAM_PIXELS,
// TEAM_FILTERS, WIDTH (the outputs that are stored at once).

#define PER_WORD (4 / INPUT_BYTES)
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
#define bits_at(pointer) (*(global const uint*)(pointer))
#elif INPUT_BYTES == 2
#define bits_at(pointer) (uint)(*(global const ushort*)(pointer))
#else
#define bits_at(pointer) (uint)(*(global const uchar*)(pointer))
#endif

// Value i of a chunk that began as zeros.
INLINE void put_bits(Words* words, int i, uint bits) {
    words->word[i / PER_WORD] |= bits << i % PER_WORD * 8 * INPUT_BYTES;
}

// From channels that lie `step` apart.
INLINE Chunk gather_chunk(global const INPUT* first, uint step) {
    Words words = {(Chunk)0};
    UNROLL for (int i = 0; i < PER_CHUNK; i++) put_bits(&words, i, bits_at(first + i * step));
    return words.all;
}

// Whatever is not input holds the zero point, and so adds nothing.
INLINE uint padding_bits(Formula formula) { return IS_FLOAT ? 0 : -formula.input_offset & 0xff; }

// A team of 32 work-items, 8 along the pixels by 4 along the filters, owns the sums of TEAM_PIXELS x TEAM_FILTERS.
// Along the output's contiguous axis each takes runs of WIDTH.
#define ITEM_PIXELS (TEAM_PIXELS / 8)
#define ITEM_FILTERS (TEAM_FILTERS / 4)
#define PIXEL_RUN (CHANNELS_LAST ? 1 : WIDTH)
#define FILTER_RUN (CHANNELS_LAST ? WIDTH : 1)

// Where in the team's block a work-item's pixel p and filter f lie.
INLINE uint team_pixel(uint pixel_item, uint p) { return (p / PIXEL_RUN * 8 + pixel_item) * PIXEL_RUN + p % PIXEL_RUN; }

INLINE uint team_filter(uint filter_item, uint f) {
    return (f / FILTER_RUN * 4 + filter_item) * FILTER_RUN + f % FILTER_RUN;
}

// The instruction gives each work-item two neighbouring rows of eight, so the filters are packed in that order.
INLINE uint filter_row(uint filter_item, uint f) { return f / 2 * 8 + filter_item * 2 + f % 2; }
