// One pass of the FFT (see pass.h), for GPUs. A work-group transforms one tile, with one load and one store a value.
//
// A column's DFT is itself a Stockham FFT, with the values in registers. In a stage of radix R and span S, butterfly b
//   reads point b + i POINTS / R, for i < R, times stage_twiddles[i - 1][b % S] if i > 0;
//   writes point (b / S) S R + b % S + i S.
// Between stages the values pass through local memory. Real and imaginary parts take turns, which halves its size.
//
//   exchange[COLUMNS][PITCH]:  | PAD_EVERY points | gap | PAD_EVERY points | gap | ...   The gaps avoid bank conflicts.
//
// Defines:
//   LENGTH, POINTS, SPAN  the fields of PassShape, as constants
//   COLUMNS               columns in a tile
//   ITEMS_PER_COLUMN      work-items that share a column's butterflies
//   VALUES                the most values that a work-item holds in any stage
//   STAGES                the number of stages, at most 8
//   RADIX_s, SPAN_s       the radix of stage s, and the product of the radices before it
//   LAST_RADIX            the radix of the last stage
//   PITCH, PAD_EVERY      as drawn above
//   HAS_SM80              1 for the instructions of NVIDIA's compute capability 8.0

// Runs the statements for each butterfly b of this work-item. Its values are v[0] to v[radix - 1].
#define FOR_BUTTERFLIES(radix, statements)                                                                      \
    UNROLL for (int round = 0; round < (POINTS / (radix) + ITEMS_PER_COLUMN - 1) / ITEMS_PER_COLUMN; round++) { \
        uint b = item + round * ITEMS_PER_COLUMN;                                                               \
        Complex* v = values + round * (radix);                                                                  \
        if (POINTS / (radix) % ITEMS_PER_COLUMN == 0 || b < POINTS / (radix)) { statements }                    \
    }
#define FOR_VALUES(radix, statement) FOR_BUTTERFLIES(radix, UNROLL for (int i = 0; i < (radix); i++) { statement; })

#define SOURCE(radix) (b + i * (POINTS / (radix)))
// The index of point SOURCE in a row. Added in 64 bits, the constant becomes part of the instruction.
#define INDEX(first, step, radix) ((size_t)((first) + b * (step)) + (size_t)i * (POINTS / (radix)) * (step))
#define TARGET(radix, span) (b / (span) * ((span) * (radix)) + b % (span) + i * (span))
#define SLOT(point) exchange[column * PITCH + (point) + (point) / PAD_EVERY]

// Gives consecutive work-items consecutive points of a column, or else consecutive columns, whichever coalesces the
// accesses to global memory. The first stage follows the loads, and all later stages follow the stores.
#define ASSIGN_ITEMS(along_column)                                                                      \
    column = (along_column) ? get_local_id(0) / ITEMS_PER_COLUMN % COLUMNS : get_local_id(0) % COLUMNS, \
    item = (along_column) ? get_local_id(0) % ITEMS_PER_COLUMN : get_local_id(0) / COLUMNS % ITEMS_PER_COLUMN

#define EXCHANGE(part, old_radix, old_span, radix)                       \
    ASSIGN_ITEMS((old_span) == 1 ? SINGLE_PASS : FIRST);                 \
    FOR_VALUES(old_radix, SLOT(TARGET(old_radix, old_span)) = v[i].part) \
    barrier(CLK_LOCAL_MEM_FENCE);                                        \
    ASSIGN_ITEMS(FIRST);                                                 \
    FOR_VALUES(radix, v[i].part = SLOT(SOURCE(radix)))

// Takes over the values of stage `old`, and computes stage `s`.
#define STAGE(old, s)                                                                        \
    if (old > 0) barrier(CLK_LOCAL_MEM_FENCE);                                               \
    EXCHANGE(re, RADIX_##old, SPAN_##old, RADIX_##s)                                         \
    barrier(CLK_LOCAL_MEM_FENCE);                                                            \
    EXCHANGE(im, RADIX_##old, SPAN_##old, RADIX_##s)                                         \
    FOR_BUTTERFLIES(RADIX_##s, {                                                             \
        UNROLL for (int i = 1; i < RADIX_##s; i++) {                                         \
            v[i] = cmul(v[i], broadcast((stage_twiddles + b % SPAN_##s)[(i - 1) * SPAN_##s])); \
        }                                                                                    \
        PASTE(dft_, RADIX_##s)(v);                                                           \
    })                                                                                       \
    stage_twiddles += (RADIX_##s - 1) * SPAN_##s;

// A tile of 128 KiB has a compute unit to itself, so nothing loads while it computes. It therefore prefetches for a
// later work-group. Neighbours divide a band of adjacent columns by its points, so that each asks for whole lines.
#if HAS_SM80 && !SINGLE_PASS && POINTS * COLUMNS * REAL_BITS / 4 == 128 << 10
#define GROUPS_AHEAD 56
#define LINE (128 / sizeof(real2))
#define BAND (2 * LINE)
INLINE void prefetch_band(Io io, PassShape pass) {
    const uint neighbours = BAND / COLUMNS, later = get_group_id(0) + GROUPS_AHEAD;
    if (later >= get_num_groups(0)) return;
    Tile band = tile_at(pass, later - later % neighbours, COLUMNS);
    UNROLL for (uint first = 0; first < POINTS * COLUMNS / LINE; first += COLUMNS * ITEMS_PER_COLUMN) {
        uint line = first + get_local_id(0), point = later % neighbours * (POINTS / neighbours) + line / 2;
        uint n = band.source + point * (LENGTH / POINTS) + line % 2 * LINE;
        if (n < nonzero_length(io)) {
            asm volatile("prefetch.global.L2 [%0];" ::"l"((ulong)(source_row(io, band.row) + n)));
        }
    }
}
#else
#define prefetch_band(io, pass)
#endif

// With this attribute, NVIDIA's compiler would ignore -cl-nv-maxrregcount.
#if !HAS_SM80
__attribute__((reqd_work_group_size(COLUMNS * ITEMS_PER_COLUMN, 1, 1)))
#endif
kernel void transform_groups(
    global real2* output, global const real2* restrict input, global const real2* restrict stage_twiddles,
    global const real2* restrict pass_twiddles, PassShape shape, IO_PARAMETERS) {
    local real exchange[COLUMNS * PITCH];
    PassShape pass = {LENGTH, POINTS, SPAN, shape.rows};
    Io io = IO_INITIALIZER;
    Tile tile = tile_at(pass, get_group_id(0), COLUMNS);
    Complex values[VALUES];
    uint column, item;

    ASSIGN_ITEMS(SINGLE_PASS);
    // Columns past a short tile's end load its last one again, so that no branch separates the loads.
    uint loaded = min(column, tile.count - 1), source = tile.source + loaded * SOURCE_STEP;
    FOR_VALUES(RADIX_0, {
        size_t n = INDEX(source, LENGTH / POINTS, RADIX_0);
        bool may_be_nonzero = i * (LENGTH / RADIX_0) < MAX_NONZERO_LENGTH(LENGTH);
        v[i] = broadcast(may_be_nonzero ? load_point(io, tile.row + loaded * ROW_STEP, n) : (real2)0);
    })
    prefetch_band(io, pass);
    // Stage 0 applies the pass's twiddles. Their `split` is POINTS / RADIX_0, so a butterfly's inputs share one factor.
    // The other factor is a product itself, which saves most of its loads.
    FOR_BUTTERFLIES(RADIX_0, {
        if (!FIRST) {
            global const real2* table = pass_twiddles + tile.inner + loaded;
            Complex fine = broadcast(table[b * SPAN]);
            table += (size_t)POINTS / RADIX_0 * SPAN;
            UNROLL for (int i = 0; i < RADIX_0; i++) {
                Complex factor = i < 4 ? fine : cmul(fine, broadcast(table[(size_t)i / 4 * 4 * SPAN]));
                v[i] = cmul(v[i], i % 4 == 0 ? factor : cmul(factor, broadcast(table[(size_t)i % 4 * SPAN])));
            }
        }
        PASTE(dft_, RADIX_0)(v);
    })
    // A pass that works in place must finish its loads before any store.
    if (LAST && !FIRST) barrier(CLK_GLOBAL_MEM_FENCE);
#if STAGES > 1
    STAGE(0, 1)
#endif
#if STAGES > 2
    STAGE(1, 2)
#endif
#if STAGES > 3
    STAGE(2, 3)
#endif
#if STAGES > 4
    STAGE(3, 4)
#endif
#if STAGES > 5
    STAGE(4, 5)
#endif
#if STAGES > 6
    STAGE(5, 6)
#endif
#if STAGES > 7
    STAGE(6, 7)
#endif

    // In the last stage TARGET equals SOURCE.
    if (column >= tile.count) return;
    uint row = tile.row + column * ROW_STEP, target = tile.target + column * TARGET_STEP(pass);
    // This adds 0, but keeps the compiler from holding the addresses of the loads in registers for the stores.
    target += shape.span - SPAN;
    FOR_VALUES(LAST_RADIX, store_point(io, row, INDEX(target, SPAN, LAST_RADIX), (real2)(v[i].re, v[i].im)))
}
