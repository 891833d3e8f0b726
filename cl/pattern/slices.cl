// Lays a pattern out as the sliced ELL of sparse/slice.h. measure_slices chooses each slice's encoding, the host scans
// the sizes, write_indices encodes, and share_diagonals lets equal slices use one list. `block` consecutive columns
// share an index.

#define LAYOUT_PARAMETERS PATTERN(a), global const uint *restrict order, uint slots, uint block
#define LAYOUT a_offsets, a_columns, order, slots, block
#define ROW_IN(slot) (order ? order[slot] : (slot))
#define IN_BLOCKS(index) (block == 1 ? (index) : (index) / block)
// The entries of the hash table of lists of diagonals.
#define BUCKETS 4096

INLINE uint longest_in(uint slice, LAYOUT_PARAMETERS) {
    uint longest = ROW_IN(slice * SLICE);
    for (uint slot = slice * SLICE + 1; slot < min(slots, (slice + 1) * SLICE); slot++) {
        uint row = ROW_IN(slot);
        if (a_offsets[row + 1] - a_offsets[row] > a_offsets[longest + 1] - a_offsets[longest]) longest = row;
    }
    return longest;
}

// Whether every entry of a slice lies on one of the diagonals of its `longest` row. Unless `diagonals` is null, each
// entry's lane is marked there.
INLINE bool follow_diagonals(global uint* diagonals, uint slice, uint longest, LAYOUT_PARAMETERS) {
    global const uint* pattern = a_columns + a_offsets[longest];
    uint length = a_offsets[longest + 1] - a_offsets[longest];
    for (uint slot = slice * SLICE; slot < min(slots, (slice + 1) * SLICE); slot++) {
        uint row = ROW_IN(slot), shift = (IN_BLOCKS(longest) - IN_BLOCKS(row)) * block, step = 0;
        for (uint k = a_offsets[row]; k < a_offsets[row + 1]; k += block, step++) {
            while (step * block < length && pattern[step * block] != a_columns[k] + shift) step++;
            if (step * block == length) return false;
            if (diagonals) diagonals[2 * step + 1] |= 1u << slot % SLICE;
        }
    }
    return true;
}

// `steps` and `words` get each slice's steps, and the 32-bit words of its indices.
kernel void measure_slices(global Slice* restrict slices, global uint* restrict steps, global uint* restrict words,
                           LAYOUT_PARAMETERS) {
    FOR_EACH_INDEX(slice, (slots + SLICE - 1) / SLICE) {
        uint longest = longest_in(slice, LAYOUT), count = IN_BLOCKS(a_offsets[longest + 1] - a_offsets[longest]);
        uint kind = DIAGONALS, least = UINT_MAX, greatest = 0;
        if (!follow_diagonals(0, slice, longest, LAYOUT)) {
            for (uint slot = slice * SLICE; slot < min(slots, (uint)(slice + 1) * SLICE); slot++) {
                uint first = a_offsets[ROW_IN(slot)], end = a_offsets[ROW_IN(slot) + 1];
                if (first < end) least = min(least, a_columns[first]), greatest = max(greatest, a_columns[end - 1]);
            }
            least = IN_BLOCKS(least), kind = IN_BLOCKS(greatest) - least < USHRT_MAX ? SHORT : WIDE;
        }
        Slice measured = {0, 256 * count + kind, 0, least};
        slices[slice] = measured, steps[slice] = count;
        words[slice] = count * (kind == DIAGONALS ? 2 : kind == SHORT ? SLICE / 2 : SLICE);
    }
}

INLINE uint bucket_of(global const uint* list, uint length) {
    uint hash = 0;
    for (uint i = 0; i < length; i++) hash = scramble((hash ^ list[i] ^ list[i] >> 31) & INT_MAX) + 1;
    return hash % BUCKETS;
}

// Each bucket of `table` gets the complement of the first slice whose list of diagonals falls into it.
kernel void write_indices(global uint* restrict indices, global uint* table, global const Slice* restrict slices,
                          global const uint* restrict first_words, LAYOUT_PARAMETERS) {
    FOR_EACH_INDEX(slot, (slots + SLICE - 1) / SLICE * SLICE) {
        uint slice = slot / SLICE, lane = slot % SLICE;
        uint steps = slices[slice].steps_and_kind / 256, kind = slices[slice].steps_and_kind % 256;
        global uint* own = indices + first_words[slice];
        if (kind != DIAGONALS) {
            uint k = slot < slots ? a_offsets[ROW_IN(slot)] : 0, end = slot < slots ? a_offsets[ROW_IN(slot) + 1] : 0;
            for (uint step = 0; step < steps; step++, k += block) {
                uint index = k < end ? IN_BLOCKS(a_columns[k]) : NO_ENTRY, at = step * SLICE + lane;
                if (kind == WIDE) own[at] = index;
                else ((global ushort*)own)[at] = k < end ? index - slices[slice].base : USHRT_MAX;
            }
        } else if (lane == 0) {
            uint longest = longest_in(slice, LAYOUT);
            for (uint step = 0; step < steps; step++) {
                own[2 * step] = IN_BLOCKS(a_columns[a_offsets[longest] + step * block]) - IN_BLOCKS(longest);
                own[2 * step + 1] = 0;
            }
            follow_diagonals(own, slice, longest, LAYOUT);
            atomic_max(table + bucket_of(own, 2 * steps), ~slice);
        }
    }
}

// Completes the slices. A stencil has few different lists of diagonals, which stay in the cache once they are shared.
kernel void share_diagonals(global Slice* restrict slices, global const uint* restrict indices,
                            global const uint* restrict table, global const uint* restrict first_steps,
                            global const uint* restrict first_words, uint count) {
    FOR_EACH_INDEX(slice, count) {
        uint first = first_words[slice], length = first_words[slice + 1] - first;
        if (slices[slice].steps_and_kind % 256 == DIAGONALS) {
            uint other = ~table[bucket_of(indices + first, length)], same = 0;
            if (first_words[other + 1] - first_words[other] == length) {
                while (same < length && indices[first + same] == indices[first_words[other] + same]) same++;
            }
            if (same == length) first = first_words[other];
        }
        slices[slice].first_step = first_steps[slice], slices[slice].first_index = first;
    }
}
