// Phases, in turns, that keep their accuracy at high indices. cl/common/product_error.h explains EMULATED_FMA.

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

// 2^(-beta l^2) exp(2 pi i l z): the factor of an isotropic term that depends on l, if l is perpendicular to h and k.
INLINE void axial_factor(lanes z, lanes z_low, lanes beta, real l, lanes* re, lanes* im) {
    lanes amplitude = power_of_two(-beta * (l * l));
    cos_sin_turns(add_turns(0, l, z, z_low), re, im);
    *re *= amplitude, *im *= amplitude;
}
