// The magnitude and the phase of a `number` of number.h, over the whole range of its precision.

#if COMPLEX
#define from_real(x) ((real2)((x), 0))
#define real_part(a) ((a).s0)
#define conjugate(a) ((a) * (real2)(1, -1))
#define l1_norm(a) (fabs((a).s0) + fabs((a).s1))
#define modulus(a) hypot((a).s0, (a).s1)
#else
#define from_real(x) ((real)(x))
#define real_part(a) (a)
#define conjugate(a) (a)
#define l1_norm fabs
#define modulus fabs
#endif

// What turns `a` into its magnitude; 1 for a zero.
INLINE number conjugate_phase(number a) {
#if COMPLEX
    real size = modulus(a);
    return size > 0 ? conjugate(a) / size : from_real(1);
#else
    return a < 0 ? -1 : 1;
#endif
}

// The first 32 bits of a magnitude, which rise with it. Integer atomics can then find a maximum.
#if REAL_BITS == 64
#define leading_bits(size) ((uint)(as_ulong(size) >> 32))
#else
#define leading_bits as_uint
#endif
