// Walks over vectors of `length` reals, WIDTH at a time.
// Defines, optionally: WALKS_IN_STEP (then a whole work-group must enter each walk).

// `count` is WIDTH except at the vector's end, where the missing lanes are 0.
INLINE lanes load_pack(global const real* vector, size_t first, uint count) {
    if (count == WIDTH) return load_aligned(vector + first);
    Lanes pack = {(lanes)0};
#pragma unroll
    for (uint i = 0; i < WIDTH; i++) if (i < count) pack.lane[i] = vector[first + i];
    return pack.all;
}

INLINE void store_pack(lanes value, global real* vector, size_t first, uint count) {
    if (count == WIDTH) {
        store_aligned(value, vector + first);
        return;
    }
    Lanes pack = {value};
#pragma unroll
    for (uint i = 0; i < WIDTH; i++) if (i < count) vector[first + i] = pack.lane[i];
}

#define LOAD(vector) load_pack(vector, first, count)
#define STORE(vector, value) store_pack(value, vector, first, count)

#if WALKS_IN_STEP
// Left alone, work-items drift apart on a long walk, and their accesses scatter. That costs an H100 up to 7%.
#define FOR_PACKS(i, count)                                                                      \
    for (uint i = get_global_id(0); i - (uint)get_local_id(0) < (count); i += get_global_size(0)) \
        if (barrier(CLK_LOCAL_MEM_FENCE), i < (count))
#else
#define FOR_PACKS FOR_SHARE_OF
#endif

// Runs the statements, which use LOAD and STORE, on this work-item's packs. The first also takes the ragged end.
#define FOR_EACH_PACK(statements)                                 \
    FOR_PACKS(pack, length / WIDTH) {                             \
        const size_t first = (size_t)pack * WIDTH, count = WIDTH; \
        statements                                                \
    }                                                             \
    if (get_global_id(0) == 0 && length % WIDTH != 0) {           \
        const size_t count = length % WIDTH, first = length - count; \
        statements                                                \
    }
