// The peak of a span, for GPUs. A team of adjacent work-items reads consecutive samples, so that the loads coalesce.
// Only work-items that saw a loud sample take part in the reduction, so noise costs just its three barriers.
//
// Defines:
//   TEAM   work-items in a team
//   CHUNK  the usual length of a span, a multiple of TEAM; it sets only how many loads are issued together

#define LOADS (CHUNK / TEAM < 16 ? CHUNK / TEAM : 16)

// Leaves the peak in `result`, of which each team has its own. The whole work-group must call it.
// `longest` is a constant bound on the span's length.
INLINE void scan_span(local Peak* result, global const float2* samples, Span span, uint longest, Power threshold) {
    uint member = get_local_id(0) % TEAM;
    if (member == 0) result->power = 0, result->index = UINT_MAX;
    float greatest = float_threshold(threshold);
    uint index = 0;
    for (uint first = span.begin + member; first < span.end; first += LOADS * TEAM) {
        // Loads past the end repeat the last sample, so that no branch separates them.
        float2 loaded[LOADS];
        UNROLL for (uint step = 0; step < LOADS; step++) loaded[step] = samples[min(first + step * TEAM, span.end - 1)];
        UNROLL for (uint step = 0; step < LOADS; step++) {
            float power = float_power(loaded[step]);
            if (power > greatest) greatest = power, index = min(first + step * TEAM, span.end - 1);
        }
        // Lets the compiler remove the loop. With short windows, instructions and not loads bound the speed.
        if (longest <= LOADS * TEAM) break;
    }
    Peak peak = finish_scan(greatest, index, samples, span.begin + member, span.end, TEAM, threshold);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (peak.power > 0) atomic_max(&result->power, peak.power);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (peak.power > 0 && peak.power == result->power) atomic_min(&result->index, peak.index);
    barrier(CLK_LOCAL_MEM_FENCE);
}
