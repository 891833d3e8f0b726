// Sliced ELL: SLICE rows are padded to one length and stored step by step, so that neighbouring work-items read
// neighbouring entries. A step is BLOCK entries in consecutive columns, and has one index. Each slice keeps its indices
// in the shortest of three ways:
//     DIAGONALS  for each step, one distance from the diagonal and a bit for each row that has an entry there
//     SHORT      16 bits, from the slice's `base`
//     WIDE       32 bits
// `order` gives the row in each slot; if it is null, they are in order.

enum { DIAGONALS, SHORT, WIDE };
#define SLICE 32
#define NO_ENTRY UINT_MAX

typedef struct __attribute__((aligned(16))) {
    uint first_step;
    uint steps_and_kind;  // 256 steps + kind
    uint first_index;
    uint base;
} Slice;

#define SLICE_PARAMETERS \
    global const Slice *restrict slices, global const uint *restrict indices, global const uint *restrict order

// The block of columns at one step, or NO_ENTRY.
INLINE uint block_at(global const uint* indices, Slice slice, uint kind, uint step, uint lane, uint row) {
    indices += slice.first_index;
    if (kind == WIDE) return read_index_once(indices + step * SLICE + lane);
    if (kind == SHORT) {
        uint distance = ((global const ushort*)indices)[step * SLICE + lane];
        return distance == USHRT_MAX ? NO_ENTRY : slice.base + distance;
    }
    uint2 diagonal = ((global const uint2*)indices)[step];
    return diagonal.y >> lane & 1 ? row / BLOCK + diagonal.x : NO_ENTRY;
}

// Copies the CSR values into the slices.
kernel void fill_slices(global number* restrict slice_values, CSR_PARAMETERS, SLICE_PARAMETERS, uint slots) {
    FOR_SHARE_OF(slot, SIDE == 0 ? slots : 0) {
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
