// Makes the images, and the table of their factors along l that the product needs.
// Defines: SYM_ORDER (the operations that are applied to atoms, not to reflections).

// A term that starts as 0 stays 0. Up to this curvature, one that underflows at a run's centre cannot rise above the
// working precision by the end of an arm: sqrt(curvature) arm < sqrt(LARGEST_EXPONENT) - sqrt(bits of precision).
#define STEEPEST(arm) ((REAL_BITS == 64 ? REAL(400.0) : REAL(20.0)) / ((arm) * (arm)))

// Makes `count` images of `reals` values, from number `first` on: atom i / SYM_ORDER under operation i % SYM_ORDER.
kernel void expand_atoms(global real4* restrict images, uint reals, global const Atom* restrict atoms,
                         global const Operation* restrict operations, Lattice lattice, uint arm, uint first,
                         uint count) {
    uint number = get_global_id(0);
    if (number >= count) return;
    Atom atom = atoms[(first + number) / SYM_ORDER];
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
        site[i] = coordinate.high - lattice.wraps * rint(coordinate.high);
        site_low[i] = coordinate.low;
    }

    real cosine = 0, sine = 0, shrink = 0, first_ratio = 0, curvature = beta[2] * lattice.stride * lattice.stride;
    if (arm > 0 && fabs(curvature) <= STEEPEST(arm)) {
        real turns = add_turns(0, lattice.stride, site[2], site_low[2]);
        cosine = cospi(2 * turns), sine = sinpi(2 * turns);
        // Near 1 the walk magnifies the cosine's error, a few bits on some runtimes. The sine gives it to the last bit.
        if (fabs(sine) < REAL(0.7)) cosine = copysign(1 - sine * sine / (1 + fabs(cosine)), cosine);
        shrink = expm1(REAL(-1.3862943611198906) * curvature), first_ratio = exp2(-curvature);
    }

    images += (size_t)number * (reals / 4);
    images[X / 4] = (real4)(site[0], site[1], atom.occupancy * atom.share, atom.isotropic);
    images[X_LOW / 4] = (real4)(site_low[0], site_low[1], site[2], site_low[2]);
    images[STEP_COS / 4] = (real4)(cosine, sine, shrink, first_ratio);
    if (reals == ISOTROPIC_REALS) return;
    images[BETA_HH / 4] = (real4)(beta[0], beta[1], beta[2], 2 * beta[3]);
    images[BETA_HL / 4] = (real4)(2 * beta[4], 2 * beta[5], 0, 0);
}

// Fills the table [band][image][step] for `count` isotropic images, whose bands begin at l = starts[band].
kernel void tabulate_images(global real2* restrict table, global const real* restrict images,
                            global const uint* restrict starts, Lattice lattice, uint arm, uint count, uint bands) {
    uint item = get_global_id(0), band = item / arm / count;
    if (band >= bands) return;
    global const real* image = images + (size_t)(item / arm % count) * ISOTROPIC_REALS;
    real re, im, l = starts[band] + item % arm * lattice.stride;
    axial_factor(image[Z], image[Z_LOW], image[ISOTROPIC] * lattice.metric[2], l, &re, &im);
    table[item] = (real2)(re, im);
}
