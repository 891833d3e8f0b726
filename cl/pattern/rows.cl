// The lengths of a pattern's rows, from which the host chooses a storage format, and their order in it.

// The counters are: the longest row; the longest of the short rows, which have at most `longest`; their entries; their
// steps if slices take the rows as they come; and a bit for each size of block that some row's length is no multiple
// of.
kernel void measure_rows(global uint* counters, global const uint* restrict offsets, uint rows, uint longest) {
    uint most = 0, most_short = 0, entries = 0, steps = 0, misfits = 0;
    FOR_EACH_INDEX(slice, (rows + SLICE - 1) / SLICE) {
        uint widest = 0;
        for (uint row = slice * SLICE; row < min(rows, (uint)(slice + 1) * SLICE); row++) {
            uint length = offsets[row + 1] - offsets[row];
            most = max(most, length);
            if (length <= longest) widest = max(widest, length), entries += length;
            if (misfits == (2 << LARGEST_BLOCK) - 4) continue;
            UNROLL for (uint size = 2; size <= LARGEST_BLOCK; size++) misfits |= (uint)(length % size != 0) << size;
        }
        most_short = max(most_short, widest), steps += widest;
    }
    raise_to(counters, most), raise_to(counters + 1, most_short);
    add_to(counters + 2, entries), add_to(counters + 3, steps);
    if (misfits) atomic_or(counters + 4, misfits);
}

// The counter says whether any run of `size` entries is not a block of consecutive columns from a multiple of `size`.
kernel void find_broken_blocks(global uint* counters, global const uint* restrict columns, uint blocks, uint size) {
    uint is_broken = 0;
    FOR_EACH_INDEX(block, blocks) {
        uint first = columns[block * size];
        is_broken = first % size != 0 || columns[block * size + size - 1] != first + size - 1;
        if (is_broken) break;
    }
    raise_to(counters, is_broken);
}

// With one more key for the short rows, a sort takes one digit.
#define CLASSES 15

// Sort keys that put the long rows first. The key of such a row is its class, and has a counter: class c has up to
// 2^(CLASSES - c) entries, and class 0 any more. The short rows follow window by window, and by falling length unless
// `window` is 1.
kernel void key_rows(global uint* counters, global uint* restrict keys, global const uint* restrict offsets, uint rows,
                     uint longest, uint window) {
    FOR_EACH_INDEX(row, rows) {
        uint length = offsets[row + 1] - offsets[row];
        uint key = clamp(clz(length - 1), 32u - CLASSES, 31u) - (32 - CLASSES);
        if (length > longest) atomic_inc(counters + (keys[row] = key));
        else keys[row] = CLASSES + (window == 1 ? 0 : (uint)row / window * (longest + 1) + longest - length);
    }
}
