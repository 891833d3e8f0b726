// One pass, for GPUs: a work-group transforms COLUMNS columns, TEAM work-items on each. The values stay in registers,
// and go through local memory between two stages, real parts first. It reads and writes each value once.
//
// A stage is a pass in small, of radix RADIX_s. In its table, row i - 1 has the twiddles of input i.
// Defines: LENGTH, POINTS, DONE (as in Pass), COLUMNS, TEAM, STAGES (at most 8), RADIX_0 and on, LAST_RADIX,
// VALUES (the most in one work-item), PADDED_EVERY, PITCH (a column's length in local memory).

#define ROUNDS(radix) ((POINTS / (radix) + TEAM - 1) / TEAM)
// Runs over this work-item's butterflies b, whose values are v[0] to v[radix - 1].
#define FOR_BUTTERFLIES(radix, statements)                                       \
    UNROLL for (int round = 0; round < ROUNDS(radix); round++) {                 \
        uint b = member + round * TEAM;                                          \
        Complex* v = values + round * (radix);                                   \
        if (POINTS / (radix) % TEAM == 0 || b < POINTS / (radix)) { statements } \
    }
#define FOR_VALUES(radix, statement) FOR_BUTTERFLIES(radix, UNROLL for (int i = 0; i < (radix); i++) { statement; })

#define SOURCE(radix) (b + i * (POINTS / (radix)))
#define TARGET(radix, done) (b / (done) * ((done) * (radix)) + b % (done) + i * (done))
// The padding spreads a butterfly's outputs over the banks.
#define SLOT(point) slots[column * PITCH + (point) + (point) / PADDED_EVERY]

// Neighbouring work-items take what lies side by side in global memory: points of one column, or columns.
#define DEAL(is_along)                                                                 \
    column = (is_along) ? get_local_id(0) / TEAM % COLUMNS : get_local_id(0) % COLUMNS, \
    member = (is_along) ? get_local_id(0) % TEAM : get_local_id(0) / COLUMNS % TEAM

#define EXCHANGE(part, before, done, radix)                        \
    DEAL(was_along);                                               \
    FOR_VALUES(before, SLOT(TARGET(before, done)) = v[i].part)     \
    barrier(CLK_LOCAL_MEM_FENCE);                                  \
    DEAL(FIRST);                                                   \
    FOR_VALUES(radix, v[i].part = SLOT(SOURCE(radix)))

// From the stage of radix `before` to the next.
#define NEXT_STAGE(before, done, radix)                                                                   \
    if ((done) > 1) barrier(CLK_LOCAL_MEM_FENCE);                                                         \
    was_along = (done) == 1 ? NEXT_ROW : FIRST;                                                           \
    EXCHANGE(re, before, done, radix)                                                                     \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                         \
    EXCHANGE(im, before, done, radix)                                                                     \
    FOR_BUTTERFLIES(radix, {                                                                              \
        UNROLL for (int i = 1; i < (radix); i++) {                                                        \
            v[i] = times(v[i], broadcast(stage_twiddles[(i - 1) * (done) * (before) + b % ((done) * (before))])); \
        }                                                                                                 \
        PASTE(transform_, radix)(v);                                                                      \
    })                                                                                                    \
    stage_twiddles += ((radix) - 1) * (done) * (before);

#define DONE_1 RADIX_0
#define DONE_2 (DONE_1 * RADIX_1)
#define DONE_3 (DONE_2 * RADIX_2)
#define DONE_4 (DONE_3 * RADIX_3)
#define DONE_5 (DONE_4 * RADIX_4)
#define DONE_6 (DONE_5 * RADIX_5)

kernel __attribute__((reqd_work_group_size(COLUMNS * TEAM, 1, 1))) void transform_groups(
    global real2* output, global const real2* restrict input, global const real2* restrict stage_twiddles,
    global const real2* restrict pass_twiddles, Pass given, END_PARAMETERS) {
    local real slots[COLUMNS * PITCH];
    Pass pass = {LENGTH, POINTS, DONE, given.rows};
    Ends ends = ENDS;
    Columns columns = columns_of(pass, get_group_id(0), COLUMNS);
    Complex values[VALUES];
    uint column, member;
    bool was_along;

    DEAL(NEXT_ROW);
    // Columns past the end repeat the last one, which keeps branches from between the loads.
    uint taken = min(column, columns.count - 1), source = columns.source + taken * NEXT_SOURCE;
    FOR_VALUES(RADIX_0, {
        uint n = source + SOURCE(RADIX_0) * (LENGTH / POINTS);
        bool is_there = i * (LENGTH / RADIX_0) < MOST_EXTENT(LENGTH);
        v[i] = broadcast(is_there ? load_point(ends, columns.row + taken * NEXT_ROW, n) : (real2)0);
    })
    FOR_BUTTERFLIES(RADIX_0, {
        if (!FIRST) {
            global const real2* table = pass_twiddles + columns.inner + taken;
            Complex common = broadcast(table[b * DONE]);
            UNROLL for (int i = 0; i < RADIX_0; i++) {
                v[i] = times(v[i], i == 0 ? common : times(common, broadcast(table[(POINTS / RADIX_0 + i) * DONE])));
            }
        }
        PASTE(transform_, RADIX_0)(v);
    })
    // In place, nothing may be written before all is read.
    if (LAST && !FIRST) barrier(CLK_GLOBAL_MEM_FENCE);
#if STAGES > 1
    NEXT_STAGE(RADIX_0, 1, RADIX_1)
#endif
#if STAGES > 2
    NEXT_STAGE(RADIX_1, DONE_1, RADIX_2)
#endif
#if STAGES > 3
    NEXT_STAGE(RADIX_2, DONE_2, RADIX_3)
#endif
#if STAGES > 4
    NEXT_STAGE(RADIX_3, DONE_3, RADIX_4)
#endif
#if STAGES > 5
    NEXT_STAGE(RADIX_4, DONE_4, RADIX_5)
#endif
#if STAGES > 6
    NEXT_STAGE(RADIX_5, DONE_5, RADIX_6)
#endif
#if STAGES > 7
    NEXT_STAGE(RADIX_6, DONE_6, RADIX_7)
#endif

    if (column >= columns.count) return;
    uint row = columns.row + column * NEXT_ROW, target = columns.target + column * NEXT_TARGET(pass);
    FOR_VALUES(LAST_RADIX, store_point(ends, row, target + SOURCE(LAST_RADIX) * DONE, (real2)(v[i].re, v[i].im)))
}
