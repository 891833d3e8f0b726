// The loads and stores of a plain transform (see pass.h). With sign = -1 the first pass conjugates its input and the
// last its output, which turns the inverse transform into the forward one.

typedef struct {
    global real2* output;
    global const real2* input;
    uint length;
    real sign;
} Io;
#define IO_PARAMETERS real sign
#define IO_INITIALIZER {output, LAST && !FIRST ? output : input, pass.length, sign}

#define MAX_NONZERO_LENGTH(length) (length)
INLINE uint nonzero_length(Io io) { return UINT_MAX; }

INLINE global const real2* source_row(Io io, uint row) { return io.input + (size_t)row * io.length; }

INLINE real2 load_point(Io io, uint row, size_t n) {
    real2 value = load_column(source_row(io, row) + n);
    return (real2)(value.x, FIRST ? io.sign * value.y : value.y);
}

INLINE void store_point(Io io, uint row, size_t n, real2 value) {
    (io.output + (size_t)row * io.length)[n] = (real2)(value.x, LAST ? io.sign * value.y : value.y);
}

INLINE Complex load_points(Io io, uint row, uint n) {
    Complex value = load_complex(source_row(io, row) + n);
    return complex_of(value.re, FIRST ? io.sign * value.im : value.im);
}

INLINE void store_points(Io io, uint row, uint n, Complex value) {
    store_complex(complex_of(value.re, LAST ? io.sign * value.im : value.im), io.output + (size_t)row * io.length + n);
}
