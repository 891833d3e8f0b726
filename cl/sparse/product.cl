// The sparse product y = A x, with the fused work of fusion.h, for the sets of vectors of multivector.h.
//
// A short row is computed by one work-item, from sliced ELL (slice.h) or from CSR. On a GPU, a row of more than
// sizes.longest_row entries is read from CSR and shared by a team of work-items, whose size suits its length.
// `long_rows` lists those rows, longest first. A launch has a fixed number of work-groups, which loop over the rows.
//
// Defines:
//   IS_SLICED   1 if the short rows are in sliced ELL, and 0 if they are in CSR
//   BLOCK       consecutive columns that share one index in sliced ELL
//   GROUP_SIZE  work-items in a group; 1 on CPUs, which have no teams

// Steps of a slice that a work-item loads before it uses the first, to keep several loads in flight.
#define BATCH (BLOCK == 1 ? 8 : BLOCK == 2 ? 4 : BLOCK < 6 ? 2 : 1)

// A work-group split into teams of `size` members, for the `count` rows from long_rows[first] on.
typedef struct {
    uint first;
    uint count;
    uint size;
} Teams;

INLINE void multiply_long_rows(Context* ctx, Teams teams, global const uint* long_rows, local real2* scratch,
                               global const uint* offsets, global const uint* columns, global const number* values) {
    uint item = get_local_id(0), member = item / ITEMS_PER_ROW & (teams.size - 1);
    uint team = item / ITEMS_PER_ROW / teams.size;
    uint row = long_rows[teams.first + min(team, teams.count - 1)], end = team < teams.count ? offsets[row + 1] : 0;
    number sum[VECTORS] = {0};
    for (uint first = offsets[row] + member; first < end; first += 4 * teams.size) {
        uint column[4];
        number value[4];
        UNROLL for (uint i = 0; i < 4; i++) {
            uint k = min(first + i * teams.size, end - 1);
            column[i] = load_index_nontemporal(columns + k), value[i] = load_nontemporal(values + k);
        }
        UNROLL for (int v = 0; v < VECTORS; v++) {
            UNROLL for (uint i = 0; i < 4; i++) {
                number factor = x_at(ctx, v, column[i]);
                sum[v] += first + i * teams.size < end ? times(value[i], factor) : (number)0;
            }
        }
    }
    FOR_VECTORS_ROLLED(v) {
        scratch[item] = (real2)(number_at(sum, v));
        barrier(CLK_LOCAL_MEM_FENCE);
        // The team's sum in two stages: the first 16 members add the others' sums, and then member 0 adds those 16.
        for (uint i = 16; member < 16 && i < teams.size; i += 16) scratch[item] += scratch[item + i * ITEMS_PER_ROW];
        barrier(CLK_LOCAL_MEM_FENCE);
        number total = 0;
        for (uint i = 0; member == 0 && i < min(teams.size, 16u); i++) {
            total += from_pair(scratch[item + i * ITEMS_PER_ROW]);
        }
        SET_AT(number, sum, v, total)
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (member == 0 && team < teams.count) {
        FOR_ACTIVE_VECTORS(ctx, v) finish_row(ctx, v, row, x_at_row(ctx, v, row), sum[v]);
    }
}

#if IS_SLICED
#define LOAD_BLOCKS(kind)                                                                       \
    UNROLL for (uint i = 0; i < BATCH; i++) {                                                   \
        block[i] = NO_ENTRY;                                                                    \
        if (first + i < steps) block[i] = block_at(indices, slice, kind, first + i, lane, row); \
    }

// Adds BATCH steps of a row to each vector's sum. Padding reads x[0], so that no branch separates the loads, and then
// discards it, since it could be a NaN.
INLINE void add_batch(const Context* ctx, number* sum, const uint* block, const number* value) {
#if MANY_VECTORS && BATCH * BLOCK % 2 == 0
    // Two entries at a time for all vectors. Most entries then hit the cache for all their loads, whereas a whole batch
    // for one vector nearly always waits for a miss.
    UNROLL for (uint pair = 0; pair < BATCH * BLOCK; pair += 2) {
        number factor[2][VECTORS];
        UNROLL for (uint i = 0; i < 2; i++) {
            uint own = block[(pair + i) / BLOCK], first_column = own == NO_ENTRY ? 0 : own * BLOCK;
            UNROLL for (int v = 0; v < VECTORS; v++) {
                factor[i][v] = x_at(ctx, v, first_column + (pair + i) % BLOCK);
            }
        }
        UNROLL for (uint i = 0; i < 2; i++) {
            if (block[(pair + i) / BLOCK] != NO_ENTRY) {
                UNROLL for (int v = 0; v < VECTORS; v++) sum[v] += times(value[pair + i], factor[i][v]);
            }
        }
    }
#else
    UNROLL for (int v = 0; v < VECTORS; v++) {
        number factor[BATCH * BLOCK];
        UNROLL for (uint i = 0; i < BATCH * BLOCK; i++) {
            uint first_column = block[i / BLOCK] == NO_ENTRY ? 0 : block[i / BLOCK] * BLOCK;
            factor[i] = x_at(ctx, v, first_column + i % BLOCK);
        }
        UNROLL for (uint i = 0; i < BATCH * BLOCK; i++) {
            number taken = block[i / BLOCK] == NO_ENTRY ? (number)0 : factor[i];
            sum[v] += times(value[i], taken);
        }
    }
#endif
}

// Computes one row, which is number `lane` in its slice.
INLINE void multiply_slot(Context* ctx, Slice slice, uint lane, uint row, global const number* slice_values,
                          global const uint* indices) {
    uint steps = slice.steps_and_kind / 256;
    slice_values += slice.first_step * BLOCK * SLICE + lane;
    // Loading x at the row's own index first also brings it into the cache for the neighbouring rows.
    number own[VECTORS], sum[VECTORS] = {0};
    if (!MANY_VECTORS) UNROLL for (int v = 0; v < VECTORS; v++) own[v] = x_at_row(ctx, v, row);
    for (uint first = 0; first < steps; first += BATCH, slice_values += BATCH * BLOCK * SLICE) {
        uint block[BATCH];
        number value[BATCH * BLOCK];
        UNROLL for (uint i = 0; i < BATCH * BLOCK; i++) {
            value[i] = 0;
            if (first + i / BLOCK < steps) value[i] = load_nontemporal(slice_values + i * SLICE);
        }
        if (slice.steps_and_kind % 256 == DIAGONALS) {
            LOAD_BLOCKS(DIAGONALS)
        } else if (slice.steps_and_kind % 256 == SHORT) {
            LOAD_BLOCKS(SHORT)
        } else {
            LOAD_BLOCKS(WIDE)
        }
        add_batch(ctx, sum, block, value);
    }
    if (MANY_VECTORS) UNROLL for (int v = 0; v < VECTORS; v++) own[v] = x_at_row(ctx, v, row);
    FOR_ACTIVE_VECTORS(ctx, v) finish_row(ctx, v, row, own[v], sum[v]);
}

// Rows are sorted by falling length within each sort window, so with a plain grid stride a work-item could get the
// longest rows in every round. It therefore shifts by this many slots each round, about 0.4 of any window.
#define SHIFT (437 * SLICE)

INLINE void multiply_slices(Context* ctx, uint slots, global const number* slice_values, global const Slice* slices,
                            global const uint* indices, global const uint* order) {
#if GROUP_SIZE == 1
    FOR_EACH_INDEX(index, (slots + SLICE - 1) / SLICE) {
        uint first = index * SLICE, count = min(slots - first, (uint)SLICE);
        Slice slice = slices[index];
#if HAS_BAND_PATH
        bool is_band = slice.steps_and_kind % 256 == DIAGONALS && !order && count == SLICE;
        if (is_band && multiply_band(ctx, slice, first, slice_values, indices)) continue;
#endif
        for (uint lane = 0; lane < count; lane++) {
            multiply_slot(ctx, slice, lane, order ? order[first + lane] : first + lane, slice_values, indices);
        }
    }
#else
    uint items = get_global_size(0) / ITEMS_PER_ROW, at = get_global_id(0) / ITEMS_PER_ROW;
    uint shift = order ? SHIFT % items : 0;
    for (uint first = 0; first + at < slots; first += items) {
        uint slot = first + at;
        multiply_slot(ctx, slices[slot / SLICE], slot % SLICE, order ? order[slot] : slot, slice_values, indices);
        at += shift, at -= at < items ? 0 : items;
    }
#endif
}
#elif IS_INTERLEAVED
INLINE void multiply_rows(Context* ctx, size_t first_row, size_t end_row, uint longest, global const uint* offsets,
                          global const uint* columns, global const number* values) {
    for (size_t row = first_row; row < end_row; row++) {
        size_t first = offsets[row], end = offsets[row + 1];
        if (GROUP_SIZE > 1 && end - first > longest) continue;
        Interleaved sum = {{0}};
#pragma unroll 1
        for (size_t k = first; k < end; k++) {
            Interleaved factors = load_interleaved(ctx->x, columns[k]);
            UNROLL for (int i = 0; i < SIMD_COUNT; i++) sum.simd[i] += times_simd(values[k], factors.simd[i]);
        }
        FOR_ACTIVE_VECTORS(ctx, v) finish_row(ctx, v, row, x_at_row(ctx, v, row), sum.of[v]);
    }
}
#else
// One vector after the other, while the rows stay in the cache.
INLINE void multiply_rows(Context* ctx, size_t first_row, size_t end_row, uint longest, global const uint* offsets,
                          global const uint* columns, global const number* values) {
    size_t entries = offsets[ctx->rows];
    FOR_ACTIVE_VECTORS(ctx, v) {
        for (size_t row = first_row; row < end_row; row++) {
            size_t first = offsets[row], end = offsets[row + 1];
            if (GROUP_SIZE > 1 && end - first > longest) continue;
            number sum = 0;
#if GROUP_SIZE == 1 && !COMPLEX && FUSION != DIRECTION
            // Eight entries at a time, with those past the row's end masked. A CPU then neither waits for each sum nor
            // mispredicts where a short row ends. Only the matrix's last entries are left to the loop below.
            real8 sums = 0;
            // Otherwise the loads become a gather instruction, which takes three times as long on some CPUs.
            global const volatile real* x = ctx->x + (size_t)min((uint)v, ctx->last) * ctx->columns;
            for (; first < end && first + 8 <= entries; first += 8) {
                PREFETCH(columns + first + PREFETCH_ENTRIES);
                PREFETCH(values + first + PREFETCH_ENTRIES);
                global const uint* at = columns + first;
                real8 factors = {x[at[0]], x[at[1]], x[at[2]], x[at[3]], x[at[4]], x[at[5]], x[at[6]], x[at[7]]};
                real8 terms = vload8(0, values + first) * factors;
                sums += (real8)(0, 1, 2, 3, 4, 5, 6, 7) < (real)(int)(end - first) ? terms : (real8)0;
            }
            real4 halves = sums.lo + sums.hi;
            sum = (halves.s0 + halves.s2) + (halves.s1 + halves.s3);
#endif
#pragma unroll 1
            for (size_t k = first; k < end; k++) {
                number factor = x_at(ctx, v, columns[k]);
                sum += times(values[k], factor);
            }
            finish_row(ctx, v, row, x_at_row(ctx, v, row), sum);
        }
    }
}
#endif

// With this attribute, NVIDIA's compiler would ignore -cl-nv-maxrregcount.
#if !IS_NVIDIA
__attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
#endif
kernel void multiply(
    global number* restrict y, global const number* restrict x, CSR_PARAMETERS, global const uint* restrict long_rows,
    global const Teams* restrict teams, global const number* restrict slice_values, SLICE_PARAMETERS, Sizes sizes,
    FUSION_PARAMETERS) {
    local real2 scratch[GROUP_SIZE];
    DECLARE_CONTEXT(ctx);
    // An early return would put the barriers below under a condition, which POCL takes minutes to compile.
    if (!ctx.active) sizes.teams = sizes.slots = sizes.rows = 0;
#if GROUP_SIZE > 1
    // Long rows go to the last work-groups first, since the first ones get the extra round of short rows.
    for (uint i = get_num_groups(0) - 1 - get_group_id(0); i < sizes.teams; i += get_num_groups(0)) {
        multiply_long_rows(&ctx, teams[i], long_rows, scratch, offsets, columns, values);
    }
#endif
#if IS_SLICED
    multiply_slices(&ctx, sizes.slots, slice_values, slices, indices, order);
#else
    const uint rows_per_block = GROUP_SIZE > 1 ? 1 : 64;
    FOR_EACH_INDEX(block, (sizes.rows + rows_per_block - 1) / rows_per_block) {
        uint first = block * rows_per_block, last = min(first + rows_per_block, sizes.rows);
        multiply_rows(&ctx, first, last, sizes.longest_row, offsets, columns, values);
    }
#endif
    store_dot_products(&ctx, scratch);
}
