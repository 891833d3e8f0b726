// The gradients: each atom's Gaussians and their derivatives, summed over the map of dT/d(density). A work-group takes
// one atom.

// Sums for an occupancy of 1. SLOPE and CURVATURE are the first and second derivatives by the position.
enum { BY_OCCUPANCY, BY_CONSTANT, SLOPE, CURVATURE = SLOPE + 3, TOTALS = CURVATURE + 6 };

// Adds a column's moments in (x, t, r), which is the order of the axes, to `moments`. Those are laid out as the totals.
INLINE void add_column(lanes* moments, global const real* at, const Gaussian* gaussian, Column column, const Grid* grid,
                       real x) {
    lanes sum = 0, first = 0, second = 0, distance = REAL(0.5);
    for (int step = 0; step < column.steps; step++, distance += 1) {
        lanes up = column.up * load_lanes(at + column.up_row), down = column.down * load_lanes(at + column.down_row);
        sum += up + down, first += distance * (up - down), second += distance * distance * (up + down);
        step_outwards(&column, gaussian, grid);
    }
    lanes by_t = first + column.t * sum, by_r = column.r * sum;
    moments[BY_OCCUPANCY] += sum;
    moments[SLOPE + X] += x * sum, moments[SLOPE + Y] += by_t, moments[SLOPE + Z] += by_r;
    moments[CURVATURE + X] += x * x * sum, moments[CURVATURE + Y] += second + column.t * (first + by_t);
    moments[CURVATURE + Z] += column.r * by_r;
    moments[CURVATURE + 3] += x * by_t, moments[CURVATURE + 4] += x * by_r, moments[CURVATURE + 5] += column.r * by_t;
}

INLINE void add_gaussian(real* totals, global const real* map, const Gaussian* gaussian, bool is_constant,
                         const Site* site, const Grid* grid) {
    lanes lane_moments[TOTALS] = {0};
    Column central = centred_column(gaussian, site, grid, site->offset[Y]);
    int first_x = round_up(site->offset[X] - gaussian->reach), last_x = round_down(site->offset[X] + gaussian->reach);
#if GROUP_SIZE == 1
    for (int step = first_x; step <= last_x; step++) {
        real x = step - site->offset[X];
        int2 range = range_along_z(gaussian, site, x);
        for (int z = range.x; z <= range.y; z += WIDTH) {
#else
    int span = (int)(2 * rough_sqrt(gaussian->cutoff * gaussian->inverse_curvature[Z])) + 1;
    for (int item = get_local_id(0); item < (last_x - first_x + 1) * span; item += GROUP_SIZE) {
        int step = first_x + item / span;
        real x = step - site->offset[X];
        int2 range = range_along_z(gaussian, site, x);
        for (int z = range.x + item % span; z <= range.y; z += span) {
#endif
            global const real* at = map + plane_start(grid, wrap(site->point[X] + step, grid->size[X])) +
                                    wrap(site->point[Z] + z, grid->size[Z]);
            add_column(lane_moments, at, gaussian, start_column(gaussian, site, grid, &central, x, z), grid, x);
        }
    }

    // In (x, t, r) the Gaussian's precision is diagonal. `back` takes derivatives by those to derivatives by (x, y, z).
    real moments[TOTALS], precision[3], curvature[6], weight = gaussian->coefficient * gaussian->norm;
    real back[3][3] = {{1, -gaussian->y_by_x, -gaussian->z_by_x}, {0, 1, 0}, {0, -gaussian->y_by_z, 1}};
    UNROLL for (int i = 0; i < TOTALS; i++) moments[i] = sum_lanes(lane_moments[i]);
    UNROLL for (int i = 0; i < 3; i++) precision[i] = REAL(1.3862943611198906) * gaussian->curvature[i];
    UNROLL for (int k = 0; k < 9; k++) {
        int i = k / 3, j = k % 3, at = symmetric_index(i, j);
        totals[SLOPE + i] += weight * back[i][j] * precision[j] * moments[SLOPE + j];
        curvature[at] = precision[i] * (precision[j] * moments[CURVATURE + at] - (i == j ? moments[BY_OCCUPANCY] : 0));
    }
    UNROLL for (int k = 0; k < 9; k++) {
        int i = k / 3, j = k % 3;
        if (j >= i) totals[CURVATURE + symmetric_index(i, j)] += weight * transformed(back, curvature, i, j);
    }
    totals[BY_OCCUPANCY] += weight * moments[BY_OCCUPANCY];
    if (is_constant) totals[BY_CONSTANT] += gaussian->norm * moments[BY_OCCUPANCY];
}

// Adds an outlier's term at one mate, where `by_factor` is the reflection's dT/dA + i dT/dB.
INLINE void add_term(real* totals, const Atom* atom, global const real* row, const Mate* mate, real2 by_factor,
                     const Grid* grid, uint part) {
    real f, wave[3];
    real2 term = outlier_term(atom, row, mate, part, &f);
    term = complex_product(complex_product(mate->shift, conjugate(by_factor)), term);
    totals[BY_OCCUPANCY] += f * term.x, totals[BY_CONSTANT] += term.x;
    UNROLL for (int i = 0; i < 3; i++) wave[i] = REAL(6.283185307179586) * mate->h[i] / grid->size[i];
    UNROLL for (int k = 0; k < 9; k++) {
        int i = k / 3, j = k % 3;
        if (j == i) totals[SLOPE + i] -= f * term.y * wave[i];
        if (j >= i) totals[CURVATURE + symmetric_index(i, j)] -= f * term.x * wave[i] * wave[j];
    }
}

INLINE void add_totals(Gradient* gradient, real* totals, const Atom* atom, Grid* grid, uint part) {
    real occupancy = atom->occupancy * atom->inverse_order, to_cartesian[3][3];
    gradient->occupancy += atom->inverse_order * totals[BY_OCCUPANCY];
    if (part == REAL_PART) gradient->f_prime = occupancy * totals[BY_CONSTANT];
    if (part == IMAGINARY_PART) gradient->f_double_prime = occupancy * totals[BY_CONSTANT];
    UNROLL for (int k = 0; k < 9; k++) {
        to_cartesian[k / 3][k % 3] = grid->reciprocal_axes[k / 3][k % 3] * grid->size[k % 3];
    }
    UNROLL for (int k = 0; k < 9; k++) {
        int i = k / 3, j = k % 3;
        if (j == 0) gradient->site[i] += occupancy * grid->size[i] * totals[SLOPE + i];
        gradient->cartesian[i] += occupancy * to_cartesian[i][j] * totals[SLOPE + j];
        if (j < i) continue;
        // A Gaussian's derivative by its covariance is half the second one by its position.
        real by_u = occupancy / 2 * transformed(to_cartesian, totals + CURVATURE, i, j);
        if (atom->is_anisotropic) gradient->u_aniso[symmetric_index(i, j)] += i == j ? by_u : 2 * by_u;
        if (atom->is_isotropic && i == j) gradient->u_iso += by_u;
    }
}

// The real part's launch writes the gradients, and the imaginary part's adds to them.
kernel void integrate_atoms(global Gradient* restrict gradients, global const real* restrict map,
                            global const uint* restrict order, global const Site* restrict sites,
                            global const Gaussian* restrict gaussians, global const real2* restrict by_factor,
                            global const int4* restrict reflections, uint count,
                            global const Operation* restrict operations, uint operation_count, uint centrings,
                            global const Atom* restrict atoms, global const uint* restrict species,
                            global const real* restrict form_factors, Grid grid, uint part) {
    local real2 scratch[GROUP_SIZE];
    size_t number = order[get_group_id(0)];
    Site site = sites[number];
    real totals[TOTALS + 1] = {0};
    for (int k = 0; k < (part == REAL_PART ? GAUSSIANS : 1) && !site.is_outlier; k++) {
        Gaussian gaussian = gaussians[number * GAUSSIANS + k];
        if (part == IMAGINARY_PART) gaussian.coefficient = site.f_double_prime;
        if (k == 0 || gaussian.coefficient != 0) add_gaussian(totals, map, &gaussian, k == 0, &site, &grid);
    }
    Atom atom = atoms[number];
    for (uint i = get_local_id(0); i < count && site.is_outlier; i += GROUP_SIZE) {
        for (uint operation = 0; operation < operation_count; operation++) {
            Mate mate = mate_of(reflections[i], operations[operation], &grid, centrings, part);
            global const real* row = form_factors + species[number] * 2 * GAUSSIANS;
            add_term(totals, &atom, row, &mate, by_factor[reflections[i].w], &grid, part);
        }
    }
    UNROLL for (int i = 0; i < TOTALS; i += 2) {
        real2 sums = group_reduce((real2)(totals[i], totals[i + 1]), scratch, false);
        totals[i] = sums.x, totals[i + 1] = sums.y;
    }
    if (get_local_id(0) > 0) return;
    Gradient gradient = {{0}};
    if (part == IMAGINARY_PART) gradient = gradients[atom.number];
    add_totals(&gradient, totals, &atom, &grid, part);
    gradients[atom.number] = gradient;
}
