// One pass of a stable radix sort, from the least significant digit on. A work-item takes `chunk` consecutive keys.
// The counts are stored digit by digit, so their prefix sums are where each chunk's keys of each digit go.
//
//     counts:  | digit 0: chunk 0, chunk 1, ... | digit 1: chunk 0, chunk 1, ... | ...
//
// Defines:
//   MOST_DIGIT_BITS  the widest digit

#define DIGIT_PARAMETERS global const uint *restrict keys, uint count, uint chunk, uint shift, uint digits
#define DIGIT(key) ((key) >> shift & (digits - 1))

kernel void count_digits(global uint* restrict counts, DIGIT_PARAMETERS) {
    uint own = get_global_id(0), chunks = (count + chunk - 1) / chunk, found[1 << MOST_DIGIT_BITS];
    if (own >= chunks) return;
    for (uint digit = 0; digit < digits; digit++) found[digit] = 0;
    for (uint i = own * chunk, end = min(i + chunk, count); i < end; i++) found[DIGIT(keys[i])]++;
    for (uint digit = 0; digit < digits; digit++) counts[digit * chunks + own] = found[digit];
}

// `sources` has each key's index before the sort. It is null in the first pass.
kernel void move_keys(global uint* restrict new_keys, global uint* restrict new_sources,
                      global const uint* restrict sources, global const uint* restrict starts, DIGIT_PARAMETERS) {
    uint own = get_global_id(0), chunks = (count + chunk - 1) / chunk, next[1 << MOST_DIGIT_BITS];
    if (own >= chunks) return;
    for (uint digit = 0; digit < digits; digit++) next[digit] = starts[digit * chunks + own];
    for (uint i = own * chunk, end = min(i + chunk, count); i < end; i++) {
        uint key = keys[i], place = next[DIGIT(key)]++;
        new_keys[place] = key, new_sources[place] = sources ? sources[i] : i;
    }
}
