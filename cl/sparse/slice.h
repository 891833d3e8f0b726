// Sliced ELL, or SELL-C-sigma (Kreutzer et al., 2014), with C = SLICE. Rows are put into slots, sorted by length if
// that saves padding: `order` gives each slot's row, or is null if slot i has row i. A slice is SLICE consecutive
// slots, padded to one length and stored column by column, so that neighbouring work-items read neighbouring values.
//
//     rows of a slice:  a0 a1 a2        values:  a0 b0 c0 ... | a1 b1 0 ... | a2 0 0 ...
//                       b0 b1                    step 0         step 1        step 2
//                       c0
//
// A row's position in its slice is its lane. In a matrix of blocks, a step has a block of each row, in consecutive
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
