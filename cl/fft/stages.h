// In-place decimation in time in private memory, with a column in each lane of a vector. The points go in at their
// digit-reversed positions, and come out in order.
//
// `radices` holds the radix of each stage, then 0. `twiddles` holds a table [p][i - 1] for each stage in turn, for
// input i of the butterflies at offset p.

// Cache lines that the caller will soon read and write. Each butterfly prefetches a few, so that the wait for memory
// overlaps the arithmetic. That takes a third off the time of a large 3-D transform.
typedef struct {
    size_t source, target;  // addresses
    size_t step;            // in bytes
    int count;
} Ahead;

INLINE void prefetch_some(Ahead* ahead, int count) {
    if (ahead->count <= 0) return;
    UNROLL for (int i = 0; i < count; i++, ahead->source += ahead->step, ahead->target += ahead->step) {
        PREFETCH(ahead->source);
        PREFETCH(ahead->target);
    }
    ahead->count -= count;
}

// Merges DFTs of `span` points into DFTs of span * radix points.
#define DEFINE_STAGE(radix)                                                                                          \
    INLINE void stage_##radix(Complex* values, uint points, uint span, global const real2* twiddles, Ahead* ahead) { \
        for (Complex* block = values; block < values + points; block += span * radix) {                              \
            for (size_t p = 0; p < span; p++) {                                                                      \
                Complex v[radix];                                                                                    \
                UNROLL for (size_t i = 0; i < radix; i++) v[i] = block[p + i * span];                                \
                if (p > 0) {                                                                                         \
                    UNROLL for (int i = 1; i < radix; i++) {                                                         \
                        v[i] = cmul(v[i], broadcast(twiddles[p * (radix - 1) + i - 1]));                             \
                    }                                                                                                \
                }                                                                                                    \
                prefetch_some(ahead, (radix + 2) / 3);                                                               \
                dft_##radix(v);                                                                                      \
                UNROLL for (size_t i = 0; i < radix; i++) block[p + i * span] = v[i];                                \
            }                                                                                                        \
        }                                                                                                            \
    }
DEFINE_STAGE(2)
DEFINE_STAGE(3)
DEFINE_STAGE(4)
DEFINE_STAGE(5)
DEFINE_STAGE(7)
DEFINE_STAGE(8)

INLINE void transform_columns(Complex* values, uint points, global const uint* radices, global const real2* twiddles,
                              Ahead ahead) {
    for (uint span = 1; *radices > 1; twiddles += (*radices - 1) * span, span *= *radices++) {
        switch (*radices) {
            case 2: stage_2(values, points, span, twiddles, &ahead); break;
            case 3: stage_3(values, points, span, twiddles, &ahead); break;
            case 4: stage_4(values, points, span, twiddles, &ahead); break;
            case 5: stage_5(values, points, span, twiddles, &ahead); break;
            case 7: stage_7(values, points, span, twiddles, &ahead); break;
            default: stage_8(values, points, span, twiddles, &ahead);
        }
    }
}
