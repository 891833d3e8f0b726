// An elementwise loop over arrays of `length` reals, in SIMD vectors of WIDTH lanes. It needs vector.h and group.h.
//
// Defines:
//   LOCKSTEP  optional: a barrier in each step keeps a work-group together, so all its work-items must enter the loop

// `count` is WIDTH except in an array's tail, where the missing lanes load as 0.
INLINE lanes load_simd(global const real* array, size_t first, uint count) {
    if (count == WIDTH) return load_aligned(array + first);
    Lanes simd = {(lanes)0};
#pragma unroll
    for (uint i = 0; i < WIDTH; i++) if (i < count) simd.lane[i] = array[first + i];
    return simd.all;
}

INLINE void store_simd(lanes value, global real* array, size_t first, uint count) {
    if (count == WIDTH) {
        store_aligned(value, array + first);
        return;
    }
    Lanes simd = {value};
#pragma unroll
    for (uint i = 0; i < WIDTH; i++) if (i < count) array[first + i] = simd.lane[i];
}

#define LOAD(array) load_simd(array, first, count)
#define STORE(array, value) store_simd(value, array, first, count)

#if LOCKSTEP
// Without the barrier, work-items drift apart in a long loop, and their accesses scatter. That costs an H100 up to 7%.
#define FOR_EACH_STEP(i, count)                                                                   \
    for (uint i = get_global_id(0); i - (uint)get_local_id(0) < (count); i += get_global_size(0)) \
        if (barrier(CLK_LOCAL_MEM_FENCE), i < (count))
#else
#define FOR_EACH_STEP FOR_EACH_INDEX
#endif

#define SIMD_TAIL(statements)                                        \
    if (get_global_id(0) == 0 && length % WIDTH != 0) {              \
        const size_t count = length % WIDTH, first = length - count; \
        statements                                                   \
    }

// Runs the statements, which use LOAD and STORE, on this work-item's SIMD vectors. Work-item 0 also takes the tail.
#define SIMD_LOOP(statements)                                     \
    FOR_EACH_STEP(simd, length / WIDTH) {                         \
        const size_t first = (size_t)simd * WIDTH, count = WIDTH; \
        statements                                                \
    }                                                             \
    SIMD_TAIL(statements)

// The same from the end of the arrays on a GPU. Counting from a multiple of 32 keeps its warps on whole cache lines.
#if GROUP_SIZE == 1
#define BACKWARD_SIMD_LOOP SIMD_LOOP
#else
#define BACKWARD_SIMD_LOOP(statements)                                           \
    FOR_EACH_STEP(simd, (length / WIDTH + 31) / 32 * 32) {                       \
        const uint from_start = (length / WIDTH + 31) / 32 * 32 - 1 - simd;      \
        const size_t first = (size_t)from_start * WIDTH, count = WIDTH;          \
        if (from_start < length / WIDTH) { statements }                          \
    }                                                                            \
    SIMD_TAIL(statements)
#endif
