// The peak of a span, for GPUs: TEAM neighbouring work-items read it side by side. Only loud ones join the reduction,
// so noise costs three barriers and nothing else.
// Defines: CHUNK (the longest span), TEAM (divides CHUNK).

#define STEPS (CHUNK / TEAM)
#define IN_FLIGHT (STEPS < 16 ? STEPS : 16)

typedef struct {
    Power loudest;
    uint earliest;
} Contest;

// The whole work-group must call it. It leaves the peak in `contest`.
INLINE void scan_span(local Contest* contest, global const float2* samples, Span span, Power limit) {
    uint member = get_local_id(0) % TEAM;
    if (member == 0) contest->loudest = 0, contest->earliest = UINT_MAX;
    float greatest = float_limit(limit);
    uint index = 0;
    for (uint first = span.begin + member; first < span.end; first += IN_FLIGHT * TEAM) {
        // Reading the last sample again is harmless, and keeps branches from between the loads.
        float2 loaded[IN_FLIGHT];
        UNROLL for (uint step = 0; step < IN_FLIGHT; step++) {
            loaded[step] = samples[min(first + step * TEAM, span.end - 1)];
        }
        UNROLL for (uint step = 0; step < IN_FLIGHT; step++) {
            float power = float_power(loaded[step]);
            if (power > greatest) greatest = power, index = min(first + step * TEAM, span.end - 1);
        }
    }
    Peak peak = finish_scan(greatest, index, samples, span.begin + member, span.end, TEAM, limit);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (peak.power > 0) atomic_max(&contest->loudest, peak.power);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (peak.power > 0 && peak.power == contest->loudest) atomic_min(&contest->earliest, peak.index);
    barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE Peak winner_of(local const Contest* contest) {
    Peak peak = {contest->loudest, contest->earliest};
    return peak;
}
