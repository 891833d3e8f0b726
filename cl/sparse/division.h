// Division of the numbers of number.h, and their size in the 1-norm.

#if COMPLEX
INLINE real magnitude(number a) { return fabs(a.s0) + fabs(a.s1); }

// The square of the divisor can overflow, so it is scaled first.
INLINE number quotient(number a, number divisor) {
    real size = magnitude(divisor);
    number conjugate = (real2)(divisor.s0, -divisor.s1) / size;
    return times(conjugate, a / size) / real_dot(conjugate, conjugate);
}
#else
#define magnitude fabs
#define quotient(a, divisor) ((a) / (divisor))
#endif
