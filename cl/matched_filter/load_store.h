// The ends of the filter's transform. The first pass multiplies a template by the data as it reads. The last stores
// only loud samples, in place, and sets their bits in `marks`; the rest of the series is then not valid.

typedef struct {
    uint first_template;
    uint band;  // the length of a template's row, and of the data
    uint start;
    uint end;
    uint words;  // in a row of `marks`
    float limit;  // on the power; negative to store the whole series, with no marks
} Search;

#define END_PARAMETERS global const float2 *restrict data, global uint *marks, Search search
typedef struct {
    global float2* output;
    global const float2* input;
    global const float2* data;
    global uint* marks;
    uint length;
    Search search;
} Ends;
#define ENDS {output, LAST && !FIRST ? output : input, data, marks, pass.length, search}

#define MOST_EXTENT(length) (FIRST ? (length) / 2 : (length))
INLINE uint extent_of(Ends ends) { return FIRST ? ends.search.band : UINT_MAX; }

INLINE global const float2* source_row(Ends ends, uint row) {
    return ends.input +
           (FIRST ? (size_t)(ends.search.first_template + row) * ends.search.band : (size_t)row * ends.length);
}

INLINE float2 load_point(Ends ends, uint row, uint n) {
    // A row ends with a zero. Reading that keeps branches from between the loads.
    if (FIRST) n = min(n, ends.search.band - 1);
    float2 a = source_row(ends, row)[n];
    if (!FIRST) return a;
    float2 b = ends.data[n];
    return (float2)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

INLINE Complex load_points(Ends ends, uint row, uint n) {
    Complex value = load_complex(source_row(ends, row) + n);
    return FIRST ? times(value, load_complex(ends.data + n)) : value;
}

INLINE void store_point(Ends ends, uint row, uint n, float2 value) {
    if (LAST && value.x * value.x + value.y * value.y < ends.search.limit) return;
    (ends.output + (size_t)row * ends.length)[n] = value;
    if (LAST && n >= ends.search.start && n < ends.search.end) {
        atomic_or(ends.marks + (size_t)row * ends.search.words + n / 32, 1u << n % 32);
    }
}

INLINE void store_points(Ends ends, uint row, uint n, Complex value) {
    if (!LAST || ends.search.limit < 0) {
        store_complex(value, ends.output + (size_t)row * ends.length + n);
        return;
    }
#if WIDTH > 1
    if (all(value.re * value.re + value.im * value.im < ends.search.limit)) return;
#endif
    Lanes re = {value.re}, im = {value.im};
    for (uint i = 0; i < WIDTH; i++) store_point(ends, row, n + i, (float2)(re.lane[i], im.lane[i]));
}
