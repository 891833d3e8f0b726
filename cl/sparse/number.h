// `number`, an entry of a matrix or a vector, and the arrays of a CSR matrix. real_dot(a, b) is Re(conj(a) b).
//
// Defines:
//   COMPLEX  1 if a number is a pair (re, im), else 0

#if COMPLEX
#define number real2
#define times(a, x) ((a).s0 * (x) + (a).s1 * (real2)(-(x).s1, (x).s0))
#define real_dot(a, b) ((a).s0 * (b).s0 + (a).s1 * (b).s1)
#define from_pair(pair) (pair)
#else
#define number real
#define times(a, x) ((a) * (x))
#define real_dot(a, b) ((a) * (b))
#define from_pair(pair) (pair).s0
#endif

#define CSR_PARAMETERS \
    global const uint *restrict offsets, global const uint *restrict columns, global const number *restrict values
