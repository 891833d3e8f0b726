// Walks a Gaussian's points in columns along y, which are WIDTH points thick along z. A column goes outwards from its
// centre, in both directions at once. Each value is the last one times a ratio, and each ratio a multiple of the last.

typedef struct {
    lanes up, down, up_ratio, down_ratio;
    lanes r, t;             // as in `Gaussian`; t is halfway between `up` and `down`, at the start
    uint up_row, down_row;  // offsets in the plane
    real slack;             // the steps that it takes beyond the Gaussian's reach, since its lanes start off centre
    int steps;
} Column;

// The range of z in the plane at x, relative to the site's point. It starts at a whole vector of the grid.
INLINE int2 range_along_z(const Gaussian* gaussian, const Site* site, real x) {
    real left = gaussian->cutoff - gaussian->curvature[X] * x * x;
    real centre = site->offset[Z] + gaussian->z_by_x * x, reach = rough_sqrt(left * gaussian->inverse_curvature[Z]);
    return (int2)(((round_up(centre - reach) + site->point[Z]) & -WIDTH) - site->point[Z], round_down(centre + reach));
}

INLINE int next_row(int row, const Grid* grid) {
    return row == (grid->size[Y] - 1) * grid->size[Z] ? 0 : row + grid->size[Z];
}

#define HALF_WIDTH (REAL(0.5) * (WIDTH - 1))

INLINE lanes from_middle(void) {
    Lanes offsets;
    UNROLL for (int i = 0; i < WIDTH; i++) offsets.lane[i] = i - HALF_WIDTH;
    return offsets.all;
}

// What follows from the y at which the middle of a column peaks. `up` and `down` lack their common factor.
INLINE Column centred_column(const Gaussian* gaussian, const Site* site, const Grid* grid, real centre) {
    int below = round_down(centre);
    real t = below + REAL(0.5) - centre;
    Column column = {.t = t - gaussian->y_by_z * from_middle()};
    column.slack = fabs(t) + fabs(gaussian->y_by_z) * HALF_WIDTH + REAL(0.5);
    column.down_row = wrap(site->point[Y] + below, grid->size[Y]) * grid->size[Z];
    column.up_row = next_row(column.down_row, grid);
    bounded_powers_of_two(gaussian->curvature[Y] * column.t, &column.down, &column.up);
    column.up_ratio = column.up * column.up * (1 + gaussian->ratio_change);
    column.down_ratio = column.down * column.down * (1 + gaussian->ratio_change);
    return column;
}

// `central` is the centred column through the site. Where b is normal to a and c, it serves for all of an isotropic
// atom's columns, which saves a CPU a fifth of its time.
INLINE Column start_column(const Gaussian* gaussian, const Site* site, const Grid* grid, const Column* central, real x,
                           int first_z) {
    real z = first_z + HALF_WIDTH - site->offset[Z], r = z - gaussian->z_by_x * x;
    real centre = site->offset[Y] + gaussian->y_by_x * x + gaussian->y_by_z * z;
    bool is_upright = WIDTH > 1 && fabs(gaussian->y_by_x) + fabs(gaussian->y_by_z) < REAL(1e-12);
    Column column = is_upright ? *central : centred_column(gaussian, site, grid, centre);
    real nearest = fabs(r) > HALF_WIDTH ? fabs(r) - HALF_WIDTH : 0, across = gaussian->curvature[X] * x * x;
    real left = gaussian->cutoff - across - gaussian->curvature[Z] * nearest * nearest;
    column.steps = (int)(rough_sqrt(left * gaussian->inverse_curvature[Y]) + column.slack);

    column.r = r + from_middle();
    lanes exponent = across + gaussian->curvature[Y] * (column.t * column.t + REAL(0.25)), factor, unused;
    exponent += gaussian->curvature[Z] * column.r * column.r;
    bounded_powers_of_two(-exponent, &factor, &unused);
    // A lane that starts this low stays beyond the cutoff, and would sink to slow subnormal numbers.
    factor = exponent > gaussian->cutoff + 16 ? (lanes)0 : factor;
    column.up *= factor, column.down *= factor;
    return column;
}

INLINE void step_outwards(Column* column, const Gaussian* gaussian, const Grid* grid) {
    column->up *= column->up_ratio, column->down *= column->down_ratio;
    // A rounded factor would give every column the same error, which grows as the square of the steps.
    column->up_ratio += column->up_ratio * gaussian->ratio_change;
    column->down_ratio += column->down_ratio * gaussian->ratio_change;
    column->up_row = next_row(column->up_row, grid);
    column->down_row = (column->down_row == 0 ? grid->size[Y] * grid->size[Z] : column->down_row) - grid->size[Z];
}

INLINE size_t plane_start(const Grid* grid, int plane) { return (size_t)plane * grid->size[Y] * grid->size[Z]; }
