// Small layers one after another in one launch, as matrix products of implicit_gemm.h with the same tile.
//
// Each work-group computes one tile. It fetches its filters, and then waits until all tiles of earlier layers are
// stored. Tiles are numbered through all layers, and drawn from a counter as work-groups start. So a work-group waits
// only for others that are running already, whatever the order and the number that the device runs them in.
//
// OpenCL C 1.2 does not promise that one work-group sees another's stores. The host joins layers only where it does.
// The kernel leaves `counters` at 0.

#define LAYERS 32
// The two counters lie in different cache lines.
enum { STARTED, FINISHED = 32 };

typedef struct {
    Formula formula;
    Geometry g;
    int chunks, steps, rows, columns;  // as in gather.h
    int input, residual, output;       // the numbers of their arrays, or -1
    uint bias, per_filter;             // where they start in `terms`
} Layer;

// The first tile of each layer.
typedef struct {
    uint of[LAYERS];
} Starts;

// Returns once the counter has reached `count`. What was stored before its increments can then be read.
INLINE void await_count(global uint* counter, uint count) {
#if HAS_SM80
    // An acquiring load empties the L1 cache, which other work-groups are using. So only the last load is one.
    for (uint value;;) {
        asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"((ulong)counter) : "memory");
        if (value >= count) break;
        asm volatile("nanosleep.u32 40;");
    }
    asm volatile("{ .reg .u32 value; ld.acquire.gpu.global.u32 value, [%0]; }" ::"l"((ulong)counter) : "memory");
#else
    while (atomic_or(counter, 0) < count) {}
    mem_fence(CLK_GLOBAL_MEM_FENCE);
#endif
}

// Gives the old value.
INLINE uint increment_after_stores(global uint* counter) {
#if HAS_SM80
    uint old;
    asm volatile("atom.release.gpu.global.add.u32 %0, [%1], 1;" : "=r"(old) : "l"((ulong)counter) : "memory");
    return old;
#else
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    return atomic_inc(counter);
#endif
}

// Of the work-groups that share a panel of filters, the first brings its later steps and its biases into the cache,
// 64 bytes at a time.
INLINE void prefetch_panel(Tile tile, Geometry g, global const BIAS* bias) {
    if (tile.first_pixel > 0) return;
    uint item = get_local_id(0), step = TILE_FILTERS * STEP_CHUNKS, filter = tile.first_filter + 16 * item;
    for (uint chunk = STAGES * step + 4 * item; chunk < tile.steps * step; chunk += 4 * GROUP_SIZE) {
        prefetch_to("L2", tile.weights + chunk);
    }
    bias += tile.group * g.group_filters;
    if (16 * item < TILE_FILTERS && filter < g.group_filters) prefetch_to("L2", bias + filter);
}

#define FOUR(each, name) each(name##0), each(name##1), each(name##2), each(name##3)
#define EIGHT(each, name) FOUR(each, name##0), FOUR(each, name##1)
#define THIRTY_TWO(each, name) EIGHT(each, name##0), EIGHT(each, name##1), EIGHT(each, name##2), EIGHT(each, name##3)
#define ARRAY(name) global uchar* name
#define WEIGHTS(name) global const Chunk* name
#define NAME(name) name

// An index that is not constant would keep the list out of the registers.
INLINE global uchar* array_at(global uchar* const arrays[8], int place) {
    global uchar* found = 0;
    UNROLL for (int i = 0; i < 8; i++) found = i == place ? arrays[i] : found;
    return found;
}

// The launch has the tiles from `first` up to `end`, which must be whole layers.
kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void convolve_layers(
    global uint* counters, global const Layer* restrict layers, global const int* restrict terms, Starts starts,
    uint first, uint end, EIGHT(ARRAY, array), THIRTY_TWO(WEIGHTS, weights)) {
    local Chunk stages[STAGES * STAGE_CHUNKS];
    bool is_leader = get_local_id(0) == 0;
    if (is_leader) stages->x = first + atomic_inc(counters + STARTED);
    barrier(CLK_LOCAL_MEM_FENCE);
    uint own = stages->x, index = 0, start = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    global const Chunk *const all_weights[] = {THIRTY_TWO(NAME, weights)}, *weights = all_weights[0];
    UNROLL for (int i = 1; i < LAYERS; i++) {
        if (own >= starts.of[i]) index = i, start = starts.of[i], weights = all_weights[i];
    }
    const Layer layer = layers[index];
    global uchar* const arrays[] = {EIGHT(NAME, array)};
    const Epilogue epilogue = {(global OUTPUT*)array_at(arrays, layer.output),
                               (global const OUTPUT*)array_at(arrays, layer.residual),
                               (global const BIAS*)terms + layer.bias, terms + layer.per_filter, layer.formula};
    Tile tile = tile_at(own - start, (global const Chunk*)array_at(arrays, layer.input), weights, layer.g,
                        layer.chunks, layer.steps, layer.rows, layer.columns);
    Gather gather;
    init_gather(&gather, tile, layer.g, layer.formula, (local uint2*)stages);
    UNROLL for (int step = 0; step < STAGES; step++) {
        if (step < tile.steps) fetch_filters(&gather, stages + step * STAGE_CHUNKS);
    }
    prefetch_panel(tile, layer.g, epilogue.bias);

    if (is_leader) await_count(counters + FINISHED, start - first);
    barrier(CLK_GLOBAL_MEM_FENCE);
    UNROLL for (int step = 0; step < STAGES; step++) {
        if (step < tile.steps) fetch_pixels(&gather, stages + step * STAGE_CHUNKS);
        close_batch();
    }
    finish_tile(epilogue, layer.g, tile, &gather, stages);

    barrier(CLK_GLOBAL_MEM_FENCE);
    if (is_leader && increment_after_stores(counters + FINISHED) == end - first - 1) {
        atomic_xchg(counters + STARTED, 0), atomic_xchg(counters + FINISHED, 0);
    }
}
