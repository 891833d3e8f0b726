// The peak of each chunk (see series.h), for GPUs, with one team of teams.h for each. Reads 8 bytes a sample.
//
// Defines:
//   GROUP_SIZE  work-items in a work-group, a multiple of TEAM

#define TEAMS (GROUP_SIZE / TEAM)

kernel void scan_teams(global Peak* restrict peaks, global uint4* restrict triggers,
                       global const float2* restrict series, Layout layout, global const Power* restrict thresholds,
                       Power threshold) {
    local Peak found[TEAMS];
    uint team = get_local_id(0) / TEAM, chunk = get_group_id(0) * TEAMS + team;
    bool exists = chunk < chunk_count(layout);
    reset_trigger_count(triggers);
    Span span = chunk_span(layout, chunk);
    // A team without a chunk scans an empty span, since it must reach the barriers.
    if (!exists) span.row = span.end = 0;
    threshold = row_threshold(thresholds, threshold, span.row);
    scan_span(found + team, searched_row(series, layout, span.row), span, CHUNK, threshold);
    if (exists && get_local_id(0) % TEAM == 0) peaks[chunk] = found[team];
}
