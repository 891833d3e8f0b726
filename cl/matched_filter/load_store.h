// The loads and stores (see fft/pass.h) that turn the inverse FFT into the matched filter.
//
// The first pass multiplies each template by the data and by its norm as it loads. The templates are conjugated, and
// the PSD is already in them or in the data. The product is 0 from the band's end, at most half the transform's length.
//
// The last pass stores only the loud samples, and sets their bits in `bitmap`. The others keep stale values.

typedef struct {
    uint first_template;  // the row of `input` with which the batch begins
    uint first_norm;      // the same for `norms`
    uint row_length;      // of a template, which ends with a zero; the data are at least as long
    uint start;           // bits are set only for samples in [start, end)
    uint end;
    uint words;       // in a row of `bitmap`
    float threshold;  // on the power; if it is negative, every sample is stored
} Batch;

typedef struct {
    global float2* output;
    global const float2* input;
    global const float2* data;
    global const float* norms;
    global uint* bitmap;
    uint length;
    Batch batch;
} Io;
#define IO_PARAMETERS \
    global const float2 *restrict data, global const float *restrict norms, global uint *bitmap, Batch batch
#define IO_INITIALIZER {output, LAST && !FIRST ? output : input, data, norms, bitmap, pass.length, batch}

#define MAX_NONZERO_LENGTH(length) (FIRST ? (length) / 2 : (length))
INLINE uint nonzero_length(Io io) { return FIRST ? io.batch.row_length : UINT_MAX; }

INLINE global const float2* source_row(Io io, uint row) {
    return io.input + (FIRST ? (size_t)(io.batch.first_template + row) * io.batch.row_length : (size_t)row * io.length);
}

INLINE float2 load_point(Io io, uint row, size_t n) {
    // Loads past the row's end read its final zero, so that no branch separates them.
    if (FIRST) n = min((uint)n, io.batch.row_length - 1);
    float2 a = load_column(source_row(io, row) + n);
    if (!FIRST) return a;
    float2 b = io.data[n];
    return (float2)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x) * io.norms[io.batch.first_norm + row];
}

INLINE Complex load_points(Io io, uint row, uint n) {
    Complex value = load_complex(source_row(io, row) + n);
    if (!FIRST) return value;
    float norm = io.norms[io.batch.first_norm + row];
    value = cmul(value, load_complex(io.data + n));
    return complex_of(value.re * norm, value.im * norm);
}

INLINE void store_point(Io io, uint row, size_t n, float2 value) {
    if (LAST && value.x * value.x + value.y * value.y < io.batch.threshold) return;
    (io.output + (size_t)row * io.length)[n] = value;
    uint sample = n;
    if (LAST && sample >= io.batch.start && sample < io.batch.end) {
        atomic_or(io.bitmap + (size_t)row * io.batch.words + sample / 32, 1u << sample % 32);
    }
}

INLINE void store_points(Io io, uint row, uint n, Complex value) {
    if (!LAST || io.batch.threshold < 0) {
        store_complex(value, io.output + (size_t)row * io.length + n);
        return;
    }
#if WIDTH > 1
    if (all(value.re * value.re + value.im * value.im < io.batch.threshold)) return;
#endif
    Lanes re = {value.re}, im = {value.im};
    for (uint i = 0; i < WIDTH; i++) store_point(io, row, n + i, (float2)(re.lane[i], im.lane[i]));
}
