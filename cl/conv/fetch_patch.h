// Fills a patch of patch.h, with COPIERS work-items. Whole chunks of NHWC are copied asynchronously. Any other input is
// loaded into registers, many loads at a time, and put in order there. Rows outside the batch may hold anything,
// since only taps in the padding fall on them.
//
// Defines:
//   THIN_CHANNELS    the channels of a layer with IS_THIN, which has one group
//   HAS_SHORT_SLICE  1 if the channels do not fill the last slice, whose rest must then be zeros

#define COPIERS 96
#define COPIES_ASYNCHRONOUSLY (CHANNELS_LAST && !IS_THIN)
#define COPY_ROWS (COPIERS / SLICE_CHUNKS)
#define COPIES (SHARES_PATCH ? 1 : (TILE_PIXELS + COPY_ROWS - 1) / COPY_ROWS)

// What a tile's patches are copied from. `corners` has the shared patch's first pixel, or else that of each own row.
typedef struct {
    global const INPUT* input;
    uint item, group, rows, pixels, padding;
    Divisor plane;
    int corners[COPIES];
} Source;

INLINE void open_source(Source* own, global const INPUT* input, Geometry g, Formula formula, const Divisors* by,
                        uint item, uint first_pixel, uint group) {
    own->input = input, own->item = item, own->group = group, own->padding = padding_word(formula);
    own->plane = by->plane, own->pixels = g.batch * by->plane.value, own->rows = TILE_PIXELS;
#if SHARES_PATCH
    own->corners[0] = first_in_patch(g, by, first_pixel);
    int last = window_of(g, by, first_pixel + TILE_PIXELS - 1).corner + tap_at(g, TAPS - 1).offset;
    if (!IS_POINTWISE) own->rows = last + 1 - own->corners[0];
#else
    UNROLL for (int i = 0; i < COPIES; i++) {
        own->corners[i] = window_of(g, by, first_pixel + item / SLICE_CHUNKS + i * COPY_ROWS).corner;
    }
#endif
}

#if COPIES_ASYNCHRONOUSLY
INLINE void fetch_patch(const Source* own, local Chunk* memory, Geometry g, Patch patch, uint slice) {
    uint chunks = g.group_channels / PER_CHUNK, chunk = slice * SLICE_CHUNKS + own->item % SLICE_CHUNKS;
    global const Chunk* input = (global const Chunk*)own->input + own->group * chunks + chunk;
    uint pitch = (uint)g.channels / PER_CHUNK, first_row = own->item / SLICE_CHUNKS;
    uint offset = SHARES_PATCH ? 0 : tap_at(g, patch.tap).offset;
#if SHARES_PATCH && !IS_POINTWISE
#pragma unroll 4
    for (uint i = 0; i < (own->rows + COPY_ROWS - 1) / COPY_ROWS; i++) {
#else
    UNROLL for (uint i = 0; i * COPY_ROWS < TILE_PIXELS; i++) {
#endif
        uint row = first_row + i * COPY_ROWS, pixel = SHARES_PATCH ? own->corners[0] + row : own->corners[i] + offset;
        if (row < own->rows && pixel < own->pixels) {
            local Chunk* target = memory + swizzled(patch.start + own->item + i * COPIERS);
            start_copy_or_zeros(target, input + (size_t)pixel * pitch, chunk < chunks);
        }
    }
}
#elif IS_THIN
// A work-item takes runs of PLANE_RUN pixels, which are THIN_CHANNELS vectors of PLANE_RUN values in either layout.
#define RUN_WORDS (PLANE_RUN == 1 ? 1 : INPUT_BYTES)
#define RUNS_IN_FLIGHT (THIN_CHANNELS * RUN_WORDS > 8 ? 4 : 8)

typedef struct {
    uint word[RUN_WORDS];
} RunBits;

INLINE RunBits load_run(global const INPUT* first) {
#if PLANE_RUN == 1
    RunBits run = {{bits_at(first)}};
#elif INPUT_BYTES == 1
    RunBits run = {{*(global const uint*)first}};
#elif INPUT_BYTES == 2
    uint2 words = *(global const uint2*)first;
    RunBits run = {{words.x, words.y}};
#else
    uint4 words = *(global const uint4*)first;
    RunBits run = {{words.x, words.y, words.z, words.w}};
#endif
    return run;
}

INLINE uint bits_in(RunBits run, int i) {
    return run.word[i / PER_WORD] >> i % PER_WORD * 8 * INPUT_BYTES & ~0u >> 32 - 8 * INPUT_BYTES;
}

INLINE void fetch_patch(const Source* own, local Chunk* memory, Geometry g, Patch patch, uint slice) {
    for (uint first = own->item * PLANE_RUN; first < own->rows; first += RUNS_IN_FLIGHT * COPIERS * PLANE_RUN) {
        RunBits loaded[RUNS_IN_FLIGHT][THIN_CHANNELS];
        bool exists[RUNS_IN_FLIGHT];
        UNROLL for (int i = 0; i < RUNS_IN_FLIGHT; i++) {
            uint row = first + i * COPIERS * PLANE_RUN, padded = own->corners[0] + row, line = padded / PADDED_WIDTH;
            uint n = line / PADDED_HEIGHT, y = line % PADDED_HEIGHT - g.pad_top;
            uint x = padded % PADDED_WIDTH - PADDED_LEFT;
            exists[i] = row < own->rows & n < g.batch & y < g.height & x < g.width;
            // The padding loads the batch's first pixels, so that no load waits for a branch.
            uint offset = n * (THIN_CHANNELS * own->plane.value) + (y * g.width + x) * PIXEL_STEP(THIN_CHANNELS);
            global const INPUT* run = own->input + (exists[i] ? offset : 0);
            UNROLL for (int c = 0; c < THIN_CHANNELS; c++) {
                loaded[i][c] = load_run(run + c * (CHANNELS_LAST ? PLANE_RUN : own->plane.value));
            }
        }
        UNROLL for (int i = 0; i < RUNS_IN_FLIGHT; i++) {
            uint row = first + i * COPIERS * PLANE_RUN, words[PLANE_RUN * SLICE_WORDS] = {0};
            UNROLL for (int value = 0; value < THIN_CHANNELS * PLANE_RUN; value++) {
                uint pixel = CHANNELS_LAST ? value / THIN_CHANNELS : value % PLANE_RUN;
                uint channel = CHANNELS_LAST ? value % THIN_CHANNELS : value / PLANE_RUN;
                uint bits = bits_in(loaded[i][value / PLANE_RUN], value % PLANE_RUN);
                words[pixel * SLICE_WORDS + channel / PER_WORD] |= bits << channel % PER_WORD * 8 * INPUT_BYTES;
            }
            UNROLL for (int w = 0; w < PLANE_RUN * SLICE_WORDS; w++) words[w] = exists[i] ? words[w] : own->padding;
            // The patch's last run is spare. Under a branch, the compiler would delay each load until its store.
            local uint* target = (local uint*)(memory + patch.start) + min(row, PATCH_ROWS - 4u) * SLICE_WORDS;
            UNROLL for (int w = 0; w < PLANE_RUN * SLICE_WORDS; w += PLANE_RUN) {
#if PLANE_RUN == 1
                target[w] = words[w];
#else
                *(local Chunk*)(target + w) = (Chunk)(words[w], words[w + 1], words[w + 2], words[w + 3]);
#endif
            }
        }
    }
}
#else
// A work-item takes runs of PLANE_RUN pixels. Two neighbours share a run and take every other chunk, which keeps their
// stores in different banks.
#define OWN_CHUNKS ((SLICE_CHUNKS + 1) / 2)
#define ROUND_ROWS (COPIERS / 2 * PLANE_RUN)
#define RUN_REGISTERS (OWN_CHUNKS * (PLANE_RUN == 1 ? PER_CHUNK : 16))
#define RUNS_IN_FLIGHT (64 / RUN_REGISTERS)

INLINE void fetch_patch(const Source* own, local Chunk* memory, Geometry g, Patch patch, uint slice) {
    uint plane = own->plane.value, chunks = g.group_channels / PER_CHUNK, parity = own->item % 2;
    for (uint first = own->item / 2 * PLANE_RUN; first < own->rows; first += RUNS_IN_FLIGHT * ROUND_ROWS) {
        Words gathered[RUNS_IN_FLIGHT][OWN_CHUNKS][PLANE_RUN];
        UNROLL for (int i = 0; i < RUNS_IN_FLIGHT; i++) {
            // Rows and chunks that do not exist load others, so that no load waits for a branch.
            uint row = first + i * ROUND_ROWS, pixel = own->corners[0] + row;
            if (row >= own->rows || pixel >= own->pixels) pixel = 0;
            global const INPUT* run = own->input + input_image(g, divide(&pixel, own->plane));
            UNROLL for (int c = 0; c < OWN_CHUNKS; c++) {
                uint chunk = own->group * chunks + min(slice * SLICE_CHUNKS + 2 * c + parity, chunks - 1);
                gather_chunks(gathered[i][c], run + (chunk * PER_CHUNK * plane + pixel), plane);
            }
        }
        UNROLL for (int i = 0; i < RUNS_IN_FLIGHT; i++) {
            UNROLL for (int c = 0; c < OWN_CHUNKS; c++) {
                uint row = first + i * ROUND_ROWS, chunk = 2 * c + parity;
                if (row >= own->rows || chunk >= SLICE_CHUNKS) continue;
                UNROLL for (int j = 0; j < PLANE_RUN; j++) {
                    Chunk value = gathered[i][c][j].all;
                    if (HAS_SHORT_SLICE && slice * SLICE_CHUNKS + chunk >= chunks) value = 0;
                    memory[swizzled(patch.start + (row + j) * SLICE_CHUNKS + chunk)] = value;
                }
            }
        }
    }
}
#endif
