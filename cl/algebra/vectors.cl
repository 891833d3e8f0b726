// Linear combination, dot product and norm. A vector has `length` reals, with re and im in turn if it is complex. A
// scalar on the device is one real, or two if complex. Sums take two launches, as common/group.h describes.
//
// Defines:
//   COMPLEX     1 for complex vectors, else 0
//   WIDTH       reals that a work-item loads at once; even, so that no complex number is split
//   GROUP_SIZE  work-items in a group
//   REAL_BITS   32 or 64

INLINE real2 load_scalar(global const real* scalar) { return (real2)(scalar[0], COMPLEX ? scalar[1] : 0); }

INLINE void store_scalar(global real* scalar, real2 value) {
    if (get_local_id(0) > 0) return;
    scalar[0] = value.s0;
    if (COMPLEX) scalar[1] = value.s1;
}

INLINE real2 complex_product(real2 a, real2 b) { return COMPLEX ? a.s0 * b + a.s1 * (real2)(-b.s1, b.s0) : a * b; }

// factor * numerator / denominator, where a null pointer stands for 1.
INLINE real2 coefficient(real2 factor, global const real* numerator, global const real* denominator) {
    real2 value = numerator ? load_scalar(numerator) : (real2)(1, 0);
    if (denominator) {
        // Scaled, so that the square neither overflows nor underflows.
        real2 divisor = load_scalar(denominator);
        real size = COMPLEX ? fmax(fabs(divisor.s0), fabs(divisor.s1)) : divisor.s0;
        value /= size;
        divisor /= size;
        if (COMPLEX) value = complex_product(value, (real2)(divisor.s0, -divisor.s1)) / dot(divisor, divisor);
    }
    return complex_product(factor, value);
}

// i z, for each pair of lanes.
INLINE lanes times_i(lanes z) {
    Lanes given = {z}, turned;
#pragma unroll
    for (int i = 0; i < WIDTH; i += 2) turned.lane[i] = -given.lane[i + 1], turned.lane[i + 1] = given.lane[i];
    return turned.all;
}

INLINE lanes scaled(real2 factor, lanes z) { return COMPLEX ? factor.s0 * z + factor.s1 * times_i(z) : factor.s0 * z; }

// z = a x + b y, or a x + b z if y is null.
kernel void combine_vectors(global real* restrict z, global const real* restrict x, global const real* restrict y,
                            uint length, real2 a_factor, global const real* a_numerator,
                            global const real* a_denominator, real2 b_factor, global const real* b_numerator,
                            global const real* b_denominator) {
    real2 a = coefficient(a_factor, a_numerator, a_denominator), b = coefficient(b_factor, b_numerator, b_denominator);
    global const real* other = y ? y : z;
    SIMD_LOOP(STORE(z, scaled(a, LOAD(x)) + scaled(b, LOAD(other)));)
}

// Each work-group's partial sum of conj(x) . y.
kernel void dot_partial_sums(global real2* restrict partial_sums, global const real* restrict x, global const real* restrict y,
                       uint length, local real2* scratch) {
    lanes re = 0;
    lanes im = 0;
    SIMD_LOOP(
        lanes left = LOAD(x);
        lanes right = LOAD(y);
        re += left * right;
        if (COMPLEX) im += times_i(left) * right;
    )
    store_partial_sum(partial_sums, (real2)(sum_lanes(re), sum_lanes(im)), scratch);
}

kernel void finish_dot(global real* result, global const real2* partial_sums, uint count, local real2* scratch) {
    store_scalar(result, add_partial_sums(partial_sums, count, scratch));
}

// Blue's method: values whose squares would underflow or overflow are scaled, and summed apart from the others.
#if REAL_BITS == 64
#define SMALL 0x1p-500
#define LARGE 0x1p480
#define RESCALE 0x1p600
#else
#define SMALL 0x1p-52f
#define LARGE 0x1p44f
#define RESCALE 0x1p90f
#endif

// Stores each work-group's sums of squares: first all pairs (small, large), then all pairs (middle, 0).
kernel void norm_partial_sums(global real2* restrict partial_sums, global const real* restrict x, uint length,
                        local real2* scratch) {
    lanes small = 0;
    lanes middle = 0;
    lanes large = 0;
    SIMD_LOOP(
        lanes size = fabs(LOAD(x));
        lanes raised = (size < SMALL ? size : 0) * RESCALE;
        lanes lowered = (size > LARGE ? size : 0) * (1 / RESCALE);
        lanes plain = size < SMALL || size > LARGE ? 0 : size;
        small += raised * raised;
        middle += plain * plain;
        large += lowered * lowered;
    )
    store_partial_sum(partial_sums, (real2)(sum_lanes(small), sum_lanes(large)), scratch);
    store_partial_sum(partial_sums + get_num_groups(0), (real2)(sum_lanes(middle), 0), scratch);
}

kernel void finish_norm(global real* result, global const real2* partial_sums, uint count, local real2* scratch) {
    real2 scaled_norms = sqrt(add_partial_sums(partial_sums, count, scratch));
    real middle = sqrt(add_partial_sums(partial_sums + count, count, scratch).s0);
    store_scalar(result, (real2)(hypot(hypot(scaled_norms.s0 / RESCALE, middle), scaled_norms.s1 * RESCALE), 0));
}
