// The peak of each chunk (see series.h), for CPUs. A work-item finds a chunk's greatest power with vectors, and looks
// for its index only if it is loud, while the chunk is still in the cache. Reads 8 bytes a sample.
//
// Defines:
//   CHUNK         the longest chunk
//   WIDTH         floats in a vector; the swizzle below needs 16
//   ITEM_SAMPLES  about how many samples one work-item reads

#define SAMPLES_PER_VECTOR (WIDTH / 2)
#define CHUNKS_PER_ITEM ((ITEM_SAMPLES + CHUNK - 1) / CHUNK)

// Each sample's power after scaling, in both of its lanes.
INLINE lanes powers_at(global const float2* samples, float scale) {
    lanes parts = scale * load_lanes((global const float*)samples);
    lanes squares = parts * parts;
    return squares + squares.s1032547698badcfe;
}

// The peak of [begin, end), from the powers of the samples times 2^-exponent.
INLINE Peak scan_scaled(global const float2* samples, uint begin, uint end, Power threshold, int exponent) {
    if (end - begin < SAMPLES_PER_VECTOR) return scan_samples(samples, begin, end, threshold);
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
    if (power < INFINITY && to_power(power, 2 * exponent) <= threshold) return quiet;
    if (power == INFINITY || power == SMALLEST_FLOAT_POWER) return scan_wide(samples, begin, end, 1, threshold);
    while (begin < last && !any(powers_at(samples + begin, scale) == power)) begin += SAMPLES_PER_VECTOR;
    return scan_samples(samples, begin, min(begin + SAMPLES_PER_VECTOR, end), threshold);
}

// If the threshold is far from 1, the samples are scaled by about its inverse, so that they rarely need `scan_wide`.
// The clamp keeps samples near 1 in range, and keeps subnormal parts, which a device may flush, too small to matter.
INLINE Peak scan_chunk(global const float2* samples, uint begin, uint end, Power threshold) {
    int exponent = ((int)(threshold >> 23) - 255) / 2;
    if (threshold == 0 || abs(exponent) < 30) return scan_scaled(samples, begin, end, threshold, 0);
    return scan_scaled(samples, begin, end, threshold, clamp(exponent, -45, 30));
}

kernel void scan_vectors(global Peak* restrict peaks, global uint4* restrict triggers,
                         global const float2* restrict series, Layout layout, global const Power* restrict thresholds,
                         Power threshold) {
    reset_trigger_count(triggers);
    uint first = get_global_id(0) * CHUNKS_PER_ITEM;
    for (uint chunk = first; chunk < min(first + CHUNKS_PER_ITEM, chunk_count(layout)); chunk++) {
        Span span = chunk_span(layout, chunk);
        Power own_threshold = row_threshold(thresholds, threshold, span.row);
        peaks[chunk] = scan_chunk(searched_row(series, layout, span.row), span.begin, span.end, own_threshold);
    }
}
