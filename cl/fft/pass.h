// The indexing that both FFT kernels share. The method is Stockham's autosort FFT (Govindaraju et al., "High
// performance discrete Fourier transforms on graphics processors", SC 2008), always in the inverse direction.
//
// A transform takes a few passes over global memory, one launch each. A pass views each row of the batch as
// length / points columns, and takes a DFT of `points` values down each. `span` is the product of the earlier passes'
// `points`. For column (outer, inner), with inner < span, r and k < points, and w = exp(2 pi i / (span points)):
//
//   source[r][outer][inner] * w^(r inner)  --DFT from r to k-->  target[outer][k][inner]
//
// The first pass has span 1, so it transposes. The last has only outer = 0, so it works in place.
//
// To keep the table small, w^(r inner) is pass_twiddles[r % split][inner] * pass_twiddles[split + r / split][inner].
//
// Passes reach their data through a load_store.h, so that the matched filter can fuse its own steps. It provides:
//   Io, IO_PARAMETERS, IO_INITIALIZER   its state, the kernel parameters that this needs, and its value
//   source_row                          where a row of the input begins
//   load_point(s), store_point(s)       one value of a row, or WIDTH adjacent ones
//   nonzero_length, MAX_NONZERO_LENGTH  where a row's trailing zeros begin, and a compile-time bound on that
//
// Defines:
//   FIRST  1 in the first pass
//   LAST   1 in the last pass

typedef struct {
    uint length;
    uint points;
    uint span;
    uint rows;
} PassShape;

// Adjacent columns that are transformed together. They differ in `inner`, or in `outer` in the first pass. In a
// transform of one pass a row is one column, so they are adjacent rows.
typedef struct {
    uint row;     // of the first column, as are `inner`, `source` and `target`
    uint inner;
    uint count;   // of columns; the last tile may be short
    uint source;  // the index of point 0 in the row
    uint target;
} Tile;

#define SINGLE_PASS (FIRST && LAST)
// From one column of a tile to the next.
#define ROW_STEP SINGLE_PASS
#define SOURCE_STEP (!SINGLE_PASS)
#define TARGET_STEP(pass) (SINGLE_PASS ? 0 : FIRST ? (pass).points : 1)

INLINE Tile tile_at(PassShape pass, uint number, uint width) {
    uint columns = pass.length / pass.points, adjacent = SINGLE_PASS ? pass.rows : FIRST ? columns : pass.span;
    uint tiles = (adjacent + width - 1) / width, first = number % tiles * width, rest = number / tiles;
    uint outers = SINGLE_PASS ? 1 : columns / adjacent, outer = rest % outers;
    Tile tile = {SINGLE_PASS ? first : rest / outers, first, min(width, adjacent - first),
                 SOURCE_STEP * (outer * pass.span + first),
                 outer * pass.span * pass.points + first * TARGET_STEP(pass)};
    return tile;
}

// A tile has only a few bytes of each line of the cache. Asking for whole lines at once keeps the memory's bursts long.
INLINE real2 load_column(global const real2* address) {
#if HAS_SM80 && !SINGLE_PASS
    real re, im;
#if REAL_BITS == 64
    asm volatile("ld.global.L2::256B.v2.f64 {%0, %1}, [%2];" : "=d"(re), "=d"(im) : "l"((ulong)address));
#else
    asm volatile("ld.global.L2::256B.v2.f32 {%0, %1}, [%2];" : "=f"(re), "=f"(im) : "l"((ulong)address));
#endif
    return (real2)(re, im);
#else
    return *address;
#endif
}
