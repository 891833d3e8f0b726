// What both kernels of the 3-D transform share. A launch transforms all the lines along one axis of a grid. Sizes are
// arguments, so one program serves every axis, direction and grid.
//
//   COLUMNS    grid[lines / stride][points][stride], complex
//   ROWS       grid[lines][points], complex
//   FROM_REAL  grid[lines][points], real   ->  grid[lines][points / 2 + 1], complex
//   TO_REAL    the reverse
//
// Two real rows a and b are transformed as one complex row z = a + i b, which suits odd lengths too. Their spectra are
//
//   A[k] = (Z[k] + conj Z[N - k]) / 2,   B[k] = (Z[k] - conj Z[N - k]) / 2i
//
// The butterflies go in the inverse direction. With sign = -1 the loads and stores of complex lines conjugate, which
// gives the forward one. A null `input` means that the output is transformed in place.

enum { COLUMNS, ROWS, FROM_REAL, TO_REAL };

typedef struct {
    uint kind;
    uint points;
    uint lines;
    uint stride;
    uint tile;  // lines that are transformed together
    uint stages;
} Axis;

INLINE Complex with_sign(Complex value, real sign) { return complex_of(value.re, sign * value.im); }

// Bin k of the forward transforms of a and b, from bins k and N - k of the inverse transform of z.
INLINE void separate(Complex* a, Complex* b, Complex z, Complex mirrored) {
    *a = complex_of(REAL(0.5) * (mirrored.re + z.re), REAL(0.5) * (mirrored.im - z.im));
    *b = complex_of(REAL(0.5) * (mirrored.im + z.im), REAL(0.5) * (z.re - mirrored.re));
}

// Z[n], from bin min(n, N - n) of A and B. Bins 0 and N / 2 of a real row are real, whatever is stored.
INLINE Complex combine(Complex a, Complex b, uint n, uint points) {
    if (n == 0 || 2 * n == points) return complex_of(a.re, b.re);
    return 2 * n < points ? complex_of(a.re - b.im, b.re + a.im) : complex_of(a.re + b.im, b.re - a.im);
}
