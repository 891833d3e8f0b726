#define OWN get_group_id(1)
#define FIRST (OWN * length)
#define FIRST_SHARE (OWN * get_num_groups(0))

// Shares of (a . b, a . a), after an operator or a preconditioner has made b from a.
kernel void dot_products(global real2* restrict shares, global const real* restrict a, global const real* restrict b,
                         uint length, local real2* scratch) {
    a += FIRST, b += FIRST;
    lanes ab = 0;
    lanes aa = 0;
    FOR_EACH_PACK(
        lanes value = LOAD(a);
        ab += value * LOAD(b);
        aa += value * value;
    )
    store_share(shares + FIRST_SHARE, (real2)(sum_lanes(ab), sum_lanes(aa)), scratch);
}

// Number i of the target is number order[i] of the source. A number has `parts` reals.
kernel void reorder(global real* restrict target, global const real* restrict source,
                    global const uint* restrict order, uint length, uint parts) {
    target += FIRST, source += FIRST;
    FOR_SHARE_OF(i, length) target[i] = source[order[(uint)i / parts] * parts + (uint)i % parts];
}

// y = b - y.
kernel void subtract_from(global real* restrict y, global const real* restrict b, uint length) {
    y += FIRST, b += FIRST;
    FOR_EACH_PACK(STORE(y, LOAD(b) - LOAD(y));)
}

#if REAL_BITS == 64
#define LARGEST_UNIT 0x1p1000
#else
#define LARGEST_UNIT 0x1p120f
#endif

// Shares of the norm as (unit, sum of (v / unit)^2), which neither underflow nor overflow.
kernel void measure_norm(global real2* restrict shares, global const real* restrict v, uint length,
                         local real2* scratch) {
    v += FIRST, shares += FIRST_SHARE;
    lanes greatest = 0;
    FOR_EACH_PACK(greatest = fmax(greatest, fabs(LOAD(v)));)
    real unit = group_reduce((real2)max_lanes(greatest), scratch, true).s0;
    // The unit and its reciprocal must both be normal numbers.
    unit = clamp(unit, 1 / LARGEST_UNIT, LARGEST_UNIT);
    real inverse = 1 / unit;
    lanes sum = 0;
    FOR_EACH_PACK(
        lanes value = inverse * LOAD(v);
        sum += value * value;
    )
    real total = group_reduce((real2)sum_lanes(sum), scratch, false).s0;
    if (get_local_id(0) == 0) shares[get_group_id(0)] = (real2)(unit, total);
}
