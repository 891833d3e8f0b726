// Reads the indices of sliced ELL, which slice.h describes, and fills in its values.
//
// Defines:
//   BLOCK  consecutive columns that share one index

#define SLICE_PARAMETERS \
    global const Slice *restrict slices, global const uint *restrict indices, global const uint *restrict order

// The index of one row's block of columns at one step, or NO_ENTRY for padding.
INLINE uint block_at(global const uint* indices, Slice slice, uint kind, uint step, uint lane, uint row) {
    indices += slice.first_index;
    if (kind == WIDE) return load_index_nontemporal(indices + step * SLICE + lane);
    if (kind == SHORT) {
        uint distance = ((global const ushort*)indices)[step * SLICE + lane];
        return distance == USHRT_MAX ? NO_ENTRY : slice.base + distance;
    }
    uint2 diagonal = ((global const uint2*)indices)[step];
    return diagonal.y >> lane & 1 ? row / BLOCK + diagonal.x : NO_ENTRY;
}

// Copies the CSR values into the slices.
kernel void fill_slices(global number* restrict slice_values, CSR_PARAMETERS, SLICE_PARAMETERS, uint slots) {
    FOR_EACH_INDEX(slot, ITEM_IN_ROW == 0 ? slots : 0) {
        Slice slice = slices[slot / SLICE];
        uint row = order ? order[slot] : slot, k = offsets[row], lane = slot % SLICE;
        for (uint step = 0; step < slice.steps_and_kind / 256; step++) {
            bool exists = block_at(indices, slice, slice.steps_and_kind % 256, step, lane, row) != NO_ENTRY;
            for (uint e = 0; e < BLOCK; e++) {
                slice_values[((slice.first_step + step) * BLOCK + e) * SLICE + lane] = exists ? values[k++] : (number)0;
            }
        }
    }
}
