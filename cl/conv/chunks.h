// The matrix plan moves values in chunks of 16 bytes, in their stored type. A pixel has `chunks` of them for each
// group.
//
// They come from the input itself, or from a copy that is ARRANGED as [image][group][chunk][y][x]. That copy may fold a
// row of the filter into the channels: its x is then the output's, and a pixel holds the FOLD columns under that
// output.
// Defines: ARRANGED, FOLD (1, or the filter's width), FOLDED_CHANNELS (those of a group, if FOLD > 1), TEAM_PIXELS,
// TEAM_FILTERS, WIDTH (the outputs that are stored at once), PLANE_RUN (1, or 4 pixels that are gathered at once
// from NCHW's planes; they are then the output's pixels too).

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

// Swaps the odd fields of a with the even fields of b.
INLINE void trade(uint* a, uint* b, int bits) {
    uint even = bits == 8 ? 0x00ff00ff : 0xffff, own = *a;
    *a = own & even | *b << bits & ~even, *b = own >> bits & even | *b & ~even;
}

// The chunks of PLANE_RUN neighbouring pixels, from channels that lie `step` apart.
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
        trade(&a, &b, 16), trade(&c, &d, 16);
#else
        a = *(global const uint*)first, b = *(global const uint*)(first + step);
        c = *(global const uint*)(first + 2 * step), d = *(global const uint*)(first + 3 * step);
        trade(&a, &b, 8), trade(&c, &d, 8), trade(&a, &c, 16), trade(&b, &d, 16);
#endif
        chunks[0].word[word] = a, chunks[1].word[word] = b, chunks[2].word[word] = c, chunks[3].word[word] = d;
    }
#endif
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
