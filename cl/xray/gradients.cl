// Rotates each image's moments back to its atom, adds them up, and scales them to derivatives by the atom's parameters.
// Defines:
//   SYM_ORDER  the images of each atom

typedef struct {
    real to_cartesian[3][3];  // of a vector in reciprocal space
    uint first_entry;
    uint entry_count;
    uint padded;  // the images in a row of `moments`, which is [partial sum][moment][image]
    uint partial_sums;
    uint is_anisotropic;  // whether any atom of the subset is
    uint accumulates;     // whether an earlier batch of reflections has written `gradients`
} Slab;

// Reduces `partial_sums` rows of `length` values to `kept` rows, in place: row i is added to row i % kept.
kernel void reduce_partial_sums(global real* rows, uint length, uint partial_sums, uint kept) {
    size_t item = get_global_id(0), stride = (size_t)kept * length;
    if (item >= stride) return;
    real sum = 0;
    for (size_t i = item; i < (size_t)partial_sums * length; i += stride) sum += rows[i];
    rows[item] = sum;
}

kernel void finish_gradients(global Gradient* restrict gradients, global const real* restrict moments,
                             global const Atom* restrict atoms, global const uint* restrict entries,
                             global const Operation* restrict operations, Slab slab) {
    uint number = get_global_id(0);
    if (number >= slab.entry_count) return;
    uint entry = entries[slab.first_entry + number];
    Atom atom = atoms[entry / ENTRY_KINDS];
    bool is_of_species = entry % ENTRY_KINDS == OF_SPECIES;

    real total[MOMENTS] = {0};
    for (int image = 0; image < SYM_ORDER; image++) {
        real moment[MOMENTS] = {0}, back[3][3];
        for (size_t partial = 0; partial < slab.partial_sums; partial++) {
#pragma unroll
            for (int i = 0; i < MOMENTS; i++) {
                moment[i] += moments[(partial * MOMENTS + i) * slab.padded + number * SYM_ORDER + image];
            }
        }
#pragma unroll
        for (int k = 0; k < 9; k++) back[k / 3][k % 3] = operations[image].rotation[k % 3][k / 3];
#pragma unroll
        for (int k = 0; k < 9; k++) {
            int i = k / 3, j = k % 3;
            total[BY_X + i] += back[i][j] * moment[BY_X + j];
            if (j == 0) total[i] += moment[i];
            if (j >= i && slab.is_anisotropic) {
                total[BY_HH + symmetric_index(i, j)] += transformed(back, moment + BY_HH, i, j);
            }
        }
        if (!slab.is_anisotropic) total[BY_LL] += moment[BY_LL];
    }

    real weight = atom.inverse_order * entry_factor(&atom, entry);
    real occupancy = atom.occupancy * weight, per_site = REAL(-6.283185307179586) * occupancy;
    real per_u = REAL(-19.739208802178716) * occupancy;  // -2 pi^2
    Gradient gradient = {{0}};
    if (slab.accumulates || !is_of_species) gradient = gradients[atom.number];
    gradient.occupancy += weight * total[BY_OCCUPANCY];
    if (is_of_species) {
        gradient.f_prime += occupancy * total[BY_F_PRIME];
        gradient.f_double_prime += occupancy * total[BY_F_DOUBLE_PRIME];
    }
    if (!slab.is_anisotropic) gradient.u_iso += per_u * total[BY_LL];
#pragma unroll
    for (int k = 0; k < 9; k++) {
        int i = k / 3, j = k % 3;
        if (j == 0) gradient.site[i] += per_site * total[BY_X + i];
        gradient.cartesian[i] += per_site * slab.to_cartesian[i][j] * total[BY_X + j];
        if (j < i || !slab.is_anisotropic) continue;
        real by_u = per_u * transformed(slab.to_cartesian, total + BY_HH, i, j);
        if (atom.is_anisotropic) gradient.u_aniso[symmetric_index(i, j)] += i == j ? by_u : 2 * by_u;
        if (atom.is_isotropic && i == j) gradient.u_iso += by_u;
    }
    gradients[atom.number] = gradient;
}
