// The numeric phase of the sparse product C = A B, whose pattern is known, and the values of a conjugate transpose.
// Each entry's terms are added in the order of A's row. The rows of B and C are made of blocks of `block` columns.
//
// Defines:
//   GROUP_SIZE  work-items in a group; 1 on CPUs

#define MATRIX(name) PATTERN(name), global const number *restrict name##_values

#if GROUP_SIZE == 1
// Gustavson (1978). Each work-item has a sum for each of B's `width` columns.
kernel void multiply_matrices(global number* restrict values, PATTERN(c), MATRIX(a), MATRIX(b), uint rows, uint block,
                              global number* restrict sums, uint width) {
    sums += get_global_id(0) * width;
    FOR_EACH_INDEX(row, rows) {
        FOR_ROW(k, a_offsets, row) {
            number factor = a_values[k];
            FOR_ROW(l, b_offsets, a_columns[k]) sums[b_columns[l]] += times(factor, b_values[l]);
        }
        FOR_ROW(k, c_offsets, row) values[k] = sums[c_columns[k]], sums[c_columns[k]] = 0;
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
            for (; count > 1; count -= count / 2) l += b_columns[l + count / 2 * block] <= column ? count / 2 * block : 0;
            if (b_columns[l] != column) continue;
            sums[0] += times(a_values[k], b_values[l]);
            if (block == 1) continue;
            UNROLL for (uint i = 1; i < LARGEST_BLOCK; i++) if (i < block) sums[i] += times(a_values[k], b_values[l + i]);
        }
        UNROLL for (uint i = 0; i < LARGEST_BLOCK; i++) if (i < block) values[first + i] = sums[i];
    }
}
#endif

kernel void gather_conjugates(global number* restrict target, global const number* restrict values,
                              global const uint* restrict sources, uint count) {
    FOR_EACH_INDEX(k, count) target[k] = conjugate(values[sources[k]]);
}
