// The pattern of a transpose, from the entries once they are sorted by column, and a gather that moves values likewise.

kernel void list_entry_rows(global uint* restrict entry_rows, global const uint* restrict offsets, uint rows) {
    FOR_EACH_ENTRY(row, k, offsets, rows) entry_rows[k] = row;
}

// The transpose has `rows` rows. `sources` has the index that each of the `count` sorted entries had before.
kernel void finish_transpose(global uint* restrict offsets, global uint* restrict columns,
                             global const uint* restrict sorted_columns, global const uint* restrict sources,
                             global const uint* restrict entry_rows, uint count, uint rows) {
    FOR_EACH_INDEX(k, count) columns[k] = entry_rows[sources[k]];
    FOR_EACH_INDEX(row, rows + 1) offsets[row] = lower_bound(sorted_columns, 0, count, row);
}

// Four bytes of an element of any type.
typedef struct {
    uint bits;
} Word;

// target[i] = source[indices[i]], for `count` elements of `width` words.
kernel void gather_words(global Word* restrict target, global const Word* restrict source,
                         global const uint* restrict indices, uint count, uint width) {
    FOR_EACH_INDEX(i, count) {
        for (uint word = 0; word < width; word++) {
            target[(size_t)i * width + word] = source[(size_t)indices[i] * width + word];
        }
    }
}
