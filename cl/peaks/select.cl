// Appends the triggers, which are the samples above the threshold that a mode keeps, to a list in any order:
//
//   triggers[0]      count, 1 if the count has passed INT_MAX, 1 if a walk gave up, 0
//   triggers[1 + n]  row, index from the row's beginning, the bits of re and im    for n < capacity
//
// The count also rises when the list is full. The host then enlarges the list and launches again. Blocks, chunks and
// their peaks are those of series.h.
// `peaks` holds the chunks' peaks, so only samples near a trigger are read again. If it is null, all are read here.

// In the order of `Mode` in src/peaks/settings.rs. THRESHOLD keeps every sample above the threshold, and WINDOW_MAX
// every block's peak. For the others, see walk_findchirp and is_trigger.
enum { SYMMETRIC, THRESHOLD, FINDCHIRP, WINDOW_MAX, DISTANCE, SYMMETRIC_KEEP_TIES };

typedef struct {
    global const float2* samples;
    global const Peak* peaks;
    Layout layout;
    uint number;
    Power threshold;
    uint initial_count;  // the list's count before this launch: 0 but in select_blocks.cl, where nothing resets it
} Row;

INLINE Row open_row(global const float2* series, global const Peak* peaks, Layout layout, uint row, Power threshold) {
    Row opened = {searched_row(series, layout, row), peaks, layout, row, threshold, 0};
    return opened;
}

INLINE void emit(global uint4* triggers, uint capacity, const Row* row, uint index) {
    global uint* header = (global uint*)triggers;
    uint place = atomic_inc(header) - row->initial_count;
    if (place < capacity)
        triggers[1 + place] = (uint4)(row->number, row->layout.start + index, as_uint2(row->samples[index]));
    // Tells the host before the count can wrap.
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
        // A chunk is scanned if its peak is unknown, or is louder than `best` but lies outside the range.
        Peak peak = {UINT_MAX, UINT_MAX};
        if (row->peaks) peak = row->peaks[chunk];
        if (peak.power > best.power && (peak.index < begin || peak.index >= end)) {
            Span span = chunk_span(row->layout, chunk);
            peak = scan_samples(row->samples, max(span.begin, begin), min(span.end, end), row->threshold);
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

// FINDCHIRP holds one candidate. A louder sample at most a window later replaces it; a sample past that emits it and
// takes its place. That is a sequential walk, but a peak that is louder than the previous block's always
// becomes the candidate, whatever came before. So an independent walk starts at each such peak, and ends at the next.
// It moves a block at a time, since the samples of a block are within a window of each other.
// A step may scan two chunks. After `longest` steps the walk gives up, and the host passes the batch to findchirp.cl.
INLINE void walk_findchirp(global uint4* triggers, uint capacity, const Row* row, uint block, Peak peak, uint longest) {
    Peak candidate = peak;
    uint last = block + longest;
    for (block++; peak.power > 0; block++) {
        if (block > last) {
            atomic_or((global uint*)triggers + 2, 1);
            return;
        }
        Peak next = block_peak(row, block);
        if (candidate.power == 0) {
            candidate = next;
        } else {
            uint beyond = candidate.index + row->layout.window + 1;  // the first sample past the candidate's window
            bool replaced = next.power > candidate.power &&
                            (next.index < beyond || partial_peak(row, block, 0, beyond).power > candidate.power);
            if (!replaced) emit(triggers, capacity, row, candidate.index);
            // If the emitted candidate's window covers the next peak, the new candidate comes from after that window.
            bool is_next_candidate = replaced || next.power == 0 || next.index >= beyond;
            candidate = is_next_candidate ? next : partial_peak(row, block, beyond, UINT_MAX);
        }
        if (next.power > peak.power) return;
        peak = next;
    }
}

INLINE bool suppresses(Peak neighbour, Peak peak, uint window) {
    return neighbour.power > peak.power && abs_diff(neighbour.index, peak.index) < window;
}

// Whether a block's loud peak is a trigger, in the modes that compare only adjacent blocks. In SYMMETRIC a tie goes to
// the earlier block, but a tie of blocks 0 and 1 drops both, as in PyCBC.
INLINE bool is_trigger(uint mode, uint block, Peak before, Peak peak, Peak after, uint window) {
    if (mode == SYMMETRIC)
        return peak.power > before.power && (block == 0 ? peak.power > after.power : peak.power >= after.power);
    if (mode == SYMMETRIC_KEEP_TIES) return peak.power >= before.power && peak.power >= after.power;
    return mode != DISTANCE || !suppresses(before, peak, window) && !suppresses(after, peak, window);
}

// Every mode but THRESHOLD, with one work-item for each block.
kernel void select_peaks(global uint4* triggers, uint capacity, global const Peak* peaks, global const float2* series,
                         Layout layout, global const Power* thresholds, Power threshold, uint mode, uint longest_walk) {
    uint number = (uint)get_global_id(0) / layout.blocks, block = (uint)get_global_id(0) % layout.blocks;
    if (number >= layout.rows) return;
    Row row = open_row(series, peaks, layout, number, row_threshold(thresholds, threshold, number));
    Peak peak = block_peak(&row, block);
    if (peak.power == 0) return;

    Peak before = block_peak(&row, block - 1);
    if (mode == FINDCHIRP) {
        if (peak.power > before.power) walk_findchirp(triggers, capacity, &row, block, peak, longest_walk);
        return;
    }
    Peak after = block_peak(&row, block + 1);
    if (is_trigger(mode, block, before, peak, after, layout.window)) emit(triggers, capacity, &row, peak.index);
}

// THRESHOLD mode, which emits every loud sample. `team` work-items share a chunk.
kernel void select_loud(global uint4* triggers, uint capacity, global const Peak* peaks, global const float2* series,
                        Layout layout, global const Power* thresholds, Power threshold, uint team) {
    size_t chunk = get_global_id(0) / team;
    if (chunk >= chunk_count(layout) || (peaks && peaks[chunk].power == 0)) return;
    Span span = chunk_span(layout, chunk);
    Row row = open_row(series, peaks, layout, span.row, row_threshold(thresholds, threshold, span.row));
    // One float comparison rules out most samples, unless the threshold is so low that loud squares may underflow.
    float cutoff = row.threshold < to_power(SMALLEST_FLOAT_POWER, 0) ? -1 : float_threshold(row.threshold);
    for (uint i = span.begin + get_global_id(0) % team; i < span.end; i += team) {
        if (float_power(row.samples[i]) > cutoff && power_of(row.samples[i]) > row.threshold)
            emit(triggers, capacity, &row, i);
    }
}
