// Reduces a caller's expression over each i below n, in a fixed order. The host supplies "parameters", "map", "combine"
// and "neutral" as headers. All other names begin with clathra_, so that they cannot clash with the caller's.
//
// `reduce` stores one partial result for each work-group, and `reduce_partial_results` combines those. A work-item has
// several accumulators: they become a vector on a CPU, and keep several loads in flight on a GPU.
//
// Defines:
//   CLATHRA_TYPE   the result's type
//   CLATHRA_GROUP  work-items in a group, a power of two
//   CLATHRA_STEPS  accumulators for each work-item

#define CLATHRA_TILE (CLATHRA_GROUP * CLATHRA_STEPS)

static CLATHRA_TYPE clathra_neutral(void) {
    return (CLATHRA_TYPE)(
#include "neutral"
    );
}

static CLATHRA_TYPE clathra_combine(CLATHRA_TYPE a, CLATHRA_TYPE b) {
    return (
#include "combine"
    );
}

// Combines the work-group's values by a tree, and stores the result.
static void clathra_store_group(global CLATHRA_TYPE* result, CLATHRA_TYPE value, local CLATHRA_TYPE* scratch) {
    const uint item = get_local_id(0);
    for (uint active = CLATHRA_GROUP / 2; active > 0; active /= 2) {
        if (item >= active && item < 2 * active) scratch[item] = value;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < active) value = clathra_combine(value, scratch[item + active]);
    }
    if (item == 0) *result = value;
}

// Each work-group takes `clathra_chunk` consecutive elements, a whole number of tiles.
kernel void reduce(
#include "parameters"
    , const ulong n, const ulong clathra_chunk, global CLATHRA_TYPE* restrict clathra_partial_results) {
    local CLATHRA_TYPE clathra_scratch[CLATHRA_GROUP];
    CLATHRA_TYPE clathra_own[CLATHRA_STEPS];
#pragma unroll
    for (int clathra_step = 0; clathra_step < CLATHRA_STEPS; clathra_step++) {
        clathra_own[clathra_step] = clathra_neutral();
    }

    size_t clathra_tile = get_group_id(0) * clathra_chunk;
    const size_t clathra_end = min(clathra_tile + clathra_chunk, n);
    for (; clathra_tile + CLATHRA_TILE <= clathra_end; clathra_tile += CLATHRA_TILE) {
#pragma unroll
        for (int clathra_step = 0; clathra_step < CLATHRA_STEPS; clathra_step++) {
            const size_t i = clathra_tile + get_local_id(0) + clathra_step * CLATHRA_GROUP;
            clathra_own[clathra_step] = clathra_combine(clathra_own[clathra_step], (
#include "map"
            ));
        }
    }
    CLATHRA_TYPE clathra_total = clathra_neutral();
    for (size_t i = clathra_tile + get_local_id(0); i < clathra_end; i += CLATHRA_GROUP) {
        clathra_total = clathra_combine(clathra_total, (
#include "map"
        ));
    }
#pragma unroll
    for (int clathra_step = 0; clathra_step < CLATHRA_STEPS; clathra_step++) {
        clathra_total = clathra_combine(clathra_total, clathra_own[clathra_step]);
    }
    clathra_store_group(clathra_partial_results + get_group_id(0), clathra_total, clathra_scratch);
}

// Launched as one work-group.
kernel void reduce_partial_results(global CLATHRA_TYPE* result, global const CLATHRA_TYPE* partial_results, uint count) {
    local CLATHRA_TYPE scratch[CLATHRA_GROUP];
    CLATHRA_TYPE total = clathra_neutral();
    for (uint i = get_local_id(0); i < count; i += CLATHRA_GROUP) total = clathra_combine(total, partial_results[i]);
    clathra_store_group(result, total, scratch);
}
