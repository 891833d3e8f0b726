// The symbolic phase of the sparse product C = A B: a row of C has the union of the rows of B that A's row names. With
// null `columns`, a kernel stores each row's length in `offsets`. After their scan, a GPU runs it again for the
// columns. A CPU lists those in the numeric phase.
//
// Defines:
//   GROUP_SIZE  work-items in a group; 1 on CPUs
//   LIST        on GPUs, the columns that a work-item can keep in local memory

#define PRODUCT_PARAMETERS \
    global uint *restrict offsets, global uint *restrict columns, PATTERN(a), PATTERN(b), uint block
// B's rows are made of blocks of `block` columns, and only each block's first column is looked at.
#define FOR_BLOCKS(l, row) for (uint l = b_offsets[row], l##_end = b_offsets[(row) + 1]; l < l##_end; l += block)

// The multiplications of the product, as a sum of 64 bits in two counters.
kernel void count_multiplications(global uint* counters, global const uint* restrict a_columns,
                                  global const uint* restrict b_offsets, uint entries) {
    ulong sum = 0;
    FOR_EACH_INDEX(k, entries) sum += b_offsets[a_columns[k] + 1] - b_offsets[a_columns[k]];
    uint low = sum, before = atomic_add(counters, low);
    add_to(counters + 1, (sum >> 32) + (before + low < before));
}

#if GROUP_SIZE == 1
// Gustavson (1978). Each work-item has a mark for each of B's `width` columns, which names the last row that had it.
kernel void unite_rows(PRODUCT_PARAMETERS, uint rows, global uint* restrict marks, uint width) {
    marks += get_global_id(0) * width;
    FOR_EACH_INDEX(row, rows) {
        uint mark = row + 1, length = 0;
        FOR_ROW(k, a_offsets, row) FOR_BLOCKS(l, a_columns[k]) {
            length += marks[b_columns[l]] != mark;
            marks[b_columns[l]] = mark;
        }
        offsets[row] = length * block;
    }
}
#else
#define LISTED(i) lists[(i) * GROUP_SIZE]

INLINE void store_block(global uint* row, uint place, uint first, uint block) {
    for (uint i = 0; i < block; i++) row[place * block + i] = first + i;
}

// Merges the rows of B into a sorted list, and returns its length, or NONE if the list overflows or that takes over
// `most` steps, for which the neighbouring work-items would have to wait.
INLINE uint merge_rows(local uint* lists, PATTERN(a), PATTERN(b), uint block, uint row, uint most) {
    // An early return would keep a warp's work-items apart from there on, which takes three times as long.
    uint length = 0, first = a_offsets[row], end = a_offsets[row + 1], work = min(end - first, most + 1) * block;
    for (uint k = first; k < (end - first > most ? first : end); k++) {
        work = add_sat(work, b_offsets[a_columns[k] + 1] - b_offsets[a_columns[k]]);
    }
    bool fits = work <= most * block;
    for (uint k = first; k < end && fits; k++) {
        uint place = 0;
        FOR_BLOCKS(l, a_columns[k]) {
            uint column = b_columns[l];
            while (place < length && LISTED(place) < column) place++;
            bool is_new = place == length || LISTED(place) != column;
            fits &= !is_new || length < LIST;
            if (is_new && fits) {
                for (uint i = length++; i > place; i--) LISTED(i) = LISTED(i - 1);
                LISTED(place) = column;
            }
        }
    }
    return fits ? length : NONE;
}

// One work-item for each row. The first run appends the rows that are too long to `long_rows`, after their number.
kernel void unite_rows(PRODUCT_PARAMETERS, uint rows, global uint* long_rows, uint most) {
    local uint all_lists[LIST * GROUP_SIZE];
    local uint* lists = all_lists + get_local_id(0);
    for (uint row = get_global_id(0); row - get_local_id(0) < rows; row += get_global_size(0)) {
        // This gathers the work-items again, which leave a row at different times.
        barrier(CLK_LOCAL_MEM_FENCE);
        if (row >= rows) continue;
        bool is_long = columns && offsets[row + 1] - offsets[row] > LIST * block;
        uint length = merge_rows(lists, a_offsets, a_columns, b_offsets, b_columns, block, row, is_long ? 0 : most);
        if (length == NONE) {
            if (!columns) long_rows[1 + atomic_inc(long_rows)] = row;
        } else if (columns) {
            for (uint i = 0; i < length; i++) store_block(columns + offsets[row], i, LISTED(i), block);
        } else {
            offsets[row] = length * block;
        }
    }
}

// A work-item's words of the bitmap. An odd number avoids bank conflicts.
#define WORDS 17
#define WINDOW (32 * WORDS * GROUP_SIZE)
// Work-items that share a row of B.
#define TEAM (GROUP_SIZE < 8 ? GROUP_SIZE : 8)

// One work-group for each long row. It marks a window of columns in a bitmap, and then moves the window on to the
// least column beyond it.
kernel void unite_long_rows(PRODUCT_PARAMETERS, global const uint* restrict long_rows) {
    local uint bitmap[WORDS * GROUP_SIZE], scratch[GROUP_SIZE], next_start;
    uint item = get_local_id(0);
    local uint* words = bitmap + item * WORDS;
    for (uint i = get_group_id(0); i < long_rows[0]; i += get_num_groups(0)) {
        uint row = long_rows[1 + i], length = 0;
        for (uint start = 0; start != NONE;) {
            for (uint word = 0; word < WORDS; word++) words[word] = 0;
            if (item == 0) next_start = NONE;
            barrier(CLK_LOCAL_MEM_FENCE);
            uint beyond = NONE;
            for (uint k = a_offsets[row] + item / TEAM; k < a_offsets[row + 1]; k += GROUP_SIZE / TEAM) {
                uint first = b_offsets[a_columns[k]], end = b_offsets[a_columns[k] + 1];
                for (uint l = first + item % TEAM * block; l < end; l += TEAM * block) {
                    uint column = block == 1 ? b_columns[l] : b_columns[l] / block, bit = column - start;
                    if (bit < WINDOW) atomic_or(bitmap + bit / 32, 1u << bit % 32);
                    else if (column > start) beyond = min(beyond, column);
                }
            }
            if (beyond != NONE) atomic_min(&next_start, beyond);
            barrier(CLK_LOCAL_MEM_FENCE);
            uint count = 0, next = *(volatile local uint*)&next_start;
            for (uint word = 0; word < WORDS; word++) count += popcount(words[word]);
            uint2 scanned = group_scan(count, scratch);
            for (uint word = 0, place = length + scanned.s0; columns && count && word < WORDS; word++) {
                for (uint bits = words[word]; bits; bits &= bits - 1) {
                    uint column = start + 32 * (item * WORDS + word) + popcount(~bits & (bits - 1));
                    store_block(columns + offsets[row], place++, column * block, block);
                }
            }
            length += scanned.s1, start = next;
        }
        if (!columns && item == 0) offsets[row] = length * block;
    }
}
#endif
