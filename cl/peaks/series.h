// The searched part of a series, cut into blocks of one window and those into chunks.
// The trigger list starts with a header, (count, overflowed, 0, 0); records (row, index, re, im) follow, unordered.

typedef struct {
    uint rows;
    uint row_length;
    uint start;
    uint length;  // of the searched range; indices in kernels count from its start
    uint window;
    uint blocks;  // in a row
    uint chunks_per_block;
    uint chunk_length;
} Layout;

// The loudest sample of a range, the earliest if several tie. A quiet range has power 0, since it hides nothing.
typedef struct {
    Power power;
    uint index;
} Peak;

typedef struct {
    uint row;
    uint begin;
    uint end;
} Span;

INLINE global const float2* searched_row(global const float2* series, Layout layout, uint row) {
    return series + (size_t)row * layout.row_length + layout.start;
}

INLINE uint chunk_count(Layout layout) { return layout.rows * layout.blocks * layout.chunks_per_block; }

// Chunks in the short last block of a row may be empty.
INLINE Span chunk_span(Layout layout, uint chunk) {
    uint block = chunk / layout.chunks_per_block;
    uint block_begin = block % layout.blocks * layout.window;
    uint block_end = min(block_begin + layout.window, layout.length);
    uint begin = min(block_begin + chunk % layout.chunks_per_block * layout.chunk_length, block_end);
    Span span = {block / layout.blocks, begin, min(begin + layout.chunk_length, block_end)};
    return span;
}

// `limits` has the squared threshold of each row, or is null if they all share `limit`.
INLINE Power row_limit(global const Power* limits, Power limit, uint row) { return limits ? limits[row] : limit; }

// The peak of every `step`th sample, at any magnitude.
INLINE Peak scan_wide(global const float2* samples, uint begin, uint end, uint step, Power limit) {
    Peak peak = {0, 0};
#pragma unroll 1
    for (uint i = begin; i < end; i += step) {
        Power power = wide_power(samples[i]);
        if (power > limit) {
            limit = peak.power = power;
            peak.index = i;
        }
    }
    return peak;
}

// Ends a scan of the same samples in float, which started from `float_limit` and rose to `greatest` at `index`.
// It scans again if a square overflowed, or if a sample may be loud although its square underflows.
INLINE Peak finish_scan(float greatest, uint index, global const float2* samples, uint begin, uint end, uint step,
                        Power limit) {
    bool is_loud = greatest > float_limit(limit);
    if (is_loud ? greatest == INFINITY : limit < widened(SMALLEST_FLOAT_POWER, 0))
        return scan_wide(samples, begin, end, step, limit);
    Peak peak = {is_loud ? widened(greatest, 0) : 0, index};
    return peak;
}

// A NaN fails every comparison, so it neither wins nor hides another sample.
INLINE Peak scan_samples(global const float2* samples, uint begin, uint end, Power limit) {
    float greatest = float_limit(limit);
    uint index = 0;
    for (uint i = begin; i < end; i++) {
        float power = float_power(samples[i]);
        if (power > greatest) greatest = power, index = i;
    }
    return finish_scan(greatest, index, samples, begin, end, 1, limit);
}

INLINE void clear_triggers(global uint4* triggers) {
    if (get_global_id(0) == 0) triggers[0] = 0;
}
