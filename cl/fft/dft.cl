// The steps around the complex FFT that give a DFT of any length N, of real series too, with a scale factor.
//
//   input[row][N]  --load_*-->  work[row][padded]  --FFT-->  ...  --store_*-->  output[row][N or N / 2 + 1]
//
// If the FFT takes N, then padded = N and `chirp` is null. Any other length is a circular convolution (Bluestein, IEEE
// Transactions on Audio and Electroacoustics 18, 1970). With chirp[n] = exp(i pi n^2 / N) and padded >= 2 N - 1,
//
//   X[k] = chirp[k] * sum over n of (x[n] chirp[n]) conj(chirp[k - n])
//
// That is the inverse direction. With sign = -1 the loads and stores conjugate, which gives the forward one.
//
// Defines:
//   RUN  consecutive elements for each work-item

typedef struct {
    uint rows;
    uint length;  // N
    uint padded;
    uint kept;  // the values in a row of the output
} Sizes;

// Runs the statement for this work-item's elements i = row * width + n.
#define FOR_ELEMENTS(width, statement)                                                         \
    size_t i = get_global_id(0) * RUN, end = min(i + RUN, (size_t)sizes.rows * (width));       \
    for (size_t row = i / (width); i < end; row++) {                                           \
        for (uint n = i - row * (width), stop = min((size_t)(width), end - row * (width)); n < stop; n++, i++) { \
            statement;                                                                         \
        }                                                                                      \
    }

INLINE real2 times(real2 a, real2 b) { return (real2)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
INLINE real2 with_sign(real2 value, real sign) { return (real2)(value.x, sign * value.y); }
INLINE real2 chirped(real2 value, global const real2* chirp, uint n) { return chirp ? times(value, chirp[n]) : value; }

#define LOAD(value) \
    FOR_ELEMENTS(sizes.padded, work[i] = n < sizes.length ? chirped(with_sign(value, sign), chirp, n) : (real2)0)
#define RESULT (with_sign(chirped(work[row * sizes.padded + n], chirp, n), sign) * scale)

// Bin n of a real series' spectrum, of which the first half is stored. Bins 0 and N / 2 are real.
INLINE real2 bin_of(global const real2* bins, uint length, uint n) {
    real2 bin = bins[min(n, length - n)];
    return (real2)(bin.x, n == 0 || 2 * n == length ? 0 : 2 * n < length ? bin.y : -bin.y);
}

kernel void load_series(global real2* restrict work, global const real2* restrict input,
                        global const real2* restrict chirp, Sizes sizes, real sign) {
    LOAD(input[row * sizes.length + n])
}

kernel void load_real_series(global real2* restrict work, global const real* restrict input,
                             global const real2* restrict chirp, Sizes sizes, real sign) {
    LOAD((real2)(input[row * sizes.length + n], 0))
}

kernel void load_half_spectrum(global real2* restrict work, global const real2* restrict input,
                               global const real2* restrict chirp, Sizes sizes, real sign) {
    LOAD(bin_of(input + row * (sizes.length / 2 + 1), sizes.length, n))
}

// `response` is the transform of the conjugate chirp, divided by `padded`.
kernel void apply_response(global real2* restrict work, global const real2* restrict response, Sizes sizes) {
    FOR_ELEMENTS(sizes.padded, work[i] = times(work[i], response[n]))
}

kernel void store_series(global real2* restrict output, global const real2* restrict work,
                         global const real2* restrict chirp, Sizes sizes, real sign, real scale) {
    FOR_ELEMENTS(sizes.kept, output[i] = RESULT)
}

kernel void store_real_series(global real* restrict output, global const real2* restrict work,
                              global const real2* restrict chirp, Sizes sizes, real sign, real scale) {
    FOR_ELEMENTS(sizes.kept, output[i] = RESULT.x)
}
