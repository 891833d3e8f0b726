// Vector kernels that any Krylov method needs. Each right-hand side has its own vector of `length` reals, and its own
// partial sums, one for each work-group. The second axis of a launch counts the right-hand sides.
//
//     vector:        | right-hand side 0: length reals | right-hand side 1 | ...
//     partial sums:  | right-hand side 0: get_num_groups(0) pairs | right-hand side 1 | ...
//
// Defines:
//   WIDTH       reals that a work-item loads at once
//   GROUP_SIZE  work-items in a group
//   REAL_BITS   32 or 64

#define RHS get_group_id(1)
#define FIRST (RHS * length)
#define FIRST_SUM (RHS * get_num_groups(0))

// The partial sums of (a . b, a . a).
kernel void dot_products(global real2* restrict partial_sums, global const real* restrict a,
                         global const real* restrict b, uint length, local real2* scratch) {
    a += FIRST, b += FIRST;
    lanes ab = 0;
    lanes aa = 0;
    SIMD_LOOP(
        lanes value = LOAD(a);
        ab += value * LOAD(b);
        aa += value * value;
    )
    store_partial_sum(partial_sums + FIRST_SUM, (real2)(sum_lanes(ab), sum_lanes(aa)), scratch);
}

// target[i] = source[order[i]], for numbers that consist of `parts` reals.
kernel void reorder(global real* restrict target, global const real* restrict source, global const uint* restrict order,
                    uint length, uint parts) {
    target += FIRST, source += FIRST;
    FOR_EACH_INDEX(i, length) target[i] = source[order[(uint)i / parts] * parts + (uint)i % parts];
}

// y = b - y.
kernel void subtract_from(global real* restrict y, global const real* restrict b, uint length) {
    y += FIRST, b += FIRST;
    SIMD_LOOP(STORE(y, LOAD(b) - LOAD(y));)
}

#if REAL_BITS == 64
#define LARGEST_UNIT 0x1p1000
#else
#define LARGEST_UNIT 0x1p120f
#endif

// Each work-group's part of the 2-norm, as the pair (unit, sum of (v / unit)^2). The unit is the group's largest
// magnitude, so the squares neither underflow nor overflow.
kernel void measure_norm(global real2* restrict partial_sums, global const real* restrict v, uint length,
                         local real2* scratch) {
    v += FIRST, partial_sums += FIRST_SUM;
    lanes greatest = 0;
    SIMD_LOOP(greatest = fmax(greatest, fabs(LOAD(v)));)
    real unit = group_reduce((real2)max_lanes(greatest), scratch, true).s0;
    // The unit and its reciprocal must both be normal numbers.
    unit = clamp(unit, 1 / LARGEST_UNIT, LARGEST_UNIT);
    real inverse = 1 / unit;
    lanes sum = 0;
    SIMD_LOOP(
        lanes value = inverse * LOAD(v);
        sum += value * value;
    )
    real total = group_reduce((real2)sum_lanes(sum), scratch, false).s0;
    if (get_local_id(0) == 0) partial_sums[get_group_id(0)] = (real2)(unit, total);
}
