// Sums over a work-group, and how work is dealt out.
//
// A sum over a vector takes two steps, in a fixed order: each work-group stores its share, and every work-group of the
// next kernel adds up all the shares for itself. That saves a launch, and the host never sees the number.
// Defines: GROUP_SIZE (a power of two; 1 on CPUs, where barriers are slow), and optionally ABREAST.

// This many neighbouring work-items get the same work, and each side has sums of its own.
#ifndef ABREAST
#define ABREAST 1
#endif
#define SIDE ((uint)get_local_id(0) % ABREAST)

// Every work-item gets the result. `scratch` has GROUP_SIZE entries.
INLINE real2 group_reduce(real2 value, local real2* scratch, bool takes_maximum) {
#if GROUP_SIZE > 1
    uint item = get_local_id(0);
    scratch[item] = value;
#pragma unroll
    for (uint count = GROUP_SIZE; count > ABREAST; count = count / 8 > ABREAST ? count / 8 : ABREAST) {
        uint active = count / 8 > ABREAST ? count / 8 : ABREAST;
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
    // Or POCL 7.1 would read it again wherever it is used, when the next sum has replaced it.
    value = ((volatile local real2*)scratch)[SIDE];
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    return value;
}

INLINE void store_share(global real2* shares, real2 value, local real2* scratch) {
    value = group_reduce(value, scratch, false);
    if (get_local_id(0) == 0) shares[get_group_id(0)] = value;
}

INLINE real2 sum_shares(global const real2* shares, uint count, local real2* scratch) {
    real2 sum = 0;
    for (uint i = get_local_id(0) / ABREAST; i < count; i += GROUP_SIZE / ABREAST) sum += shares[i];
    return group_reduce(sum, scratch, false);
}

// Runs i over this work-item's part of [0, count): one stretch on a CPU, interleaved with the others on a GPU.
#if GROUP_SIZE == 1
#define STRETCH_START(count, item) (uint)((ulong)(count) * (item) / get_global_size(0))
#define FOR_SHARE_OF(i, count)                                                                                         \
    for (size_t i = STRETCH_START(count, get_global_id(0)), end = STRETCH_START(count, get_global_id(0) + 1); i < end; \
         i++)
#else
#define FOR_SHARE_OF(i, count) \
    for (uint i = get_global_id(0) / ABREAST; i < (count); i += get_global_size(0) / ABREAST)
#endif
