// The ends of a plain transform. The forward one is the inverse between two conjugations.

#define END_PARAMETERS real sign
typedef struct {
    global real2* output;
    global const real2* input;
    uint length;
    real sign;
} Ends;
#define ENDS {output, LAST && !FIRST ? output : input, pass.length, sign}

#define MOST_EXTENT(length) (length)
INLINE uint extent_of(Ends ends) { return UINT_MAX; }

INLINE real2 load_point(Ends ends, uint row, uint n) {
    real2 value = (ends.input + (size_t)row * ends.length)[n];
    return (real2)(value.x, FIRST ? ends.sign * value.y : value.y);
}

INLINE void store_point(Ends ends, uint row, uint n, real2 value) {
    (ends.output + (size_t)row * ends.length)[n] = (real2)(value.x, LAST ? ends.sign * value.y : value.y);
}

INLINE Complex load_points(Ends ends, uint row, uint n) {
    Complex value = load_complex(ends.input + (size_t)row * ends.length + n);
    return complex_of(value.re, FIRST ? ends.sign * value.im : value.im);
}

INLINE void store_points(Ends ends, uint row, uint n, Complex value) {
    store_complex(complex_of(value.re, LAST ? ends.sign * value.im : value.im),
                  ends.output + (size_t)row * ends.length + n);
}
