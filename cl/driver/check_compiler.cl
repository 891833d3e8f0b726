// Answers that faulty compilers get wrong, for each work-item. `one` is 1, which the compiler cannot know.
//
// Defines:
//   GROUP_SIZE  work-items in the only work-group
//   ITERATIONS  of the long loop

typedef struct {
    uint tens, ones;
} Digits;

INLINE Digits digits_of(uint tens, uint ones) {
    Digits result = {tens, ones};
    return result;
}

kernel void check_compiler(global uint4* answers, uint one) {
    local uint exchange[GROUP_SIZE];
    uint item = get_local_id(0);

    // Mesa 25.0 drops the stores to a temporary struct that is copied and then written again.
    Digits pairs[2];
    UNROLL for (int i = 0; i < 2; i++) pairs[i] = digits_of(one + 2 * i, 2 * one + 2 * i);
    uint copied = 1000 * pairs[0].tens + 100 * pairs[0].ones + 10 * pairs[1].tens + pairs[1].ones;

    // The llvmpipe of Mesa 22.3 leaves a loop after 65,535 iterations.
    uint power = 1;
    for (uint i = 0; item == 0 && i < one * ITERATIONS; i++) power *= 3;

    // Compensated sums need each rounding, so the compiler must not regroup.
    float large = 0x1p24f * one, small = 0.5f * one;
    uint lost = 2 * (small - ((large + small) - large));

    exchange[item] = item * one;
    barrier(CLK_LOCAL_MEM_FENCE);
    answers[item] = (uint4)(copied, power, lost, exchange[GROUP_SIZE - 1 - item]);
}
