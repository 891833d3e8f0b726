// Sliced ELL, or SELL-C-sigma (Kreutzer et al., 2014), with C = SLICE. Rows are put into slots, sorted by length if
// that saves padding: `order` gives each slot's row, or is null if slot i has row i. A slice is SLICE consecutive
// slots, padded to one length and stored column by column, so that neighbouring work-items read neighbouring values.
//
//     rows of a slice:  a0 a1 a2        values:  a0 b0 c0 ... | a1 b1 0 ... | a2 0 0 ...
//                       b0 b1                    step 0         step 1        step 2
//                       c0
//
// A row's position in its slice is its lane. With BLOCK > 1, a step has BLOCK entries of each row, in consecutive
// columns, and an index counts blocks of columns. Each slice stores its indices in the shortest of three encodings:
//
//     DIAGONALS  for each step, one offset from the diagonal, and a bit mask of the lanes that have an entry there
//     SHORT      for each step and lane, 16 bits that count from the slice's `base`
//     WIDE       for each step and lane, 32 bits

enum { DIAGONALS, SHORT, WIDE };
#define SLICE 32
#define NO_ENTRY UINT_MAX

typedef struct __attribute__((aligned(16))) {
    uint first_step;      // the steps of all earlier slices
    uint steps_and_kind;  // 256 * steps + the encoding
    uint first_index;     // where its indices begin
    uint base;            // its least index, for SHORT
} Slice;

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
