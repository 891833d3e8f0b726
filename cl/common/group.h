// Reductions over a work-group, and a loop that divides a range among all work-items.
//
// A sum over a long vector takes two kernels and has a fixed order. In the first, each work-group stores its partial
// sum. In the second, every work-group adds up all the partial sums for itself. This saves a launch, and the host never
// waits.
//
// Defines:
//   GROUP_SIZE     work-items in a group: a power of two, and 1 on CPUs, where barriers are slow
//   ITEMS_PER_ROW  optional: this many neighbouring work-items get the same loop indices, each for other vectors

#ifndef ITEMS_PER_ROW
#define ITEMS_PER_ROW 1
#endif
// A work-item's position among those neighbours. Each position has a reduction of its own.
#define ITEM_IN_ROW ((uint)get_local_id(0) % ITEMS_PER_ROW)

// The values that are left after one level of the tree.
#define NEXT_LEVEL(count) (count / 8 > ITEMS_PER_ROW ? count / 8 : ITEMS_PER_ROW)

// The sum or maximum over the work-group, by a tree of degree 8, for every work-item. `scratch` has GROUP_SIZE entries.
INLINE real2 group_reduce(real2 value, local real2* scratch, bool takes_maximum) {
#if GROUP_SIZE > 1
    uint item = get_local_id(0);
    scratch[item] = value;
#pragma unroll
    for (uint count = GROUP_SIZE; count > ITEMS_PER_ROW; count = NEXT_LEVEL(count)) {
        uint active = NEXT_LEVEL(count);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < active) {
#pragma unroll
            for (uint i = active; i < count; i += active) {
                value = takes_maximum ? fmax(value, scratch[item + i]) : value + scratch[item + i];
            }
            scratch[item] = value;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    // Without volatile, POCL 7.1 repeats this load at each use, after the next reduction has overwritten scratch.
    value = ((volatile local real2*)scratch)[ITEM_IN_ROW];
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    return value;
}

INLINE void store_partial_sum(global real2* partial_sums, real2 value, local real2* scratch) {
    value = group_reduce(value, scratch, false);
    if (get_local_id(0) == 0) partial_sums[get_group_id(0)] = value;
}

INLINE real2 add_partial_sums(global const real2* partial_sums, uint count, local real2* scratch) {
    real2 sum = 0;
    for (uint i = get_local_id(0) / ITEMS_PER_ROW; i < count; i += GROUP_SIZE / ITEMS_PER_ROW) sum += partial_sums[i];
    return group_reduce(sum, scratch, false);
}

// Runs i over this work-item's part of [0, count): a contiguous range on a CPU, and a grid-stride loop on a GPU.
#if GROUP_SIZE == 1
#define RANGE_START(count, item) (uint)((ulong)(count) * (item) / get_global_size(0))
#define FOR_EACH_INDEX(i, count)                                                                                   \
    for (size_t i = RANGE_START(count, get_global_id(0)), end = RANGE_START(count, get_global_id(0) + 1); i < end; \
         i++)
#else
#define FOR_EACH_INDEX(i, count) \
    for (uint i = get_global_id(0) / ITEMS_PER_ROW; i < (count); i += get_global_size(0) / ITEMS_PER_ROW)
#endif
