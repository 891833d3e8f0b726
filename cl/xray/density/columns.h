// Walks a Gaussian's points in columns along y, which are WIDTH points thick along z. A column goes outwards from its
// centre, in both directions at once. Each value is the last one times a ratio, and each ratio a multiple of the last.

typedef struct {
    lanes up, down, up_ratio, down_ratio;
    lanes r, t;            // as in `Gaussian`; t is halfway between `up` and `down`, at the start
    int up_row, down_row;  // offsets in the plane
    int steps;
} Column;

// The range of z in the plane at x, relative to the site's point. It starts at a whole vector of the grid.
INLINE int2 range_along_z(const Gaussian* gaussian, const Site* site, real x) {
    real left = max(gaussian->cutoff - gaussian->curvature[X] * x * x, REAL(0.0));
    real centre = site->offset[Z] + gaussian->z_by_x * x, reach = sqrt(left * gaussian->inverse_curvature[Z]);
    return (int2)(((round_up(centre - reach) + site->point[Z]) & -WIDTH) - site->point[Z], round_down(centre + reach));
}

INLINE Column start_column(const Gaussian* gaussian, const Site* site, const Grid* grid, real x, int first_z) {
    const real half_width = REAL(0.5) * (WIDTH - 1), curvature = gaussian->curvature[Y];
    Lanes from_middle;
    UNROLL for (int i = 0; i < WIDTH; i++) from_middle.lane[i] = i - half_width;
    real z = first_z + half_width - site->offset[Z], r = z - gaussian->z_by_x * x;
    real nearest = fabs(r) > half_width ? fabs(r) - half_width : 0, across = gaussian->curvature[X] * x * x;
    real left = gaussian->cutoff - across - gaussian->curvature[Z] * nearest * nearest;
    real centre = site->offset[Y] + gaussian->y_by_x * x + gaussian->y_by_z * z;
    int below = round_down(centre);
    real t = below + REAL(0.5) - centre, reach = sqrt(left > 0 ? left * gaussian->inverse_curvature[Y] : 0);

    Column column = {.r = r + from_middle.all, .t = t - gaussian->y_by_z * from_middle.all};
    column.steps = (int)(reach + fabs(t) + fabs(gaussian->y_by_z) * half_width + REAL(0.5));
    column.down_row = wrap(site->point[Y] + below, grid->size[Y]) * grid->size[Z];
    column.up_row = wrap(site->point[Y] + below + 1, grid->size[Y]) * grid->size[Z];
    lanes exponent = across + gaussian->curvature[Z] * column.r * column.r + curvature * (column.t * column.t + REAL(0.25));
    lanes middle, rise, fall, unused;
    bounded_powers_of_two(-exponent, &middle, &unused);
    // A lane that starts this low stays beyond the cutoff, and would sink to slow subnormal numbers.
    middle = exponent > gaussian->cutoff + 16 ? (lanes)0 : middle;
    bounded_powers_of_two(curvature * column.t, &rise, &fall);
    column.up = middle * fall, column.down = middle * rise;
    column.up_ratio = fall * fall * (1 + gaussian->ratio_change);
    column.down_ratio = rise * rise * (1 + gaussian->ratio_change);
    return column;
}

INLINE void step_outwards(Column* column, const Gaussian* gaussian, const Grid* grid) {
    column->up *= column->up_ratio, column->down *= column->down_ratio;
    // A rounded factor would give every column the same error, which grows as the square of the steps.
    column->up_ratio += column->up_ratio * gaussian->ratio_change;
    column->down_ratio += column->down_ratio * gaussian->ratio_change;
    int row = grid->size[Z], last = (grid->size[Y] - 1) * row;
    column->up_row = column->up_row == last ? 0 : column->up_row + row;
    column->down_row = column->down_row == 0 ? last : column->down_row - row;
}

INLINE size_t plane_start(const Grid* grid, int plane) { return (size_t)plane * grid->size[Y] * grid->size[Z]; }
