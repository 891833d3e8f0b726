// The input of warpgroups.cl in local memory, and where each output finds its taps there.
//
// A patch has a row for each of some pixels of the input, with a slice of their channels. With SHARES_PATCH the pixels
// are one run, counted through the batch, and each tap reads them at an offset. That saves most of the input's traffic.
// Otherwise each tap has a patch of its own, with a row for each output. The depth runs over [slice][tap][channel].
//
// A thin layer has less than a chunk in a pixel, as a network's first layer has. Its patch includes the padding, so
// that a filter's row lies on consecutive words. Neighbouring rows and images share the padding between them.
//
//   memory:  | STAGES steps of filters | PATCHES patches | 8 chunks of padding | the rings' barriers |
//
// Defines:
//   SHARES_PATCH  see above
//   IS_POINTWISE  1 if each output has one tap, which is the input's pixel of the same number
//   IS_THIN       see above. Its padded images have PADDED_HEIGHT x PADDED_WIDTH pixels, with PADDED_LEFT before a row.
//   SLICE_WORDS   the 32-bit words in a row; a multiple of 4 unless IS_THIN
//   PATCH_ROWS    the most rows in a patch, a multiple of 32
//   PATCHES       the patches that local memory holds
//   STRIDE_X      the layer's stride along the rows
//   DILATION_Y, DILATION_X  its dilations

#define SLICE_CHUNKS (SLICE_WORDS / 4)
#define PATCH_TAPS (SHARES_PATCH ? TAPS : 1)
// The chunks of depth that one patch serves. Its last step may be short.
#define ROW_CHUNKS ((FILTER_SIZE_X * SLICE_WORDS + 3) / 4)
#define PATCH_DEPTH (SHARES_PATCH ? FILTER_SIZE_Y * ROW_CHUNKS : SLICE_CHUNKS)
#define PATCH_STEPS ((PATCH_DEPTH + STEP_CHUNKS - 1) / STEP_CHUNKS)

#define FILTER_CHUNKS (TILE_FILTERS * STEP_CHUNKS)
#define PATCH_START(slot) (STAGES * FILTER_CHUNKS + (slot) * (PATCH_ROWS * SLICE_WORDS / 4))
#define PADDING_START PATCH_START(PATCHES)
#define BARRIERS_START (PADDING_START + 8)
#define MEMORY_CHUNKS (BARRIERS_START + STAGES + PATCHES)

// The pixels from one row of the input to the next, and the rows from one image to the next, as a patch counts them.
#if IS_THIN
#define ROW_PITCH PADDED_WIDTH
#define IMAGE_PITCH PADDED_HEIGHT
#else
#define ROW_PITCH g.width
#define IMAGE_PITCH g.height
#endif

// `ldmatrix` reads eight rows at once, this many chunks apart. The swizzle moves them into different banks.
#define ROW_DISTANCE (SLICE_CHUNKS * PIXEL_RUN * (SHARES_PATCH ? STRIDE_X : 1))
#define BANK_PERIOD (IS_THIN ? 1 : ROW_DISTANCE & -ROW_DISTANCE)
INLINE uint swizzled(uint index) {
    return index ^ index / (BANK_PERIOD > 8 ? BANK_PERIOD : 8) % (BANK_PERIOD < 8 ? BANK_PERIOD : 8);
}

// The input under an output. `corner` is the pixel or the row under its first tap. In `outside`, bits 0 to 15 mark the
// filter's rows that lie in the padding and 16 to 30 its columns, and bit 31 is always set.
typedef struct {
    int corner;
    uint outside;
} Window;

// Outputs past the batch's end repeat the last one, and are not stored.
INLINE Window window_of(Geometry g, const Divisors* by, uint pixel) {
    pixel = min(pixel, g.batch * by->out_plane.value - 1);
    Window window = {pixel, 1u << 31};
    if (IS_POINTWISE) return window;
    int n = divide(&pixel, by->out_plane), y = divide(&pixel, by->out_width);
    int top = y * g.stride_y - g.pad_top, left = pixel * STRIDE_X - g.pad_left;
    window.corner = (n * IMAGE_PITCH + top) * ROW_PITCH + left;
#if IS_THIN
    window.corner += g.pad_top * ROW_PITCH + PADDED_LEFT;
#else
    window.outside |= taps_outside(top, g.height, DILATION_Y) | taps_outside(left, g.width, DILATION_X) << 16;
#endif
    return window;
}

// The first pixel of the shared patch under the tile that begins with this output. It may lie before the batch.
INLINE int first_in_patch(Geometry g, const Divisors* by, uint first_pixel) {
    return window_of(g, by, first_pixel).corner & -PLANE_RUN;
}

// A tap's distance from the corner in pixels, and its bits in `outside`. Those past the last are padding.
typedef struct {
    uint offset, bits;
} Tap;

INLINE Tap tap_at(Geometry g, uint index) {
    uint row = index / FILTER_SIZE_X, column = index % FILTER_SIZE_X;
    Tap tap = {row * DILATION_Y * ROW_PITCH + column * DILATION_X, IS_POINTWISE ? 0 : 1u << row | 1u << 16 << column};
    if (index >= TAPS) tap.offset = 0, tap.bits = 1u << 31;
    return tap;
}

// A patch that is being read: its first chunk, and its tap if it is not shared.
typedef struct {
    uint start, tap;
} Patch;

#if IS_THIN
// Word `word` of a chunk of the depth. A row's last chunk may reach past the filter, where a NaN must not get in.
INLINE uint word_at(local const Chunk* memory, Patch patch, Window window, uint chunk, uint word) {
    if (chunk >= PATCH_DEPTH) return 0;
    uint along = chunk % ROW_CHUNKS * 4, offset = chunk / ROW_CHUNKS * (DILATION_Y * ROW_PITCH * SLICE_WORDS) + along;
    uint bits = ((local const uint*)(memory + patch.start) + (window.corner * SLICE_WORDS + word))[offset];
    uint left = FILTER_SIZE_X * SLICE_WORDS - along;
    return IS_FLOAT && left < 4 && word >= left ? 0 : bits;
}
#else
// The tap of a chunk in a patch's depth, with its distance from the corner in chunks.
INLINE Tap tap_of_chunk(Geometry g, Patch patch, uint chunk) {
    Tap tap = tap_at(g, SHARES_PATCH ? chunk / SLICE_CHUNKS : chunk < SLICE_CHUNKS ? patch.tap : TAPS);
    tap.offset = (SHARES_PATCH ? tap.offset * SLICE_CHUNKS : 0) + chunk % SLICE_CHUNKS;
    return tap;
}

// The index in `memory` of chunk `even + is_odd` in a patch's depth. `even` is a constant, and `is_odd` is not.
INLINE uint chunk_at(Geometry g, Patch patch, Window window, uint even, bool is_odd) {
    // In a row of 2, 4 or 8 chunks the swizzle is the same throughout, so a tap needs it only once.
    uint along = SLICE_CHUNKS & (SLICE_CHUNKS - 1) ? 0 : even % SLICE_CHUNKS;
    Tap tap = tap_of_chunk(g, patch, even - along), next = tap_of_chunk(g, patch, even - along + 1);
    if (is_odd) tap = next;
    uint index = swizzled(patch.start + window.corner * SLICE_CHUNKS + tap.offset);
    return (window.outside & tap.bits ? PADDING_START + index % 8 : index) ^ along;
}
#endif
