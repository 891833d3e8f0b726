// Runs a caller's statement for each i below n. The host supplies "parameters" and "operation" as headers. All other
// names begin with clathra_, so that they cannot clash with the caller's.
//
// A work-group takes one tile of CLATHRA_GROUP x CLATHRA_STEPS consecutive elements, and neighbouring work-items take
// neighbouring elements. The pointers are restrict, so a CPU's loop becomes vector code, and a GPU starts all of a
// work-item's loads before the first store.
//
// Defines:
//   CLATHRA_GROUP  work-items in a group
//   CLATHRA_STEPS  elements for each work-item

kernel void elementwise(
#include "parameters"
    , const ulong n) {
    const size_t clathra_tile = get_group_id(0) * (CLATHRA_GROUP * CLATHRA_STEPS);
    const size_t clathra_first = clathra_tile + get_local_id(0);
#if CLATHRA_GROUP > 1
    if (clathra_tile + CLATHRA_GROUP * CLATHRA_STEPS <= n) {
#pragma unroll
        for (int clathra_step = 0; clathra_step < CLATHRA_STEPS; clathra_step++) {
            const size_t i = clathra_first + clathra_step * CLATHRA_GROUP;
#include "operation"
            ;
        }
        return;
    }
#endif
    const size_t clathra_end = min((ulong)clathra_tile + CLATHRA_GROUP * CLATHRA_STEPS, n);
    for (size_t clathra_index = clathra_first; clathra_index < clathra_end; clathra_index += CLATHRA_GROUP) {
        const size_t i = clathra_index;
#include "operation"
        ;
    }
}
