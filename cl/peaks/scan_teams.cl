// The peak of each chunk, for GPUs: TEAM neighbouring work-items read one chunk side by side.
// Reads 8 bytes a sample. Only loud work-items join the reduction, so noise costs three barriers and nothing else.
// Defines: CHUNK (the longest chunk), TEAM (divides CHUNK and GROUP_SIZE), GROUP_SIZE.

#define TEAMS (GROUP_SIZE / TEAM)
#define STEPS (CHUNK / TEAM)
#define IN_FLIGHT (STEPS < 16 ? STEPS : 16)

kernel void scan_teams(global Peak* restrict peaks, global uint4* restrict triggers,
                       global const float2* restrict series, Layout layout, global const float* restrict limits,
                       float limit) {
    // Powers are not negative, so their bits order as they do.
    local uint loudest[TEAMS], earliest[TEAMS];
    uint team = get_local_id(0) / TEAM, member = get_local_id(0) % TEAM;
    uint chunk = get_group_id(0) * TEAMS + team;
    bool exists = chunk < chunk_count(layout);
    clear_triggers(triggers);
    if (member == 0) {
        loudest[team] = 0;
        earliest[team] = UINT_MAX;
    }

    Peak peak = {0, 0};
    Span span = chunk_span(layout, chunk);
    if (exists && span.begin < span.end) {
        global const float2* samples = searched_row(series, layout, span.row);
        float best = row_limit(limits, limit, span.row);
        for (uint first = span.begin + member; first < span.end; first += IN_FLIGHT * TEAM) {
            // Reading the last sample again is harmless, and keeps branches from between the loads.
            float2 loaded[IN_FLIGHT];
#pragma unroll
            for (uint step = 0; step < IN_FLIGHT; step++)
                loaded[step] = samples[min(first + step * TEAM, span.end - 1)];
#pragma unroll
            for (uint step = 0; step < IN_FLIGHT; step++) {
                float power = power_of(loaded[step]);
                if (power > best) {
                    best = peak.power = power;
                    peak.index = min(first + step * TEAM, span.end - 1);
                }
            }
        }
    }

    barrier(CLK_LOCAL_MEM_FENCE);
    if (peak.power > 0) atomic_max(&loudest[team], as_uint(peak.power));
    barrier(CLK_LOCAL_MEM_FENCE);
    if (peak.power > 0 && as_uint(peak.power) == loudest[team]) atomic_min(&earliest[team], peak.index);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (exists && member == 0) {
        Peak result = {as_float(loudest[team]), earliest[team]};
        peaks[chunk] = result;
    }
}
