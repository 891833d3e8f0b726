// The scan and the selection in one launch, for small batches on a GPU. A work-group is one team (see teams.h) and
// scans one block, which is one chunk. Only if that is loud does it scan the two adjacent blocks.

// No earlier kernel has reset the trigger count, so the host passes its value as `initial_count`.
kernel void select_blocks(global uint4* triggers, uint capacity, uint initial_count,
                          global const float2* restrict series, Layout layout, global const Power* restrict thresholds,
                          Power threshold, uint mode) {
    local Peak found[3];  // of this block, the next and the previous
    uint chunk = get_group_id(0), number = chunk / layout.blocks, block = chunk % layout.blocks;
    Row row = open_row(series, 0, layout, number, row_threshold(thresholds, threshold, number));
    row.initial_count = initial_count;
#pragma unroll 1
    for (int turn = 0; turn < 3; turn++) {
        int step = turn == 2 ? -1 : turn;
        Span span = chunk_span(layout, chunk + step);
        if (turn > 0 && (found[0].power == 0 || block + step >= layout.blocks)) span.end = 0;
        scan_span(found + turn, row.samples, span, UINT_MAX, row.threshold);
    }
    if (get_local_id(0) != 0 || found[0].power == 0) return;
    Peak peak = found[0], after = found[1], before = found[2];
    if (is_trigger(mode, block, before, peak, after, layout.window)) emit(triggers, capacity, &row, peak.index);
}
