// One pass of a stable radix sort, from the least significant digit on. A work-group takes `chunk` consecutive keys.
// The counts are stored digit by digit, so their prefix sums are where each chunk's keys of each digit go.
//
//     counts:  | digit 0: chunk 0, chunk 1, ... | digit 1: chunk 0, chunk 1, ... | ...
//
// move_keys also moves `sources`, which has each key's index before the sort, and is null in the first pass.
//
// Defines:
//   GROUP_SIZE       work-items in a group; 1 on CPUs
//   MOST_DIGIT_BITS  the widest digit

#define DIGITS (1 << MOST_DIGIT_BITS)
#define DIGIT_PARAMETERS global const uint *restrict keys, uint count, uint chunk, uint shift, uint digits
#define MOVE_PARAMETERS                                                                                    \
    global uint *restrict new_keys, global uint *restrict new_sources, global const uint *restrict sources, \
        global const uint *restrict starts, DIGIT_PARAMETERS
#define DIGIT(key) ((key) >> shift & (digits - 1))
#define OF_CHUNK(digit) ((digit) * get_num_groups(0) + get_group_id(0))

#if GROUP_SIZE == 1
kernel void count_digits(global uint* restrict counts, DIGIT_PARAMETERS) {
    uint found[DIGITS] = {0};
    for (uint i = get_group_id(0) * chunk, end = min(i + chunk, count); i < end; i++) found[DIGIT(keys[i])]++;
    for (uint digit = 0; digit < digits; digit++) counts[OF_CHUNK(digit)] = found[digit];
}

kernel void move_keys(MOVE_PARAMETERS) {
    uint next[DIGITS];
    for (uint digit = 0; digit < digits; digit++) next[digit] = starts[OF_CHUNK(digit)];
    for (uint i = get_group_id(0) * chunk, end = min(i + chunk, count); i < end; i++) {
        uint key = keys[i], place = next[DIGIT(key)]++;
        new_keys[place] = key, new_sources[place] = sources ? sources[i] : i;
    }
}
#else
// A chunk has DIGITS keys for each work-item.
#define CHUNK (DIGITS * GROUP_SIZE)
// A gap after each work-item's values avoids bank conflicts.
#define SPACED(i) ((i) + (i) / DIGITS)

kernel void count_digits(global uint* restrict counts, DIGIT_PARAMETERS) {
    local uint found[DIGITS];
    uint item = get_local_id(0), first = get_group_id(0) * CHUNK, end = min(first + CHUNK, count);
    for (uint digit = item; digit < digits; digit += GROUP_SIZE) found[digit] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = first + item; i < end; i += GROUP_SIZE) atomic_inc(found + DIGIT(keys[i]));
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint digit = item; digit < digits; digit += GROUP_SIZE) counts[OF_CHUNK(digit)] = found[digit];
}

// The chunk is sorted in local memory first, so that neighbouring work-items write neighbouring keys.
kernel void move_keys(MOVE_PARAMETERS) {
    local uint own_keys[SPACED(CHUNK)], scratch[GROUP_SIZE], shifts[DIGITS];
    local ushort places[SPACED(CHUNK)], order[CHUNK];
    uint item = get_local_id(0), first = get_group_id(0) * CHUNK, length = min(count - first, (uint)CHUNK);
    for (uint i = item; i < CHUNK; i += GROUP_SIZE) {
        own_keys[SPACED(i)] = i < length ? keys[first + i] : 0, places[SPACED(i)] = 0;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    uint start = item * DIGITS, end = min(start + DIGITS, length), sum = 0;
#define PLACE(i) places[SPACED(DIGIT(own_keys[SPACED(i)]) * GROUP_SIZE + item)]
    for (uint i = start; i < end; i++) PLACE(i)++;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = start; i < start + DIGITS; i++) sum += places[SPACED(i)];
    sum = group_scan(sum, scratch).s0;
    for (uint i = start; i < start + DIGITS; i++) {
        uint own = places[SPACED(i)], digit = i / GROUP_SIZE;
        if (i % GROUP_SIZE == 0 && digit < digits) shifts[digit] = starts[OF_CHUNK(digit)] - sum;
        places[SPACED(i)] = sum, sum += own;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = start; i < end; i++) order[PLACE(i)++] = i;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = item; i < length; i += GROUP_SIZE) {
        uint source = order[i], key = own_keys[SPACED(source)], place = shifts[DIGIT(key)] + i;
        new_keys[place] = key, new_sources[place] = sources ? sources[first + source] : first + source;
    }
}
#endif
