// The numeric phase of the sparse product C = A B, whose pattern is known, and the values of a conjugate transpose.
// Each entry's terms are added in the order of A's row.
//
// Defines:
//   GROUP_SIZE  work-items in a group; 1 on CPUs

#define MATRIX(name) PATTERN(name), global const number *restrict name##_values

#if GROUP_SIZE == 1
// Gustavson (1978). Each work-item has a sum for each of B's `width` columns.
kernel void multiply_matrices(global number* restrict values, PATTERN(c), MATRIX(a), MATRIX(b), uint rows,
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
// One work-item for each entry of C, which looks its column up in the rows of B. That reads more than an accumulator
// would, but neighbouring work-items read the same addresses, and need no barrier or atomic.
kernel void multiply_matrices(global number* restrict values, PATTERN(c), MATRIX(a), MATRIX(b), uint rows) {
    FOR_EACH_ENTRY(row, entry, c_offsets, rows) {
        uint column = c_columns[entry];
        number sum = 0;
        FOR_ROW(k, a_offsets, row) {
            uint l = find_entry(b_offsets, b_columns, a_columns[k], column);
            if (l != NONE) sum += times(a_values[k], b_values[l]);
        }
        values[entry] = sum;
    }
}
#endif

kernel void gather_conjugates(global number* restrict target, global const number* restrict values,
                              global const uint* restrict sources, uint count) {
    FOR_EACH_INDEX(k, count) target[k] = conjugate(values[sources[k]]);
}
