// dft_n(v) replaces v[k] by the sum over j of v[j] exp(+2 pi i j k / n), for n = 3, 5, 6, 7, 10, 12, 14, 15 or a power
// of two up to 32. All loops unroll and all roots of unity fold into constants, so `v` stays in registers.

// WIDTH complex numbers. In global memory their real and imaginary parts alternate.
typedef struct {
    lanes re, im;
} Complex;

INLINE Complex complex_of(lanes re, lanes im) {
    Complex result = {re, im};
    return result;
}

INLINE Complex broadcast(real2 value) { return complex_of(value.x, value.y); }

INLINE Complex cmul(Complex a, Complex b) { return complex_of(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re); }

INLINE Complex load_complex(global const real2* values) {
#if WIDTH == 1
    return broadcast(*values);
#else
    lanes low = load_lanes((global const real*)values), high = load_lanes((global const real*)values + WIDTH);
    return complex_of((lanes)(low.even, high.even), (lanes)(low.odd, high.odd));
#endif
}

INLINE void store_complex(Complex value, global real2* values) {
#if WIDTH == 1
    *values = (real2)(value.re, value.im);
#else
    lanes low, high;
    low.even = value.re.lo, low.odd = value.im.lo, high.even = value.re.hi, high.odd = value.im.hi;
    store_lanes(low, (global real*)values);
    store_lanes(high, (global real*)values + WIDTH);
#endif
}

// a + w b and a - w b for w = exp(2 pi i k / 32), 0 <= k < 16. Quarter turns swap the parts of b. The rest of w is
// cosine (1 + i tangent), which makes the butterfly six multiply-adds.
INLINE void butterfly(Complex* sum, Complex* difference, Complex a, Complex b, int k) {
    int quarters = (k + 3) / 8, rest = k - 8 * quarters, angle = rest < 0 ? -rest : rest;
    if (quarters == 1) b = complex_of(-b.im, b.re);
    if (quarters == 2) b = complex_of(-b.re, -b.im);
    real cosine = angle == 0   ? REAL(1.0)
                  : angle == 1 ? REAL(0.98078528040323044913)
                  : angle == 2 ? REAL(0.92387953251128675613)
                  : angle == 3 ? REAL(0.83146961230254523708)
                              : REAL(0.70710678118654752440);
    real tangent = angle == 1   ? REAL(0.19891236737965800691)
                   : angle == 2 ? REAL(0.41421356237309504880)
                   : angle == 3 ? REAL(0.66817863791929891999)
                               : REAL(1.0);
    if (rest < 0) tangent = -tangent;
    if (angle > 0) b = complex_of(b.re - tangent * b.im, b.im + tangent * b.re);
    *sum = angle > 0 ? complex_of(a.re + cosine * b.re, a.im + cosine * b.im) : complex_of(a.re + b.re, a.im + b.im);
    *difference =
        angle > 0 ? complex_of(a.re - cosine * b.re, a.im - cosine * b.im) : complex_of(a.re - b.re, a.im - b.im);
}

INLINE void dft_1(Complex* v) {}

// Radix-2 decimation in time.
#define DEFINE_EVEN(n, n_halved)                                                                             \
    INLINE void dft_##n(Complex* v) {                                                                        \
        Complex even[n / 2], odd[n / 2];                                                                     \
        UNROLL for (int k = 0; k < n / 2; k++) even[k] = v[2 * k], odd[k] = v[2 * k + 1];                    \
        dft_##n_halved(even);                                                                                \
        dft_##n_halved(odd);                                                                                 \
        UNROLL for (int k = 0; k < n / 2; k++) butterfly(&v[k], &v[k + n / 2], even[k], odd[k], k * 32 / n); \
    }
DEFINE_EVEN(2, 1)
DEFINE_EVEN(4, 2)
DEFINE_EVEN(8, 4)
DEFINE_EVEN(16, 8)
DEFINE_EVEN(32, 16)

// exp(2 pi i k / n) for n = 3, 5 or 7 and 0 < k < n.
INLINE real2 odd_root(int n, int k) {
    int angle = 2 * k < n ? k : n - k;
    real2 root = n == 3      ? (real2)(REAL(-0.5), REAL(0.86602540378443864676))
                 : n == 5    ? (angle == 1 ? (real2)(REAL(0.30901699437494742410), REAL(0.95105651629515357212))
                                          : (real2)(REAL(-0.80901699437494742410), REAL(0.58778525229247312917)))
                 : angle == 1 ? (real2)(REAL(0.62348980185873353053), REAL(0.78183148246802980871))
                 : angle == 2 ? (real2)(REAL(-0.22252093395631440429), REAL(0.97492791218182360702))
                             : (real2)(REAL(-0.90096886790241912624), REAL(0.43388373911755812048));
    return (real2)(root.x, 2 * k < n ? root.y : -root.y);
}

// Outputs k and n - k are a + i b and a - i b, with a from the sums of inputs j and n - j and b from their differences.
#define DEFINE_ODD(n)                                                                         \
    INLINE void dft_##n(Complex* v) {                                                         \
        Complex first = v[0], sum[n / 2], difference[n / 2];                                  \
        UNROLL for (int j = 1; j <= n / 2; j++) {                                             \
            butterfly(&sum[j - 1], &difference[j - 1], v[j], v[n - j], 0);                    \
            v[0].re += sum[j - 1].re, v[0].im += sum[j - 1].im;                               \
        }                                                                                     \
        UNROLL for (int k = 1; k <= n / 2; k++) {                                             \
            Complex a = first, b = complex_of(0, 0);                                          \
            UNROLL for (int j = 1; j <= n / 2; j++) {                                         \
                real2 root = odd_root(n, j * k % n);                                          \
                a.re += root.x * sum[j - 1].re, a.im += root.x * sum[j - 1].im;               \
                b.re += root.y * difference[j - 1].re, b.im += root.y * difference[j - 1].im; \
            }                                                                                 \
            butterfly(&v[k], &v[n - k], a, b, 8);                                             \
        }                                                                                     \
    }
DEFINE_ODD(3)
DEFINE_ODD(5)
DEFINE_ODD(7)

// Good and Thomas's prime-factor method: for n = a b with a and b coprime, a 2-D transform without twiddles.
#define DEFINE_COPRIME(n, a, b)                                                     \
    INLINE void dft_##n(Complex* v) {                                               \
        Complex rows[b][a], columns[a][b];                                          \
        UNROLL for (int j = 0; j < b; j++) {                                        \
            UNROLL for (int i = 0; i < a; i++) rows[j][i] = v[(b * i + a * j) % n]; \
            dft_##a(rows[j]);                                                       \
            UNROLL for (int i = 0; i < a; i++) columns[i][j] = rows[j][i];          \
        }                                                                           \
        UNROLL for (int i = 0; i < a; i++) dft_##b(columns[i]);                     \
        UNROLL for (int k = 0; k < n; k++) v[k] = columns[k % a][k % b];            \
    }
DEFINE_COPRIME(6, 2, 3)
DEFINE_COPRIME(10, 2, 5)
DEFINE_COPRIME(12, 4, 3)
DEFINE_COPRIME(14, 2, 7)
DEFINE_COPRIME(15, 3, 5)
