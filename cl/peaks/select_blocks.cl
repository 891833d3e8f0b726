// Both passes in one launch. A work-group is one team, and takes one block, which is one chunk. Only if that is loud
// does it read the two neighbours.

// No earlier kernel has reset the list's count, which stands at `counted`.
kernel void select_blocks(global uint4* triggers, uint capacity, uint counted, global const float2* restrict series,
                          Layout layout, global const Power* restrict limits, Power limit, uint mode) {
    local Contest contests[3];
    uint chunk = get_group_id(0), number = chunk / layout.blocks, block = chunk % layout.blocks;
    Row row = open_row(series, 0, layout, number, row_limit(limits, limit, number));
    row.counted = counted;
#pragma unroll 1
    for (int turn = 0; turn < 3; turn++) {
        int step = turn == 2 ? -1 : turn;
        Span span = chunk_span(layout, chunk + step);
        if (turn > 0 && (contests[0].loudest == 0 || block + step >= layout.blocks)) span.end = 0;
        scan_span(contests + turn, row.samples, span, row.limit);
    }
    if (get_local_id(0) != 0 || contests[0].loudest == 0) return;
    Peak peak = winner_of(contests), after = winner_of(contests + 1), before = winner_of(contests + 2);
    if (is_kept(mode, block, before, peak, after, layout.window)) emit(triggers, capacity, &row, peak.index);
}
