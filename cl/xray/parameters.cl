// Makes the atoms' records from parameters that are on the device.

typedef struct {
    real site[3];
    real occupancy;
    real u_iso;
    real u_aniso[6];
} Parameters;

typedef struct {
    real rows[3][3];
} Fractionalization;

#define BETA_PER_U REAL(28.47765864997501)  // 2 pi^2 log2(e)

enum { NOT_FINITE, NEW_U_ISO, NEW_U_ANISO, NO_FORM_FACTOR, FAULTS };

// `parameters` is in the caller's order. `fault` is lowered to FAULTS * number + the fault of any atom that has one.
kernel void read_parameters(global Atom* restrict updated, global uint* restrict fault,
                            global const Atom* restrict atoms, uint count, global const Parameters* restrict parameters,
                            Fractionalization fractionalization) {
    uint index = get_global_id(0);
    if (index >= count) return;
    Atom atom = atoms[index];
    Parameters given = parameters[atom.number];

    atom.occupancy = given.occupancy, atom.isotropic = BETA_PER_U * given.u_iso;
    bool is_finite = isfinite(atom.occupancy) && isfinite(atom.isotropic), has_u_aniso = false;
#pragma unroll
    for (int k = 0; k < 9; k++) {
        int i = k / 3, j = k % 3, packed = symmetric_index(i, j);
        if (j < i) continue;
        atom.site[i] = given.site[i], atom.site_low[i] = 0;
        atom.anisotropic[packed] = BETA_PER_U * transformed(fractionalization.rows, given.u_aniso, i, j);
        is_finite = is_finite && isfinite(atom.site[i]) && isfinite(atom.anisotropic[packed]);
        has_u_aniso |= given.u_aniso[packed] != 0;
    }
    updated[index] = atom;

    uint found = !is_finite                                      ? NOT_FINITE
                 : given.u_iso != 0 && !atom.is_isotropic        ? NEW_U_ISO
                 : has_u_aniso && !atom.is_anisotropic           ? NEW_U_ANISO
                 : given.occupancy != 0 && !atom.has_form_factor ? NO_FORM_FACTOR
                                                                 : FAULTS;
    if (found != FAULTS) atomic_min(fault, FAULTS * atom.number + found);
}
