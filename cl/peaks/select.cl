// Applies a mode's rule and appends the triggers. `peaks` holds the chunks' peaks, so that only samples near a trigger
// are read again; if it is null, everything comes from the samples.
// The count always goes up, also when the list is full: the host then makes room and launches again.

enum { SYMMETRIC, SYMMETRIC_KEEP_TIES, WINDOW_MAX, DISTANCE, FINDCHIRP };

typedef struct {
    global const float2* samples;
    global const Peak* peaks;
    Layout layout;
    uint number;
    Power limit;
    uint counted;  // the list's count before its first record
} Row;

INLINE Row open_row(global const float2* series, global const Peak* peaks, Layout layout, uint number, Power limit) {
    Row row = {searched_row(series, layout, number), peaks, layout, number, limit, 0};
    return row;
}

INLINE void emit(global uint4* triggers, uint capacity, const Row* row, uint index) {
    global uint* header = (global uint*)triggers;
    uint place = atomic_inc(header) - row->counted;
    if (place < capacity)
        triggers[1 + place] = (uint4)(row->number, row->layout.start + index, as_uint2(row->samples[index]));
    // The count must not wrap unnoticed.
    if (place == INT_MAX) atomic_inc(header + 1);
}

INLINE uint first_chunk(const Row* row, uint block) {
    return (row->number * row->layout.blocks + block) * row->layout.chunks_per_block;
}

// The peak of the samples of `block` that lie in [begin, end).
INLINE Peak partial_peak(const Row* row, uint block, uint begin, uint end) {
    Peak best = {0, 0};
    for (uint part = 0; part < row->layout.chunks_per_block; part++) {
        uint chunk = first_chunk(row, block) + part;
        Peak peak = {UINT_MAX, UINT_MAX};
        if (row->peaks) peak = row->peaks[chunk];
        if (peak.power > best.power && (peak.index < begin || peak.index >= end)) {
            Span span = chunk_span(row->layout, chunk);
            peak = scan_samples(row->samples, max(span.begin, begin), min(span.end, end), row->limit);
        }
        if (peak.power > best.power) best = peak;
    }
    return best;
}

// A block before the first or after the last is quiet.
INLINE Peak block_peak(const Row* row, uint block) {
    Peak best = {0, 0};
    if (block >= row->layout.blocks) return best;
    if (!row->peaks) return partial_peak(row, block, 0, UINT_MAX);
    for (uint part = 0; part < row->layout.chunks_per_block; part++) {
        Peak peak = row->peaks[first_chunk(row, block) + part];
        if (peak.power > best.power) best = peak;
    }
    return best;
}

// The findchirp walk looks sequential, but a peak that is louder than the one before it becomes the candidate whatever
// happened earlier. So a walk starts at each such peak, and ends at the next. It moves a block at a time, since samples
// in one block are within a window of each other.
INLINE void walk_findchirp(global uint4* triggers, uint capacity, const Row* row, uint block, Peak peak) {
    Peak candidate = peak;
    for (block++; peak.power > 0; block++) {
        Peak next = block_peak(row, block);
        if (candidate.power == 0) {
            candidate = next;
        } else {
            uint beyond = candidate.index + row->layout.window + 1;
            bool replaced = next.power > candidate.power &&
                            (next.index < beyond || partial_peak(row, block, 0, beyond).power > candidate.power);
            if (!replaced) emit(triggers, capacity, row, candidate.index);
            bool takes_over = replaced || next.power == 0 || next.index >= beyond;
            candidate = takes_over ? next : partial_peak(row, block, beyond, UINT_MAX);
        }
        if (next.power > peak.power) return;
        peak = next;
    }
}

INLINE bool hides(Peak neighbour, Peak peak, uint window) {
    return neighbour.power > peak.power && abs_diff(neighbour.index, peak.index) < window;
}

// Whether a block's loud peak is a trigger, in the modes that look no further than its neighbours.
INLINE bool is_kept(uint mode, uint block, Peak before, Peak peak, Peak after, uint window) {
    if (mode == SYMMETRIC)
        return peak.power > before.power && (block == 0 ? peak.power > after.power : peak.power >= after.power);
    if (mode == SYMMETRIC_KEEP_TIES) return peak.power >= before.power && peak.power >= after.power;
    return mode != DISTANCE || !hides(before, peak, window) && !hides(after, peak, window);
}

// One work-item a block.
kernel void select_peaks(global uint4* triggers, uint capacity, global const Peak* peaks, global const float2* series,
                         Layout layout, global const Power* limits, Power limit, uint mode) {
    uint number = (uint)get_global_id(0) / layout.blocks, block = (uint)get_global_id(0) % layout.blocks;
    if (number >= layout.rows) return;
    Row row = open_row(series, peaks, layout, number, row_limit(limits, limit, number));
    Peak peak = block_peak(&row, block);
    if (peak.power == 0) return;

    Peak before = block_peak(&row, block - 1);
    if (mode == FINDCHIRP) {
        if (peak.power > before.power) walk_findchirp(triggers, capacity, &row, block, peak);
        return;
    }
    Peak after = block_peak(&row, block + 1);
    if (is_kept(mode, block, before, peak, after, layout.window)) emit(triggers, capacity, &row, peak.index);
}

// Every loud sample. `team` work-items share a chunk.
kernel void select_loud(global uint4* triggers, uint capacity, global const Peak* peaks, global const float2* series,
                        Layout layout, global const Power* limits, Power limit, uint team) {
    size_t chunk = get_global_id(0) / team;
    if (chunk >= chunk_count(layout) || (peaks && peaks[chunk].power == 0)) return;
    Span span = chunk_span(layout, chunk);
    Row row = open_row(series, peaks, layout, span.row, row_limit(limits, limit, span.row));
    // One comparison of floats rules out most samples, unless even a square that underflows may be loud.
    float quiet = row.limit < widened(SMALLEST_FLOAT_POWER, 0) ? -1 : float_limit(row.limit);
    for (uint i = span.begin + get_global_id(0) % team; i < span.end; i += team) {
        if (float_power(row.samples[i]) > quiet && power_of(row.samples[i]) > row.limit) emit(triggers, capacity, &row, i);
    }
}
