// The sparse product, in one of the roles of fusion.h. Short rows get a work-item each. Long ones are listed in
// `long_rows`, longest first, and get a team whose size suits their length.
// Defines: IS_SLICED, BLOCK, GROUP_SIZE.

// Steps that a work-item loads before it uses the first.
#define BATCH (BLOCK == 1 ? 8 : BLOCK == 2 ? 4 : BLOCK < 6 ? 2 : 1)

// The long rows that a work-group takes at once.
typedef struct {
    uint first;
    uint count;
    uint size;  // of each team
} Teams;

INLINE void multiply_long_rows(Job* job, Teams teams, global const uint* long_rows, local real2* scratch,
                               global const uint* offsets, global const uint* columns, global const number* values) {
    uint item = get_local_id(0), member = item / ABREAST & (teams.size - 1), team = item / ABREAST / teams.size;
    uint row = long_rows[teams.first + min(team, teams.count - 1)], end = team < teams.count ? offsets[row + 1] : 0;
    number sum[VECTORS] = {0};
    for (uint first = offsets[row] + member; first < end; first += 4 * teams.size) {
        uint column[4];
        number value[4];
        UNROLL for (uint i = 0; i < 4; i++) {
            uint k = min(first + i * teams.size, end - 1);
            column[i] = read_index_once(columns + k), value[i] = read_once(values + k);
        }
        UNROLL for (int v = 0; v < VECTORS; v++) {
            UNROLL for (uint i = 0; i < 4; i++) {
                number factor = factor_at(job, v, column[i]);
                sum[v] += first + i * teams.size < end ? times(value[i], factor) : (number)0;
            }
        }
    }
    FOR_VECTORS_IN_TURN(v) {
        scratch[item] = (real2)(number_at(sum, v));
        barrier(CLK_LOCAL_MEM_FENCE);
        // Up to 16 members add up the rest, and then the first adds up those.
        for (uint i = 16; member < 16 && i < teams.size; i += 16) scratch[item] += scratch[item + i * ABREAST];
        barrier(CLK_LOCAL_MEM_FENCE);
        number total = 0;
        for (uint i = 0; member == 0 && i < min(teams.size, 16u); i++) {
            total += from_pair(scratch[item + i * ABREAST]);
        }
        SET_AT(number, sum, v, total)
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (member == 0 && team < teams.count) {
        FOR_VECTORS(job, v) finish_row(job, v, row, own_factor(job, v, row), sum[v]);
    }
}

#if IS_SLICED
#define LOAD_BLOCKS(kind)                                                                       \
    UNROLL for (uint i = 0; i < BATCH; i++) {                                                   \
        block[i] = NO_ENTRY;                                                                    \
        if (first + i < steps) block[i] = block_at(indices, slice, kind, first + i, lane, row); \
    }

// Padding reads the first column, which keeps branches from between the loads, but must not take its NaN.
INLINE void add_batch(const Job* job, number* sum, const uint* block, const number* value) {
#if IS_CROWDED && BATCH * BLOCK % 2 == 0
    // Most entries find all their factors in the cache, whereas each vector in turn would wait for some of its own.
    UNROLL for (uint pair = 0; pair < BATCH * BLOCK; pair += 2) {
        number factor[2][VECTORS];
        UNROLL for (uint i = 0; i < 2; i++) {
            uint own = block[(pair + i) / BLOCK], first_column = own == NO_ENTRY ? 0 : own * BLOCK;
            UNROLL for (int v = 0; v < VECTORS; v++) {
                factor[i][v] = factor_at(job, v, first_column + (pair + i) % BLOCK);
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
            factor[i] = factor_at(job, v, first_column + i % BLOCK);
        }
        UNROLL for (uint i = 0; i < BATCH * BLOCK; i++) {
            number taken = block[i / BLOCK] == NO_ENTRY ? (number)0 : factor[i];
            sum[v] += times(value[i], taken);
        }
    }
#endif
}

INLINE void multiply_slot(Job* job, Slice slice, uint lane, uint row, global const number* slice_values,
                          global const uint* indices) {
    uint steps = slice.steps_and_kind / 256;
    slice_values += slice.first_step * BLOCK * SLICE + lane;
    // Loaded first and together, these bring the vectors into the cache for the neighbouring rows too.
    number own[VECTORS], sum[VECTORS] = {0};
    if (!IS_CROWDED) UNROLL for (int v = 0; v < VECTORS; v++) own[v] = own_factor(job, v, row);
    for (uint first = 0; first < steps; first += BATCH, slice_values += BATCH * BLOCK * SLICE) {
        uint block[BATCH];
        number value[BATCH * BLOCK];
        UNROLL for (uint i = 0; i < BATCH * BLOCK; i++) {
            value[i] = 0;
            if (first + i / BLOCK < steps) value[i] = read_once(slice_values + i * SLICE);
        }
        if (slice.steps_and_kind % 256 == DIAGONALS) {
            LOAD_BLOCKS(DIAGONALS)
        } else if (slice.steps_and_kind % 256 == SHORT) {
            LOAD_BLOCKS(SHORT)
        } else {
            LOAD_BLOCKS(WIDE)
        }
        add_batch(job, sum, block, value);
    }
    if (IS_CROWDED) UNROLL for (int v = 0; v < VECTORS; v++) own[v] = own_factor(job, v, row);
    FOR_VECTORS(job, v) finish_row(job, v, row, own[v], sum[v]);
}

// Sorted slices fall in length within each window. A work-item moves on by this much in each round, which is near
// 0.4 of any window, or else it would meet the longest every time.
#define TURN (437 * SLICE)

INLINE void multiply_slices(Job* job, uint slots, global const number* slice_values, global const Slice* slices,
                            global const uint* indices, global const uint* order) {
#if GROUP_SIZE == 1
    FOR_SHARE_OF(index, (slots + SLICE - 1) / SLICE) {
        uint first = index * SLICE, count = min(slots - first, (uint)SLICE);
        Slice slice = slices[index];
#if SWEEPS_BANDS
        bool is_band = slice.steps_and_kind % 256 == DIAGONALS && !order && count == SLICE;
        if (is_band && multiply_band(job, slice, first, slice_values, indices)) continue;
#endif
        for (uint lane = 0; lane < count; lane++) {
            multiply_slot(job, slice, lane, order ? order[first + lane] : first + lane, slice_values, indices);
        }
    }
#else
    uint items = get_global_size(0) / ABREAST, place = get_global_id(0) / ABREAST, turn = order ? TURN % items : 0;
    for (uint first = 0; first + place < slots; first += items) {
        uint slot = first + place;
        multiply_slot(job, slices[slot / SLICE], slot % SLICE, order ? order[slot] : slot, slice_values, indices);
        place += turn, place -= place < items ? 0 : items;
    }
#endif
}
#elif IS_INTERLEAVED
INLINE void multiply_rows(Job* job, size_t first_row, size_t end_row, uint longest, global const uint* offsets,
                          global const uint* columns, global const number* values) {
    for (size_t row = first_row; row < end_row; row++) {
        size_t first = offsets[row], end = offsets[row + 1];
        if (GROUP_SIZE > 1 && end - first > longest) continue;
        Column sum = {{0}};
#pragma unroll 1
        for (size_t k = first; k < end; k++) {
            Column factors = load_column(job->x, columns[k]);
            UNROLL for (int i = 0; i < PACKS; i++) sum.pack[i] += times_pack(values[k], factors.pack[i]);
        }
        FOR_VECTORS(job, v) finish_row(job, v, row, own_factor(job, v, row), sum.of[v]);
    }
}
#else
// Each vector in turn, while the rows stay in the cache.
INLINE void multiply_rows(Job* job, size_t first_row, size_t end_row, uint longest, global const uint* offsets,
                          global const uint* columns, global const number* values) {
    FOR_VECTORS(job, v) {
        for (size_t row = first_row; row < end_row; row++) {
            size_t first = offsets[row], end = offsets[row + 1];
            if (GROUP_SIZE > 1 && end - first > longest) continue;
            number sum = 0;
#pragma unroll 1
            for (size_t k = first; k < end; k++) {
                number factor = factor_at(job, v, columns[k]);
                sum += times(values[k], factor);
            }
            finish_row(job, v, row, own_factor(job, v, row), sum);
        }
    }
}
#endif

// Given the size, NVIDIA's compiler would ignore the limit on registers.
#if !IS_NVIDIA
__attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
#endif
kernel void multiply(
    global number* restrict y, global const number* restrict x, CSR_PARAMETERS, global const uint* restrict long_rows,
    global const Teams* restrict teams, global const number* restrict slice_values, SLICE_PARAMETERS, Sizes sizes,
    ROLE_PARAMETERS) {
    local real2 scratch[GROUP_SIZE];
    OPEN_JOB(job);
    // An early return would put the barriers below under a condition, which POCL takes minutes to compile.
    if (!job.active) sizes.teams = sizes.slots = sizes.rows = 0;
#if GROUP_SIZE > 1
    // From the last work-group down, since the first ones get the last round of short rows.
    for (uint i = get_num_groups(0) - 1 - get_group_id(0); i < sizes.teams; i += get_num_groups(0)) {
        multiply_long_rows(&job, teams[i], long_rows, scratch, offsets, columns, values);
    }
#endif
#if IS_SLICED
    multiply_slices(&job, sizes.slots, slice_values, slices, indices, order);
#else
    const uint together = GROUP_SIZE > 1 ? 1 : 64;
    FOR_SHARE_OF(block, (sizes.rows + together - 1) / together) {
        uint first = block * together;
        multiply_rows(&job, first, min(first + together, sizes.rows), sizes.longest_row, offsets, columns, values);
    }
#endif
    close_job(&job, scratch);
}
