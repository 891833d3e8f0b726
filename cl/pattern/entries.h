// Searches and loops in the pattern of a CSR matrix: its row offsets, and each row's columns in rising order.
//
// Defines:
//   GROUP_SIZE  work-items in a group; 1 on CPUs

#define NONE UINT_MAX
// Of consecutive columns that kernels take together.
#define LARGEST_BLOCK 6
#define PATTERN(name) global const uint *restrict name##_offsets, global const uint *restrict name##_columns

// The first index from `first` up to `end` whose value is at least `sought`, or `end`. The values are sorted.
INLINE uint lower_bound(global const uint* values, uint first, uint end, uint sought) {
    while (first < end) {
        uint middle = (first + end) / 2;
        if (values[middle] < sought) first = middle + 1;
        else end = middle;
    }
    return first;
}

INLINE uint row_of(global const uint* offsets, uint rows, uint entry) {
    return lower_bound(offsets, 1, rows, entry + 1) - 1;
}

// The index of the entry at a position, or NONE.
INLINE uint find_entry(global const uint* offsets, global const uint* columns, uint row, uint column) {
    uint k = offsets[row], end = offsets[row + 1];
    if (k == end) return NONE;
    // The steps depend only on the row's length, so a CPU predicts them.
    for (uint count = end - k; count > 1; count -= count / 2) k += columns[k + count / 2] <= column ? count / 2 : 0;
    return columns[k] == column ? k : NONE;
}

// Runs k over the entries of one row.
#define FOR_ROW(k, offsets, row) for (uint k = (offsets)[row], k##_end = (offsets)[(row) + 1]; k < k##_end; k++)

// Runs k over this work-item's part of all entries. A GPU gives each entry a work-item, so long rows cost no more.
#if GROUP_SIZE == 1
#define FOR_EACH_ENTRY(row, k, offsets, rows) FOR_EACH_INDEX(row, rows) FOR_ROW(k, offsets, row)
#else
#define FOR_EACH_ENTRY(row, k, offsets, rows) \
    FOR_EACH_INDEX(k, (offsets)[rows]) for (uint row = row_of(offsets, rows, k); row != NONE; row = NONE)
#endif

// Integer atomics give the same result in any order. Counters start at 0.
INLINE void add_to(global uint* counter, uint count) {
    if (count) atomic_add(counter, count);
}

INLINE void raise_to(global uint* counter, uint value) {
    if (value) atomic_max(counter, value);
}

// A permutation of the numbers below 2^31 that looks random.
INLINE uint scramble(uint value) {
    value = (value ^ value >> 15) * 0x2c1b3c6du & INT_MAX;
    value = (value ^ value >> 12) * 0x297a2d39u & INT_MAX;
    return value ^ value >> 15;
}
