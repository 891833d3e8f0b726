// Makes the atoms' images, and the table of their factors along l that PRODUCT needs. layout.h describes the records.
// Defines:
//   SYM_ORDER  the images of each atom: the operations that are applied to atoms, not to reflections

// In the recurrence a term that underflows at a run's centre stays 0. Up to this curvature c = BETA_LL stride^2, it
// cannot rise above the working precision within the run: sqrt(c) steps < sqrt(LARGEST_EXPONENT) - sqrt(mantissa bits).
// An image beyond it is steep, and gets an exponential for each term.
#define STEEPEST(max_steps) ((REAL_BITS == 64 ? REAL(400.0) : REAL(20.0)) / ((max_steps) * (max_steps)))

// Makes `count` images of `reals` values, from number `first` on. Image i is entry i / SYM_ORDER under operation
// i % SYM_ORDER. `max_steps` is 0 unless the method is RECURRENCE.
kernel void expand_atoms(global real4* restrict images, uint reals, global const Atom* restrict atoms,
                         global const uint* restrict entries, global const Operation* restrict operations,
                         Lattice lattice, uint max_steps, uint first, uint count) {
    uint number = get_global_id(0);
    if (number >= count) return;
    uint entry = entries[(first + number) / SYM_ORDER];
    Atom atom = atoms[entry / ENTRY_KINDS];
    Operation operation = operations[(first + number) % SYM_ORDER];

    real site[3], site_low[3], beta[6];
#pragma unroll
    for (int i = 0; i < 3; i++) {
        Compensated coordinate = {operation.translation[i], operation.translation_low[i]};
#pragma unroll
        for (int j = 0; j < 3; j++) {
            coordinate = add_product(coordinate, operation.rotation[i][j], atom.site[j]);
            coordinate.low += operation.rotation[i][j] * atom.site_low[j];
            int k = symmetric_index(i, j);
            if (j >= i)
                beta[k] = atom.isotropic * lattice.metric[k] + transformed(operation.rotation, atom.anisotropic, i, j);
        }
        site[i] = coordinate.high - lattice.is_periodic * rint(coordinate.high);
        site_low[i] = coordinate.low;
    }

    real cosine = 0, sine = 0, ratio_change = 0, first_ratio = 0, curvature = beta[2] * lattice.stride * lattice.stride;
    if (max_steps > 0 && fabs(curvature) <= STEEPEST(max_steps)) {
        real turns = add_turns(0, lattice.stride, site[2], site_low[2]);
        cosine = cospi(2 * turns), sine = sinpi(2 * turns);
        // The recurrence magnifies a cosine's error near +-1. Derived from the sine, it is right to the last bit.
        if (fabs(sine) < REAL(0.7)) cosine = copysign(1 - sine * sine / (1 + fabs(cosine)), cosine);
        ratio_change = expm1(REAL(-1.3862943611198906) * curvature), first_ratio = exp2(-curvature);
    }

    images += (size_t)number * (reals / 4);
    real occupancy = atom.occupancy * atom.inverse_order * entry_factor(&atom, entry);
    images[X / 4] = (real4)(site[0], site[1], occupancy, atom.isotropic);
    images[X_LOW / 4] = (real4)(site_low[0], site_low[1], site[2], site_low[2]);
    images[STEP_COS / 4] = (real4)(cosine, sine, ratio_change, first_ratio);
    if (reals == ISOTROPIC_REALS) return;
    images[BETA_HH / 4] = (real4)(beta[0], beta[1], beta[2], 2 * beta[3]);
    images[BETA_HL / 4] = (real4)(2 * beta[4], 2 * beta[5], 0, 0);
}

// Fills the table [l range][image][step] of axial factors for `count` isotropic images. Range i begins at l_starts[i].
kernel void tabulate_images(global real2* restrict table, global const real* restrict images,
                            global const uint* restrict l_starts, Lattice lattice, uint max_steps, uint count,
                            uint l_ranges) {
    uint item = get_global_id(0), l_range = item / max_steps / count;
    if (l_range >= l_ranges) return;
    global const real* image = images + (size_t)(item / max_steps % count) * ISOTROPIC_REALS;
    real re, im, l = l_starts[l_range] + item % max_steps * lattice.stride;
    axial_factor(image[Z], image[Z_LOW], image[ISOTROPIC] * lattice.metric[2], l, &re, &im);
    table[item] = (real2)(re, im);
}
