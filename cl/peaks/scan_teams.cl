// The peak of each chunk, a team for each. Reads 8 bytes a sample.
// Defines: GROUP_SIZE (a multiple of TEAM).

#define TEAMS (GROUP_SIZE / TEAM)

kernel void scan_teams(global Peak* restrict peaks, global uint4* restrict triggers,
                       global const float2* restrict series, Layout layout, global const Power* restrict limits,
                       Power limit) {
    local Contest contests[TEAMS];
    uint team = get_local_id(0) / TEAM, chunk = get_group_id(0) * TEAMS + team;
    bool exists = chunk < chunk_count(layout);
    clear_triggers(triggers);
    Span span = chunk_span(layout, chunk);
    if (!exists) span.row = span.end = 0;
    scan_span(contests + team, searched_row(series, layout, span.row), span, row_limit(limits, limit, span.row));
    if (exists && get_local_id(0) % TEAM == 0) peaks[chunk] = winner_of(contests + team);
}
