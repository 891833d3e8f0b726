// The peak of each chunk, for CPUs: a work-item finds the greatest power of CHUNKS_PER_ITEM chunks with vectors,
// and looks for its index only where it is loud, while the chunk is still in the cache. Reads 8 bytes a sample.
// Defines: CHUNK (the longest chunk), WIDTH (16), ITEM_SAMPLES (about what one work-item reads).

#define SAMPLES_PER_VECTOR (WIDTH / 2)
#define CHUNKS_PER_ITEM ((ITEM_SAMPLES + CHUNK - 1) / CHUNK)

// Each sample's power after scaling, in both of its lanes.
INLINE lanes powers_at(global const float2* samples, float scale) {
    lanes parts = scale * load_lanes((global const float*)samples);
    lanes squares = parts * parts;
    return squares + squares.s1032547698badcfe;
}

// Divides the samples by 2^exponent before it squares them.
INLINE Peak scan_scaled(global const float2* samples, uint begin, uint end, Power limit, int exponent) {
    if (end - begin < SAMPLES_PER_VECTOR) return scan_samples(samples, begin, end, limit);
    float scale = as_float((127 - exponent) << 23);
    // The last vector overlaps the one before it.
    uint last = end - SAMPLES_PER_VECTOR;
    lanes greatest = powers_at(samples + last, scale);
    greatest = greatest > SMALLEST_FLOAT_POWER ? greatest : SMALLEST_FLOAT_POWER;
    for (uint i = begin; i < last; i += SAMPLES_PER_VECTOR) {
        lanes powers = powers_at(samples + i, scale);
        greatest = powers > greatest ? powers : greatest;
    }
    float power = max_lanes(greatest);
    Peak quiet = {0, 0};
    if (power < INFINITY && widened(power, 2 * exponent) <= limit) return quiet;
    if (power == INFINITY || power == SMALLEST_FLOAT_POWER) return scan_wide(samples, begin, end, 1, limit);
    while (begin < last && !any(powers_at(samples + begin, scale) == power)) begin += SAMPLES_PER_VECTOR;
    return scan_samples(samples, begin, min(begin + SAMPLES_PER_VECTOR, end), limit);
}

// Far from 1, samples are divided by about the threshold, so that they can stay with vectors. The bounds keep ordinary
// samples in range under an extreme threshold, and subnormal parts, which a device may flush, too small to count.
INLINE Peak scan_chunk(global const float2* samples, uint begin, uint end, Power limit) {
    int exponent = ((int)(limit >> 23) - 255) / 2;
    if (limit == 0 || abs(exponent) < 30) return scan_scaled(samples, begin, end, limit, 0);
    return scan_scaled(samples, begin, end, limit, clamp(exponent, -45, 30));
}

kernel void scan_vectors(global Peak* restrict peaks, global uint4* restrict triggers,
                         global const float2* restrict series, Layout layout, global const Power* restrict limits,
                         Power limit) {
    clear_triggers(triggers);
    uint first = get_global_id(0) * CHUNKS_PER_ITEM;
    for (uint chunk = first; chunk < min(first + CHUNKS_PER_ITEM, chunk_count(layout)); chunk++) {
        Span span = chunk_span(layout, chunk);
        Power quiet = row_limit(limits, limit, span.row);
        peaks[chunk] = scan_chunk(searched_row(series, layout, span.row), span.begin, span.end, quiet);
    }
}
