// Kernels on the first `count` of a matrix's Dirichlet rows, which `rows` lists with their `diagonal` entries. Vectors
// have `length` numbers, and the second axis of a launch counts them. All three take the same parameters.
// Defines: COMPLEX, GROUP_SIZE, REAL_BITS.

#define LIST_PARAMETERS global const uint *restrict rows, global const number *restrict diagonal, uint count, uint length
#define PLACE_OF(i) (get_group_id(1) * (size_t)length + rows[i])

// ROUNDING is the relative error that a row's residual can show in a right unknown. In f64 the true residual includes
// the plain sum, in which each term rounds. An unknown below LEAST_NORMAL may be flushed to 0.
#if REAL_BITS == 64
#define EPSILON DBL_EPSILON
#define ROUNDING (32 * DBL_EPSILON)
#define LEAST_NORMAL DBL_MIN
#else
#define EPSILON FLT_EPSILON
#define ROUNDING (4 * FLT_EPSILON)
#define LEAST_NORMAL FLT_MIN
#endif

#if COMPLEX
INLINE real magnitude(number a) { return fabs(a.s0) + fabs(a.s1); }

// The square of a penalty can overflow, so the divisor is scaled first.
INLINE number quotient(number a, number divisor) {
    real size = magnitude(divisor);
    number conjugate = (real2)(divisor.s0, -divisor.s1) / size;
    return times(conjugate, a / size) / real_dot(conjugate, conjugate);
}
#else
#define magnitude fabs
#define quotient(a, divisor) ((a) / (divisor))
#endif

kernel void clear_rows(LIST_PARAMETERS, global number* restrict target, global const number* restrict unused,
                       global const number* restrict also_unused) {
    FOR_SHARE_OF(i, count) target[PLACE_OF(i)] = 0;
}

// A Jacobi sweep, x += r / diagonal, or x = b / diagonal if r is null.
kernel void relax_rows(LIST_PARAMETERS, global number* restrict x, global const number* restrict b,
                       global const number* restrict r) {
    FOR_SHARE_OF(i, count) {
        size_t place = PLACE_OF(i);
        number value = quotient(b[place], diagonal[i]);
        if (r) {
            // If x was far off, the neighbours' share is lost in the rounding of the step, or r has overflowed.
            number step = quotient(r[place], diagonal[i]), moved = x[place] + step;
            if (magnitude(moved - value) > 8 * EPSILON * magnitude(step)) value = moved;
        }
        x[place] = value;
    }
}

// r = 0 where no representable x would do much better. A penalty of 1e30 leaves a residual of 1e14 there.
kernel void discard_rounding(LIST_PARAMETERS, global number* restrict r, global const number* restrict x,
                             global const number* restrict unused) {
    FOR_SHARE_OF(i, count) {
        size_t place = PLACE_OF(i);
        real rounding = magnitude(diagonal[i]) * fmax(ROUNDING * magnitude(x[place]), LEAST_NORMAL);
        if (magnitude(r[place]) <= rounding && isfinite(rounding)) r[place] = 0;
    }
}
