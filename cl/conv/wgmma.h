// The products of warpgroups.cl, with Hopper's `wgmma` or in portable OpenCL C. A warpgroup of four warps multiplies
// its 64 pixels by all TILE_FILTERS filters. The pixels come from registers, so that each may lie anywhere in local
// memory. The filters are read in place: rows of 8 chunks, with chunk c of row r at c ^ r % 8, from a multiple of 1024
// bytes.
//
// `wgmma` is asynchronous. Until `finish_products`, nothing may touch the sums, the fragments or the filters.
// Its instructions are comments here, which src/driver/program/hopper.rs turns into code.

// A warp's sums are in slabs of WARP_FILTERS filters, each of which store.h takes as a block.
#define SLABS (TILE_FILTERS / WARP_FILTERS)
typedef Sum Sums[SLABS][ITEM_PIXELS][COLUMNS];

// The chunks of depth in one `Fragments`: half of a step.
#define HALF_STEP 4

#if INSTRUCTION == WGMMA
// A work-item gives `ldmatrix` the address of one pixel, and of one of two chunks. It loads single words itself.
#define OWN_PIXELS (IS_THIN ? ITEM_PIXELS : 1)
#define own_pixel(lane, i) (IS_THIN ? warp_pixel((lane) / 4, i) : warp_pixel((lane) % 8, (lane) / 8 % 2))

typedef struct {
    uint words[HALF_STEP / 2][4];
} Fragments;

// Here and in `start_products`, `first` is the half step's first chunk in the patch's depth.
INLINE void load_fragments(Fragments* pixels, local const Chunk* memory, Geometry g, Patch patch, const Window* windows,
                           uint first) {
    uint lane = (uint)get_local_id(0) % 32;
    UNROLL for (int k = 0; k < HALF_STEP / 2 && first + 2 * k < PATCH_DEPTH; k++) {
#if IS_THIN
        UNROLL for (int i = 0; i < 4; i++) {
            pixels->words[k][i] = word_at(memory, patch, windows[i % 2], first + 2 * k + i / 2, lane % 4);
        }
#else
        uint index = chunk_at(g, patch, *windows, first + 2 * k, lane >= 16);
        load_four_matrices(pixels->words[k], (uint)(size_t)memory + 16 * index);
#endif
    }
}

#if ARITHMETIC == SINGLE
#define TYPES "k8.f32.tf32.tf32"
#define SCALES ", 1, 1, 1;"
#elif ARITHMETIC == HALF
#define TYPES "k16.f32.f16.f16"
#define SCALES ", 1, 1, 1, 0;"
#else
#define TYPES "k32.s32." INPUT_SIGN "8.s8"
#define SCALES ", 1;"
#endif
#if IS_FLOAT
#define SUM "+f"
#else
#define SUM "+r"
#endif

// The sums in the instruction's order: for each 8 filters, two of the upper pixel and two of the lower.
#define FOUR(s, f) SUM(sums[s][0][f]), SUM(sums[s][0][f + 1]), SUM(sums[s][1][f]), SUM(sums[s][1][f + 1])
#define SLAB(s) FOUR(s, 0), FOUR(s, 2), FOUR(s, 4), FOUR(s, 6), FOUR(s, 8), FOUR(s, 10), FOUR(s, 12), FOUR(s, 14)
#define TEN(t) "%" #t "0, %" #t "1, %" #t "2, %" #t "3, %" #t "4, %" #t "5, %" #t "6, %" #t "7, %" #t "8, %" #t "9, "
#if TILE_FILTERS == 64
#define SHAPE "m64n64"
#define ALL_SUMS SLAB(0)
#define OPERANDS "{" TEN() TEN(1) TEN(2) "%30, %31}, {%32, %33, %34, %35}, %36"
#elif TILE_FILTERS == 128
#define SHAPE "m64n128"
#define ALL_SUMS SLAB(0), SLAB(1)
#define OPERANDS "{" TEN() TEN(1) TEN(2) TEN(3) TEN(4) TEN(5) "%60, %61, %62, %63}, {%64, %65, %66, %67}, %68"
#else
#define SHAPE "m64n256"
#define ALL_SUMS SLAB(0), SLAB(1), SLAB(2), SLAB(3)
#define OPERANDS                                                                                   \
    "{" TEN() TEN(1) TEN(2) TEN(3) TEN(4) TEN(5) TEN(6) TEN(7) TEN(8) TEN(9) TEN(10) TEN(11)       \
    "%120, %121, %122, %123, %124, %125, %126, %127}, {%128, %129, %130, %131}, %132"
#endif

// Keeps the compiler from moving its own reads and writes of the sums past the instructions beside this.
INLINE void hold_sums(Sums sums) { asm volatile("" : ALL_SUMS::"memory"); }

INLINE void start_products(Sums sums, Fragments* pixels, local const Chunk* memory, uint slot, uint first) {
    UNROLL for (int i = 0; i < 2 * HALF_STEP && first + i / 4 * 2 < PATCH_DEPTH; i++) {
        uint* word = &pixels->words[i / 4][i % 4];
#if ARITHMETIC == SINGLE
        *word = to_tf32(*word);
#endif
        asm volatile("" : "+r"(*word));
    }
    asm volatile("//@wgmma.fence.sync.aligned;" ::: "memory");
    UNROLL for (int k = 0; k < HALF_STEP / 2 && first + 2 * k < PATCH_DEPTH; k++) {
        // The matrix descriptor: the address in chunks, 64 chunks from one 8 rows to the next, and the swizzle.
        uint start = (uint)(size_t)memory / 16 % (1 << 14) + (1 << 16);
        ulong descriptor = upsample(1u << 30 | 64, start + slot * FILTER_CHUNKS + (first % STEP_CHUNKS + 2 * k));
        const uint* a = pixels->words[k];
        asm volatile("//@wgmma.mma_async.sync.aligned." SHAPE TYPES " " OPERANDS SCALES
                     : ALL_SUMS
                     : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(descriptor));
    }
    asm volatile("//@wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Waits for all but the last `pending` calls of `start_products`. It must be a constant.
#define finish_products(pending) asm volatile("//@wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory")
#else
#define OWN_PIXELS ITEM_PIXELS
#define own_pixel(lane, i) warp_pixel((lane) / 4, i)

typedef struct {
    Words chunks[ITEM_PIXELS][HALF_STEP];
} Fragments;

INLINE void load_fragments(Fragments* pixels, local const Chunk* memory, Geometry g, Patch patch, const Window* windows,
                           uint first) {
    for (int p = 0; p < ITEM_PIXELS; p++) {
        for (uint c = 0; c < HALF_STEP && first + c / 2 * 2 < PATCH_DEPTH; c++) {
#if IS_THIN
            for (int i = 0; i < 4; i++) pixels->chunks[p][c].word[i] = word_at(memory, patch, windows[p], first + c, i);
#else
            pixels->chunks[p][c].all = memory[chunk_at(g, patch, windows[p], first + c / 2 * 2, c % 2)];
#endif
        }
    }
}

INLINE void start_products(Sums sums, Fragments* pixels, local const Chunk* memory, uint slot, uint first) {
#pragma unroll 1
    for (uint f = 0; f < SLABS * ITEM_FILTERS; f++) {
        uint row = filter_row((uint)get_local_id(0) % 4, f);
#pragma unroll 1
        for (uint c = 0; c < HALF_STEP && first + c / 2 * 2 < PATCH_DEPTH; c++) {
            Words filter = {memory[slot * FILTER_CHUNKS + row * STEP_CHUNKS + (first % STEP_CHUNKS + c ^ row % 8)]};
            for (int p = 0; p < ITEM_PIXELS; p++) {
                Sum* sum = &sums[f / ITEM_FILTERS][p][f % ITEM_FILTERS];
                for (int i = 0; i < 4; i++) *sum = add_products(*sum, pixels->chunks[p][c].word[i], filter.word[i]);
            }
        }
    }
}

#define hold_sums(sums)
#define finish_products(pending)
#endif
