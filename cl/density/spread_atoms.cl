// Samples the density on a GPU. A work-group adds one atom to the grid, in fixed point, so the order does not matter.
// A point has two words, since any number of atoms may meet there. The high one changes only when the low one wraps.

// The atomics that a work-item has in flight before it looks whether they wrapped.
#define BATCH 4

// The highest peak of any atom is 2^29 units.
INLINE real density_unit(global const uint* survey) {
    return max((real)as_float(survey[HIGHEST_PEAK]), REAL(1e-28)) * REAL(0x1p-29);
}

// `sums` has the low words of all points, and then the high ones.
kernel void spread_atoms(global int* restrict sums, global const uint* restrict order,
                         global const Site* restrict sites, global const Gaussian* restrict gaussians,
                         global const uint* restrict survey, Grid grid, uint part) {
    size_t number = order[get_group_id(0)];
    Site site = sites[number];
    if (site.is_outlier || site.occupancy == 0 || (part == IMAGINARY_PART && site.f_double_prime == 0)) return;
    gaussians += number * GAUSSIANS;
    Gaussian hull = gaussians[part == REAL_PART ? site.widest : 0];
    real peaks[GAUSSIANS], scale = site.occupancy / density_unit(survey);
    UNROLL for (int k = 0; k < GAUSSIANS; k++) {
        real coefficient = part == REAL_PART ? gaussians[k].coefficient : k == 0 ? site.f_double_prime : 0;
        peaks[k] = scale * gaussians[k].norm * coefficient;
    }
    if (part == REAL_PART) hull.cutoff = site.cutoff;
    real reach_x = sqrt(hull.cutoff * hull.inverse_curvature[X]), y_by_x = hull.y_by_x + hull.y_by_z * hull.z_by_x;
    real reach_z = sqrt(hull.cutoff * hull.inverse_curvature[Z]);
    real y_variance = hull.inverse_curvature[Y] + hull.y_by_z * hull.y_by_z * hull.inverse_curvature[Z];
    int first_x = round_up(site.offset[X] - reach_x), planes = round_down(site.offset[X] + reach_x) - first_x + 1;
    int span = (int)(2 * reach_z) + 1;

    // Neighbouring work-items take neighbouring z, and the same y at the same time.
    for (int item = get_local_id(0); item < planes * span; item += GROUP_SIZE) {
        int step_x = first_x + item / span;
        real x = step_x - site.offset[X], left = max(hull.cutoff - hull.curvature[X] * x * x, REAL(0.0));
        int step_z = round_up(site.offset[Z] + hull.z_by_x * x - reach_z) + item % span;
        real z = step_z - site.offset[Z], r = z - hull.z_by_x * x;
        if (hull.curvature[Z] * r * r > left) continue;
        real across[GAUSSIANS], centres[GAUSSIANS], curvatures[GAUSSIANS];
        UNROLL for (int k = 0; k < GAUSSIANS; k++) {
            global const Gaussian* own = gaussians + k;
            real r = z - own->z_by_x * x;
            across[k] = -own->curvature[X] * x * x - own->curvature[Z] * r * r;
            centres[k] = site.offset[Y] + own->y_by_x * x + own->y_by_z * z, curvatures[k] = own->curvature[Y];
        }
        real centre = site.offset[Y] + y_by_x * x, reach = rough_sqrt(left * y_variance);
        int first_y = round_up(centre - reach), last_y = round_down(centre + reach);
        int row = wrap(site.point[Y] + first_y, grid.size[Y]) * grid.size[Z];
        global int* line = sums + plane_start(&grid, wrap(site.point[X] + step_x, grid.size[X])) +
                           wrap(site.point[Z] + step_z, grid.size[Z]);
        for (int y = first_y; y <= last_y; y += BATCH) {
            int units[BATCH], before[BATCH], rows[BATCH];
            UNROLL for (int i = 0; i < BATCH; i++, row = next_row(row, &grid)) {
                real value = 0;
                UNROLL for (int k = 0; k < GAUSSIANS; k++) {
                    real t = y + i - centres[k];
                    value += peaks[k] * exp2(across[k] - curvatures[k] * t * t);
                }
                units[i] = convert_int_rte(value), rows[i] = row;
                before[i] = units[i] == 0 ? 0 : atomic_add(line + row, units[i]);
            }
            UNROLL for (int i = 0; i < BATCH; i++) {
                int after = as_int(as_uint(before[i]) + as_uint(units[i]));
                if (((before[i] ^ after) & (units[i] ^ after)) >= 0) continue;
                atomic_add(line + rows[i] + plane_start(&grid, grid.size[X]), units[i] > 0 ? 1 : -1);
            }
        }
    }
}

// Turns the sums into reals, four points at a time, and leaves zeros for the next run.
kernel void convert_sums(global real4* restrict density, global int4* restrict sums, global const uint* restrict survey,
                         uint count) {
    size_t i = get_global_id(0);
    if (i >= count) return;
    int4 low = sums[i], high = sums[count + i];
    density[i] = (PASTE(convert_, real4)(high) * REAL(0x1p32) + PASTE(convert_, real4)(low)) * density_unit(survey);
    if (any(low != 0)) sums[i] = 0;
    if (any(high != 0)) sums[count + i] = 0;
}
