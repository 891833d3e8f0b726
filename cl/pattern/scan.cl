// Exclusive prefix sums, which turn the lengths of rows into their offsets. Each work-group takes a span of the array:
// it adds the span up in one kernel, and scans it in the next. Sums saturate, so the total shows an overflow.
//
// Defines:
//   GROUP_SIZE  work-items in a group; 1 on CPUs

// Consecutive values that a work-item scans by itself.
#define RUN 8

// The sum of the earlier work-items' values, and the sum of all (Hillis and Steele, 1986).
INLINE uint2 group_scan(uint value, local uint* scratch) {
#if GROUP_SIZE == 1
    return (uint2)(0, value);
#else
    uint item = get_local_id(0);
    scratch[item] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint distance = 1; distance < GROUP_SIZE; distance *= 2) {
        if (item >= distance) value = add_sat(value, scratch[item - distance]);
        barrier(CLK_LOCAL_MEM_FENCE);
        scratch[item] = value;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    volatile local uint* sums = scratch;
    uint2 result = (uint2)(item ? sums[item - 1] : 0, sums[GROUP_SIZE - 1]);
    barrier(CLK_LOCAL_MEM_FENCE);
    return result;
#endif
}

INLINE uint sum_range(global const uint* values, uint first, uint end, local uint* scratch) {
    ulong sum = 0;
    for (uint i = first + get_local_id(0); i < end; i += GROUP_SIZE) sum += values[i];
    return group_scan(min(sum, (ulong)UINT_MAX), scratch).s1;
}

kernel void sum_spans(global uint* restrict sums, global const uint* restrict values, uint count, uint span) {
    local uint scratch[GROUP_SIZE];
    uint first = get_group_id(0) * span, sum = sum_range(values, first, min(first + span, count), scratch);
    if (get_local_id(0) == 0) sums[get_group_id(0)] = sum;
}

// The total goes into values[count]. A single work-group reads no `sums`.
kernel void scan_spans(global uint* restrict values, global const uint* restrict sums, uint count, uint span) {
    local uint scratch[GROUP_SIZE];
    uint start = get_group_id(0) * span, end = min(start + span, count);
    uint before = sum_range(sums, 0, get_group_id(0), scratch);
    for (uint tile = start; tile < end; tile += RUN * GROUP_SIZE) {
        uint first = tile + RUN * get_local_id(0), own[RUN], sum = 0;
        UNROLL for (uint i = 0; i < RUN; i++) own[i] = sum, sum = add_sat(sum, first + i < end ? values[first + i] : 0);
        uint2 scanned = group_scan(sum, scratch);
        UNROLL for (uint i = 0; i < RUN; i++) {
            if (first + i < end) values[first + i] = add_sat(add_sat(before, scanned.s0), own[i]);
        }
        before = add_sat(before, scanned.s1);
    }
    if (get_global_id(0) == get_global_size(0) - 1) values[count] = before;
}
