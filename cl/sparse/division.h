// Division of the numbers of number.h. It needs polar.h.

#if COMPLEX
// The square of the divisor can overflow, so it is scaled first.
INLINE number quotient(number a, number divisor) {
    real size = l1_norm(divisor);
    number factor = conjugate(divisor) / size;
    return times(factor, a / size) / real_dot(factor, factor);
}
#else
#define quotient(a, divisor) ((a) / (divisor))
#endif
