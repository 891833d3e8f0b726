// The product with one slice of a banded matrix, for CPUs. In a DIAGONALS slice whose rows are consecutive, each step
// multiplies SLICE consecutive values of x, so it runs in SIMD vectors of 8 without a gather.

// A CPU's own prefetcher stops at the end of each page, so the matrix is fetched this far ahead.
#define PREFETCH_ENTRIES 512

#define HAS_BAND_PATH (IS_SLICED && GROUP_SIZE == 1 && BLOCK == 1 && SET_SIZE == 1 && !COMPLEX && FUSION != DIRECTION)
#if HAS_BAND_PATH
// Returns false, with nothing done, if one of the slice's diagonals would read outside x.
INLINE bool multiply_band(Context* ctx, Slice slice, uint first_row, global const real* values,
                          global const uint* indices) {
    uint steps = slice.steps_and_kind / 256;
    global const int2* diagonals = (global const int2*)(indices + slice.first_index);
    if (steps == 0 || (long)first_row + diagonals[0].x < 0) return false;
    if ((long)first_row + diagonals[steps - 1].x + SLICE > ctx->columns) return false;

    union {
        real8 simd[SLICE / 8];
        real of[SLICE];
    } sum = {{0}};
    values += slice.first_step * SLICE;
    for (uint step = 0; step < steps; step++, values += SLICE) {
        global const real* factors = ctx->x + (first_row + diagonals[step].x);
        UNROLL for (uint i = 0; i < SLICE; i += CACHE_LINE / sizeof(real)) PREFETCH(values + i + PREFETCH_ENTRIES);
        UNROLL for (uint i = 0; i < SLICE / 8; i++) {
            // Padding is 0, but 0 times a NaN or an infinity in x is not, so x is masked too.
            int8 has_entry = diagonals[step].y >> 8 * i & (int8)(1, 2, 4, 8, 16, 32, 64, 128);
            real8 factor = PASTE(convert_, real8)(has_entry) != 0 ? vload8(i, factors) : (real8)0;
            sum.simd[i] += vload8(i, values) * factor;
        }
    }
#if FUSION == SMOOTHING
    // finish_row in vectors. The compiler's own would use masked loads from the null pointers, which are very slow.
    UNROLL for (uint i = 0, at = first_row; i < SLICE / 8; i++, at += 8) {
        real8 y = ctx->coefficients.step * ((ctx->b ? vload8(0, ctx->b + at) : (real8)0) - sum.simd[i]);
        if (ctx->weights) y *= vload8(0, ctx->weights + at);
        if (ctx->coefficients.own != 0) y += ctx->coefficients.own * vload8(0, ctx->x + at);
        if (ctx->coefficients.old != 0) y += ctx->coefficients.old * vload8(0, ctx->y + at);
        vstore8(y, 0, ctx->y + at);
    }
#else
    for (uint row = first_row; row < first_row + SLICE; row++) {
        finish_row(ctx, 0, row, x_at_row(ctx, 0, row), sum.of[row - first_row]);
    }
#endif
    return true;
}
#endif
