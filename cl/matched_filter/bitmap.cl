// The peak of each chunk of a series of which only the marked samples are valid. It reads one bit a sample.
// In a chunk with marks the other samples are set to 0, so that select.cl may read all of it.

kernel void scan_marks(global Peak* restrict peaks, global uint4* restrict triggers, global float2* restrict series,
                       global const uint* restrict marks, uint words, Layout layout, Power limit) {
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
