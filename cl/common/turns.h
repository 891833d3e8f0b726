// Phases, in turns, that keep their accuracy at high indices. product_error.h explains EMULATED_FMA.

// turns + index * coordinate, modulo whole turns. f32 subtracts the whole turns from the exact product, then rounds.
INLINE lanes add_turns(lanes turns, lanes index, lanes coordinate, lanes coordinate_low) {
#if REAL_BITS == 64
    return turns + index * coordinate;
#elif defined(EMULATED_FMA)
#pragma OPENCL FP_CONTRACT OFF
    lanes product = index * coordinate, whole = (product + ROUNDER) - ROUNDER;
    return (product - whole + product_error(index, coordinate, product)) + (turns + index * coordinate_low);
#else
    lanes whole = fma(index, coordinate, (lanes)ROUNDER) - ROUNDER;
    return fma(index, coordinate, -whole) + (turns + index * coordinate_low);
#endif
}
