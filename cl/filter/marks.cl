// The peak of each chunk of a series of which only the marked samples are valid. It reads one bit a sample.
// In a chunk with marks the other samples are set to 0, so that select.cl may read all of it.

kernel void scan_marks(global Peak* restrict peaks, global uint4* restrict triggers, global float2* restrict series,
                       global const uint* restrict marks, uint words, Layout layout, float limit) {
    clear_triggers(triggers);
    uint chunk = get_global_id(0);
    if (chunk >= chunk_count(layout)) return;
    Span span = chunk_span(layout, chunk);
    marks += (size_t)span.row * words;
    series += (size_t)span.row * layout.row_length;
    uint begin = layout.start + span.begin, end = layout.start + span.end, any_marks = 0;
    for (uint word = begin / 32; word * 32 < end; word++) any_marks |= marks[word];

    Peak peak = {0, 0};
    if (any_marks) {
        for (uint n = begin; n < end; n++) {
            if (!(marks[n / 32] >> n % 32 & 1)) series[n] = 0;
        }
        peak = scan_samples(series + layout.start, span.begin, span.end, limit);
    }
    peaks[chunk] = peak;
}

// Divides the data by the noise's amplitude. `faulty` gets the first bin that is used and not finite.
kernel void whiten(global float2* restrict whitened, global uint* restrict faulty, global const float2* restrict data,
                   global const float* restrict weights, uint band) {
    uint k = get_global_id(0);
    if (k >= band) return;
    float2 value = weights[k] > 0 ? weights[k] * data[k] : (float2)0;
    if (!(isfinite(value.x) && isfinite(value.y))) atomic_min(faulty, k);
    whitened[k] = value;
}
