// The numeric phase of the sparse product C = A B, and the values of a conjugate transpose.
// Each entry's terms are added in the order of A's row. The rows of B and C are made of blocks of `block` columns.
//
// Defines:
//   GROUP_SIZE  work-items in a group; 1 on CPUs

#define MATRIX(name) PATTERN(name), global const number *restrict name##_values

#if GROUP_SIZE == 1
#define LONGEST_RANKED 256

// The columns are distinct, so each one's place is the number of lesser ones. Counting those in vectors
// is several times as fast as branching on comparisons. A very short or long row gets Shell's sort.
INLINE void sort_row(global uint* row, uint length) {
    if (length > 8 && length <= LONGEST_RANKED) {
        int columns[LONGEST_RANKED], places[LONGEST_RANKED];
        for (uint i = 0; i < length; i++) columns[i] = row[i];
        for (uint first = 0; first < length; first += 8) {
            int8 own = vload8(0, columns + first), place = 0;
            for (uint i = 0; i < length; i++) place -= own > columns[i];
            vstore8(place, 0, places + first);
        }
        for (uint i = 0; i < length; i++) row[places[i]] = columns[i];
        return;
    }
    uint gap = 1;
    while (gap < length / 16) gap = 3 * gap + 1;
    for (; gap > 0; gap /= 3) {
        for (uint i = gap; i < length; i++) {
            uint column = row[i], place = i;
            for (; place >= gap && row[place - gap] > column; place -= gap) row[place] = row[place - gap];
            row[place] = column;
        }
    }
}

// Gustavson (1978). Each work-item has a sum for each of B's `width` columns. Unless `marks` is null, C has only its
// offsets so far, and a mark names the last row that had a column. It `sorts` the new columns on request.
kernel void multiply_matrices(global number* restrict values, global const uint* restrict c_offsets,
                              global uint* restrict c_columns, MATRIX(a), MATRIX(b), uint rows, uint block,
                              global number* restrict sums, global uint* restrict marks, uint width, uint sorts) {
    size_t first = get_global_id(0) * width;
    FOR_EACH_INDEX(row, rows) {
        uint mark = row + 1, place = c_offsets[row], end = c_offsets[row + 1];
        FOR_ROW(k, a_offsets, row) {
            number factor = a_values[k];
            FOR_ROW(l, b_offsets, a_columns[k]) {
                uint column = b_columns[l];
                number sum = sums[first + column] + times(factor, b_values[l]);
                if (marks && place < end) {
                    uint is_new = marks[first + column] != mark;
                    // A repeated column is overwritten by the next, which spares a branch that cannot be predicted.
                    c_columns[place] = column, marks[first + column] = mark, place += is_new;
                }
                sums[first + column] = sum;
            }
        }
        if (sorts) sort_row(c_columns + c_offsets[row], end - c_offsets[row]);
        FOR_ROW(k, c_offsets, row) values[k] = sums[first + c_columns[k]], sums[first + c_columns[k]] = 0;
    }
}
#else
// One work-item for each block of C, which looks its column up in the rows of B. That reads more than an accumulator
// would, but neighbouring work-items read the same addresses, and need no barrier or atomic.
kernel void multiply_matrices(global number* restrict values, PATTERN(c), MATRIX(a), MATRIX(b), uint rows, uint block) {
    FOR_EACH_INDEX(index, c_offsets[rows] / block) {
        uint first = index * block, row = row_of(c_offsets, rows, first), column = c_columns[first];
        number sums[LARGEST_BLOCK] = {0};
        FOR_ROW(k, a_offsets, row) {
            uint l = b_offsets[a_columns[k]], count = b_offsets[a_columns[k] + 1] - l;
            if (block > 1) count /= block;
            if (count == 0) continue;
            for (; count > 1; count -= count / 2) {
                l += b_columns[l + count / 2 * block] <= column ? count / 2 * block : 0;
            }
            if (b_columns[l] != column) continue;
            sums[0] += times(a_values[k], b_values[l]);
            if (block == 1) continue;
            UNROLL for (uint i = 1; i < LARGEST_BLOCK; i++) {
                if (i < block) sums[i] += times(a_values[k], b_values[l + i]);
            }
        }
        UNROLL for (uint i = 0; i < LARGEST_BLOCK; i++) if (i < block) values[first + i] = sums[i];
    }
}
#endif

kernel void gather_conjugates(global number* restrict target, global const number* restrict values,
                              global const uint* restrict sources, uint count) {
    FOR_EACH_INDEX(k, count) target[k] = conjugate(values[sources[k]]);
}
