// The peak of each chunk, for CPUs: a work-item finds the greatest power of CHUNKS_PER_ITEM chunks with vectors,
// and looks for its index only where it is loud, while the chunk is still in the cache. Reads 8 bytes a sample.
// Defines: CHUNK (the longest chunk), WIDTH (16), ITEM_SAMPLES (about what one work-item reads).

#define SAMPLES_PER_VECTOR (WIDTH / 2)
#define CHUNKS_PER_ITEM ((ITEM_SAMPLES + CHUNK - 1) / CHUNK)

// Each sample's power, in both of its lanes.
INLINE lanes powers_at(global const float2* samples) {
    lanes parts = load_lanes((global const float*)samples);
    lanes squares = parts * parts;
    return squares + squares.s1032547698badcfe;
}

INLINE Peak scan_chunk(global const float2* samples, uint begin, uint end, float limit) {
    if (end - begin < SAMPLES_PER_VECTOR) return scan_samples(samples, begin, end, limit);
    // The last vector overlaps the one before it.
    uint last = end - SAMPLES_PER_VECTOR;
    lanes greatest = powers_at(samples + last);
    greatest = greatest > 0 ? greatest : 0;
    for (uint i = begin; i < last; i += SAMPLES_PER_VECTOR) {
        lanes powers = powers_at(samples + i);
        greatest = powers > greatest ? powers : greatest;
    }
    float power = max_lanes(greatest);
    if (power <= limit) return scan_samples(samples, begin, begin, limit);
    while (begin < last && !any(powers_at(samples + begin) == power)) begin += SAMPLES_PER_VECTOR;
    return scan_samples(samples, begin, min(begin + SAMPLES_PER_VECTOR, end), limit);
}

kernel void scan_vectors(global Peak* restrict peaks, global uint4* restrict triggers,
                         global const float2* restrict series, Layout layout, global const float* restrict limits,
                         float limit) {
    clear_triggers(triggers);
    uint first = get_global_id(0) * CHUNKS_PER_ITEM;
    for (uint chunk = first; chunk < min(first + CHUNKS_PER_ITEM, chunk_count(layout)); chunk++) {
        Span span = chunk_span(layout, chunk);
        float quiet = row_limit(limits, limit, span.row);
        peaks[chunk] = scan_chunk(searched_row(series, layout, span.row), span.begin, span.end, quiet);
    }
}
