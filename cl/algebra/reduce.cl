// Combines a caller's expression over each i below n, in a fixed order. The host gives "parameters", "map", "combine"
// and "neutral" as headers. Each work-item keeps several partial results: they become a vector on a CPU, and keep
// several loads in flight on a GPU.
// Defines: CLATHRA_TYPE, CLATHRA_GROUP (work-items in a group, a power of two), CLATHRA_STEPS (partial results).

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

static void clathra_store_group(global CLATHRA_TYPE* result, CLATHRA_TYPE value, local CLATHRA_TYPE* scratch) {
    const uint item = get_local_id(0);
    for (uint active = CLATHRA_GROUP / 2; active > 0; active /= 2) {
        if (item >= active && item < 2 * active) scratch[item] = value;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < active) value = clathra_combine(value, scratch[item + active]);
    }
    if (item == 0) *result = value;
}

// Each work-group takes a stretch of whole tiles.
kernel void reduce(
#include "parameters"
    , const ulong n, const ulong clathra_stretch, global CLATHRA_TYPE* restrict clathra_shares) {
    local CLATHRA_TYPE clathra_scratch[CLATHRA_GROUP];
    CLATHRA_TYPE clathra_partial[CLATHRA_STEPS];
#pragma unroll
    for (int clathra_step = 0; clathra_step < CLATHRA_STEPS; clathra_step++) {
        clathra_partial[clathra_step] = clathra_neutral();
    }

    size_t clathra_tile = get_group_id(0) * clathra_stretch;
    const size_t clathra_end = min(clathra_tile + clathra_stretch, n);
    for (; clathra_tile + CLATHRA_TILE <= clathra_end; clathra_tile += CLATHRA_TILE) {
#pragma unroll
        for (int clathra_step = 0; clathra_step < CLATHRA_STEPS; clathra_step++) {
            const size_t i = clathra_tile + get_local_id(0) + clathra_step * CLATHRA_GROUP;
            clathra_partial[clathra_step] = clathra_combine(clathra_partial[clathra_step], (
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
        clathra_total = clathra_combine(clathra_total, clathra_partial[clathra_step]);
    }
    clathra_store_group(clathra_shares + get_group_id(0), clathra_total, clathra_scratch);
}

// One work-group.
kernel void reduce_shares(global CLATHRA_TYPE* result, global const CLATHRA_TYPE* shares, uint count) {
    local CLATHRA_TYPE scratch[CLATHRA_GROUP];
    CLATHRA_TYPE total = clathra_neutral();
    for (uint i = get_local_id(0); i < count; i += CLATHRA_GROUP) total = clathra_combine(total, shares[i]);
    clathra_store_group(result, total, scratch);
}
