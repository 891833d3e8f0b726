// How a batch is divided, in which each row is one complex series, and the scalar search for a peak.
//
//   samples  | not searched |<------------- `length` samples from `start` ------------->| not searched |
//   blocks                  |           0           |           1           |     2     |
//   chunks                  |     0     |     1     |     2     |     3     |     4     | 5 is empty
//
// A block is one window long, and chunks are numbered through the whole batch. A sample is loud if its power is above
// the threshold, and quiet otherwise. A scan kernel stores each chunk's peak, and select.cl turns those into triggers.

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

// The loudest sample of a range, the earliest if several tie. A quiet range has power 0 and any index.
typedef struct {
    Power power;
    uint index;
} Peak;

// The samples [begin, end) of a row.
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

// `each` is null if all rows have the `common` threshold.
INLINE Power row_threshold(global const Power* each, Power common, uint row) { return each ? each[row] : common; }

// The peak of every `step`th sample, at any magnitude.
INLINE Peak scan_wide(global const float2* samples, uint begin, uint end, uint step, Power threshold) {
    Peak peak = {0, 0};
#pragma unroll 1
    for (uint i = begin; i < end; i += step) {
        Power power = wide_power(samples[i]);
        if (power > threshold) {
            threshold = peak.power = power;
            peak.index = i;
        }
    }
    return peak;
}

// The peak of samples that were scanned in float, with a running maximum that began at `float_threshold` and ended at
// `greatest`. Scans them again if a square overflowed, or if a sample may be loud although its square underflows.
INLINE Peak finish_scan(float greatest, uint index, global const float2* samples, uint begin, uint end, uint step,
                        Power threshold) {
    Peak peak = {greatest > float_threshold(threshold) ? to_power(greatest, 0) : 0, index};
    bool is_in_range = greatest < INFINITY && max(peak.power, threshold) >= to_power(SMALLEST_FLOAT_POWER, 0);
    return is_in_range ? peak : scan_wide(samples, begin, end, step, threshold);
}

// The peak of [begin, end). A NaN fails every comparison, so it is skipped.
INLINE Peak scan_samples(global const float2* samples, uint begin, uint end, Power threshold) {
    float greatest = float_threshold(threshold);
    uint index = 0;
    for (uint i = begin; i < end; i++) {
        float power = float_power(samples[i]);
        if (power > greatest) greatest = power, index = i;
    }
    return finish_scan(greatest, index, samples, begin, end, 1, threshold);
}

// Each scan kernel does this, which saves the host a transfer.
INLINE void reset_trigger_count(global uint4* triggers) {
    if (get_global_id(0) == 0) triggers[0] = 0;
}
