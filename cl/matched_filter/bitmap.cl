// The peak of each chunk (see peaks/series.h) of the SNR series, one work-item for each. The FFT's last pass stored
// only the loud samples, and set their bits in `bitmap`, which has `words` words a row. So a quiet chunk costs one bit
// a sample. In a loud chunk the other samples are set to 0, since peaks/select.cl may read all of it.

kernel void scan_bitmap(global Peak* restrict peaks, global uint4* restrict triggers, global float2* restrict series,
                       global const uint* restrict bitmap, uint words, Layout layout, Power threshold) {
    reset_trigger_count(triggers);
    uint chunk = get_global_id(0);
    if (chunk >= chunk_count(layout)) return;
    Span span = chunk_span(layout, chunk);
    bitmap += (size_t)span.row * words;
    series += (size_t)span.row * layout.row_length;
    uint begin = layout.start + span.begin, end = layout.start + span.end, any_bits = 0;
    for (uint word = begin / 32; word * 32 < end; word++) any_bits |= bitmap[word];

    Peak peak = {0, 0};
    if (any_bits) {
        for (uint n = begin; n < end; n++) {
            if (!(bitmap[n / 32] >> n % 32 & 1)) series[n] = 0;
        }
        peak = scan_samples(series + layout.start, span.begin, span.end, threshold);
    }
    peaks[chunk] = peak;
}
