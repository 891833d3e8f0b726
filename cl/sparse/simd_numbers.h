// Arithmetic on the real or complex numbers in a SIMD vector, and the Jacobi preconditioner of the methods for general
// matrices. A complex number takes two neighbouring lanes, so WIDTH is then even.

#if COMPLEX
INLINE lanes times_i(lanes x) {
    lanes turned = x;
    turned.even = -x.odd, turned.odd = x.even;
    return turned;
}

INLINE lanes scaled(number factor, lanes x) { return factor.s0 * x + factor.s1 * times_i(x); }

INLINE lanes elementwise(lanes a, lanes x) {
    lanes re = a, im = a;
    re.odd = a.even, im.even = a.odd;
    return re * x + im * times_i(x);
}
#else
#define scaled(factor, x) ((factor) * (x))
#define elementwise(a, x) ((a) * (x))
#endif

// A work-item's terms of an inner product. A CPU adds up the lanes only at the end; a GPU has too few registers.
#if GROUP_SIZE == 1
#define Terms lanes
#define as_terms(value) (value)
#define sum_terms sum_lanes
#else
#define Terms real
#define as_terms sum_lanes
#define sum_terms(value) (value)
#endif

typedef struct {
    Terms re;
    Terms im;
} Dot;

#define ZERO_DOT {(Terms)0, (Terms)0}

// Adds the terms of conj(a) . b.
INLINE void add_terms(Dot* sum, lanes a, lanes b) {
    sum->re += as_terms(a * b);
#if COMPLEX
    sum->im += as_terms(times_i(a) * b);
#endif
}

INLINE real2 sum_dot(const Dot* sum) { return (real2)(sum_terms(sum->re), sum_terms(sum->im)); }

// A kernel with these parameters writes the preconditioner's `input`. For Jacobi, or none, that is the preconditioner's
// result already, and z is null. `inverse` is that of the diagonal, or null to multiply by `factor` instead.
#define PRECONDITIONER_PARAMETERS global real *restrict input, global const real *restrict inverse, real factor
#define PRECONDITIONED(value) (inverse ? elementwise(LOAD(inverse), value) : factor * (value))
