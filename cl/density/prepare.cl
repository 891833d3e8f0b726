// Turns the atoms into Gaussians on the grid. Only the device knows their values, so it chooses the blur too.

// The least width of an atom that is no outlier, in units of d_min^2. Its terms double towards d_min.
#define LEAST_WIDTH REAL(-1.0)

// The least and the greatest eigenvalue of an atom's Cartesian beta, by the trigonometric solution of the cubic.
INLINE real2 principal_widths(const Atom* atom, Grid* grid) {
    if (!atom->is_anisotropic) return atom->isotropic;
    real b[6];
    UNROLL for (int k = 0; k < 9; k++) {
        if (k % 3 >= k / 3) b[symmetric_index(k / 3, k % 3)] = transformed(grid->axes, atom->anisotropic, k / 3, k % 3);
    }
    real mean = (b[0] + b[1] + b[2]) / 3;
    b[0] -= mean, b[1] -= mean, b[2] -= mean;
    real spread = sqrt((b[0] * b[0] + b[1] * b[1] + b[2] * b[2] + 2 * (b[3] * b[3] + b[4] * b[4] + b[5] * b[5])) / 6);
    if (spread == 0) return atom->isotropic + mean;
    UNROLL for (int k = 0; k < 6; k++) b[k] /= spread;
    real determinant =
        b[0] * (b[1] * b[2] - b[5] * b[5]) - b[1] * b[4] * b[4] - b[3] * (b[2] * b[3] - 2 * b[4] * b[5]);
    real turns = acospi(clamp(determinant / 2, REAL(-1.0), REAL(1.0))) / 6;
    lanes least, greatest, sine;
    cos_sin_turns(turns + REAL(1.0) / 3, &least, &sine), cos_sin_turns(turns, &greatest, &sine);
    return atom->isotropic + mean + 2 * spread * (real2)(first_lane(least), first_lane(greatest));
}

// The least width of an atom's Gaussians, in units of d_min^2. A form factor's term can have a negative one.
INLINE real least_width(real2 principal, global const real* row, const Grid* grid) {
    real least = 0;
    for (int k = 1; k < GAUSSIANS; k++) least = min(least, row[2 * k + 1]);
    return (principal.x + least) / grid->d_min_sq;
}

// `form_factors` has a row for each species: the constant with f', f'', and then each term's coefficient and width.
kernel void find_sharpest(global uint* restrict survey, global const Atom* restrict atoms,
                          global const uint* restrict species, global const real* restrict form_factors, Grid grid) {
    if (get_global_id(0) >= grid.atoms) return;
    Atom atom = atoms[get_global_id(0)];
    global const real* row = form_factors + species[get_global_id(0)] * 2 * GAUSSIANS;
    real width = least_width(principal_widths(&atom, &grid), row, &grid);
    float sharpness = WIDEST_FLOOR - width;
    if (width >= LEAST_WIDTH && sharpness > 0) atomic_max(survey + SHARPNESS, as_uint(sharpness));
}

// log2(x) within 0.05, which is enough for a cutoff.
INLINE real rough_log2(real x) { return as_int((float)x) * REAL(1.1920929e-7) - REAL(126.96); }

// The Gaussian whose transform is 2^-(h beta h), by the Cholesky factors of its covariance. `box` gets the points of
// the box around it.
INLINE Gaussian gaussian_of(const real* beta, real cutoff, const Grid* grid, real* box) {
    // Twice the covariance over log2(e).
    real c[6];
    UNROLL for (int k = 0; k < 9; k++) {
        int i = k / 3, j = k % 3, at = symmetric_index(i, j);
        if (j >= i) c[at] = REAL(0.048680068054720756) * beta[at] * grid->size[i] * grid->size[j];  // (ln 2 / pi)^2
    }
    Gaussian gaussian = {.cutoff = cutoff, .z_by_x = c[4] / c[0], .reach = sqrt(cutoff * c[0])};
    real zz = c[2] - gaussian.z_by_x * c[4], yz = c[5] - gaussian.z_by_x * c[3];
    gaussian.y_by_z = yz / zz;
    gaussian.y_by_x = c[3] / c[0] - gaussian.y_by_z * gaussian.z_by_x;
    real yy = c[1] - c[3] * c[3] / c[0] - gaussian.y_by_z * yz;
    gaussian.inverse_curvature[X] = c[0], gaussian.inverse_curvature[Y] = yy, gaussian.inverse_curvature[Z] = zz;
    UNROLL for (int i = 0; i < 3; i++) gaussian.curvature[i] = 1 / gaussian.inverse_curvature[i];
    gaussian.norm = REAL(0.1036366538958357) / sqrt(c[0] * yy * zz);  // (ln 2 / pi)^1.5
    // The series of expm1, whose argument is at most 1 in size.
    real x = REAL(-1.3862943611198906) * gaussian.curvature[Y];
    UNROLL for (int n = 11; n > 0; n--) gaussian.ratio_change = x * (REAL(1.0) / n) * (1 + gaussian.ratio_change);
    *box = yy > 0 && zz > 0 ? 8 * gaussian.reach * cutoff * sqrt(c[1] * c[2]) : INFINITY;
    return gaussian;
}

kernel void prepare_atoms(global Site* restrict sites, global Gaussian* restrict gaussians,
                          global uint* restrict survey, global const Atom* restrict atoms,
                          global const uint* restrict species, global const real* restrict form_factors, Grid grid) {
    uint number = get_global_id(0);
    if (number >= grid.atoms) return;
    Atom atom = atoms[number];
    global const real* row = form_factors + species[number] * 2 * GAUSSIANS;
    Site site = {.occupancy = atom.occupancy * atom.inverse_order, .f_double_prime = row[1] + atom.f_double_prime};
    real2 widths = principal_widths(&atom, &grid);
    bool fits = least_width(widths, row, &grid) >= LEAST_WIDTH;
    UNROLL for (int i = 0; i < 3; i++) {
        real fraction = atom.site[i] - rint(atom.site[i]), point = rint(fraction * grid.size[i]);
        site.offset[i] = fma(fraction, (real)grid.size[i], -point) + atom.site_low[i] * grid.size[i];
        fits = fits && fabs(site.offset[i]) < 4;
        site.point[i] = fits ? wrap((int)point, grid.size[i]) : 0;
    }

    real total = atom.f_prime, peak = 0, blurred = atom.isotropic - sharpest_width(survey, &grid) + grid.least_width;
    for (int k = 0; k < GAUSSIANS; k++) total += row[2 * k];
    // Where an atom is much wider than the sharpest, its terms near d_min are faint beside those of its edge.
    real excess = (widths.x - sharpest_width(survey, &grid)) / grid.d_min_sq, most_widening = 0;
    real atom_cutoff = grid.cutoff + clamp(excess - 2, REAL(0.0), REAL(3.0));
    for (int k = 0; k < GAUSSIANS; k++) {
        real coefficient = k == 0 ? row[0] + atom.f_prime : row[2 * k], width = k == 0 ? 0 : row[2 * k + 1];
        // A weak term can end sooner, but not the constant, which also gives the derivatives by f' and f''. A wide one
        // ends later, since its transform is small at most reflections, and that of its edge is not.
        real share = fabs(coefficient) < 16 * fabs(total) ? fabs(coefficient / total) : 16;
        real widening = (widths.y - atom.isotropic + blurred + width) / grid.least_width, beta[6], box;
        real cutoff = atom_cutoff + rough_log2(max(share, k == 0 ? 1 : REAL(0.03)) * widening);
        UNROLL for (int i = 0; i < 6; i++) beta[i] = (blurred + width) * grid.metric[i] + atom.anisotropic[i];
        Gaussian gaussian = gaussian_of(beta, cutoff, &grid, &box);
        gaussian.coefficient = coefficient;
        gaussians[(size_t)number * GAUSSIANS + k] = gaussian;
        fits = fits && box <= grid.most_points && gaussian.curvature[Y] < 1;
        peak += gaussian.norm * (fabs(coefficient) + (k == 0 ? fabs(site.f_double_prime) : 0));
        site.reach = max(site.reach, gaussian.reach);
        site.cutoff = max(site.cutoff, cutoff * widening);
        if (widening > most_widening) most_widening = widening, site.widest = k;
    }
    site.cutoff /= most_widening;
    peak *= fabs(site.occupancy);
    site.is_outlier = !(fits && peak < FLT_MAX);

    site.rank = atomic_inc(survey + PLANE_COUNTS + site.point[X]);
    if (site.is_outlier) {
        atomic_or(survey + PLANE_COUNTS + grid.size[X] + number / 32, 1u << number % 32);
        atomic_max(survey + OUTLIERS_BEFORE, number + 1);
        atomic_max(survey + OUTLIERS_FROM_END, grid.atoms - number);
    } else if (WIDTH == 1) {
        atomic_max(survey + HIGHEST_PEAK, as_uint((float)peak));
    }
    sites[number] = site;
}

// Lists the atoms plane by plane, so that those in work at one time meet in the cache.
kernel void order_atoms(global uint* restrict order, global const Site* restrict sites,
                        global const uint* restrict survey, Grid grid) {
    uint number = get_global_id(0);
    if (number >= grid.atoms) return;
    uint position = sites[number].rank;
    for (int plane = 0; plane < sites[number].point[X]; plane++) position += survey[PLANE_COUNTS + plane];
    order[position] = number;
}
