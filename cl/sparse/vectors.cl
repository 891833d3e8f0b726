// Vector kernels that any Krylov method needs. vectors.h has the layout and the defines.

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

// The source with random signs or, if that is null, random values in [-size, size). They depend only on `seed` plus
// the index.
kernel void scramble(global real* restrict target, global const real* restrict source, uint length, ulong seed,
                     real size) {
    FOR_EACH_INDEX(i, length) {
        ulong bits = (seed + i + 1) * 0x9e3779b97f4a7c15;
        bits = (bits ^ bits >> 32) * 0x9e3779b97f4a7c15;
        bits = (bits ^ bits >> 32) * 0x9e3779b97f4a7c15;
        real value = (real)(uint)(bits >> 40) / (1 << 23) - 1;
        target[FIRST + i] = source ? copysign(source[FIRST + i], value) : size * value;
    }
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
