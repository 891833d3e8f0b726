// 2^(-beta l^2) exp(2 pi i l z): the factor of an isotropic term that depends on l, if l is perpendicular to h and k.
INLINE void axial_factor(lanes z, lanes z_low, lanes beta, real l, lanes* re, lanes* im) {
    lanes amplitude = power_of_two(-beta * (l * l));
    cos_sin_turns(add_turns(0, l, z, z_low), re, im);
    *re *= amplitude, *im *= amplitude;
}
