// The records of the density method, which samples the atoms of the asymmetric unit on a grid over the whole cell.
//
// Each term of a form factor, times the atom's Debye-Waller factor, is a Gaussian in both spaces. All of them get the
// same blur, which is undone at the reflections. It gives the sharpest atom the least width that the grid can hold, so
// it is negative if all atoms are wide. An atom that no grid suits, since it is very wide or its U is far from positive
// definite, is an outlier: it is summed directly.
//
// As in cl/xray/atom.h, a width beta gives the factor 2^(-beta / d^2). Positions are in grid steps; z is fastest.
//
// Defines:
//   GAUSSIANS   the terms of a form factor, with the constant first
//   GROUP_SIZE  the work-items that share an atom: 1 on CPUs
//   WIDTH       the lanes along z, which divide the grid's size there: 1 on GPUs

enum { X, Y, Z };
// The density is complex. Its imaginary part comes from f'', so it has only the constant's Gaussian.
enum { REAL_PART, IMAGINARY_PART };

typedef struct {
    real metric[6];              // of the reciprocal lattice
    real axes[3][3];             // the cell's edges, as columns
    real reciprocal_axes[3][3];  // as columns
    real d_min_sq;               // of the reflections
    real least_width;            // of a Gaussian on the grid
    real cutoff;                 // the sharpest Gaussian ends at 2^-cutoff of its peak
    real most_points;            // in the box of an atom that is no outlier
    int size[3];
    uint atoms;
} Grid;

// The Gaussian is coefficient * norm * 2^-(curvature . (x^2, t^2, r^2)), where r = z - z_by_x x and
// t = y - y_by_x x - y_by_z z. This completes the squares, so each loop over the grid knows its range.
typedef struct {
    real coefficient;
    real norm;
    real cutoff;
    real ratio_change;  // 2^(-2 curvature[Y]) - 1
    real curvature[3];
    real inverse_curvature[3];
    real z_by_x, y_by_x, y_by_z;
    real reach;  // along x
} Gaussian;

// An atom lies at point + offset.
typedef struct {
    real offset[3];
    real occupancy;  // over the site's order
    real f_double_prime;
    real reach;   // of all its Gaussians along x
    real cutoff;  // at which the widest Gaussian holds the others
    int point[3];
    uint is_outlier;
    uint widest;  // of its Gaussians
    uint rank;    // among the atoms of its plane, in no fixed order
} Site;

// The words of the survey, which starts as zeros and changes only by integer atomics. Floats are kept as their bits,
// which sort as they do. After these come the number of atoms in each plane, and a bit for each outlier.
enum { SHARPNESS, HIGHEST_PEAK, OUTLIERS_BEFORE, OUTLIERS_FROM_END, PLANE_COUNTS };

// SHARPNESS is how far the sharpest atom's width is below this, in units of d_min^2.
#define WIDEST_FLOOR REAL(128.0)

INLINE real sharpest_width(global const uint* survey, const Grid* grid) {
    return (WIDEST_FLOOR - as_float(survey[SHARPNESS])) * grid->d_min_sq;
}

INLINE real first_lane(lanes value) {
    Lanes split = {value};
    return split.lane[0];
}

INLINE int wrap(int index, int size) {
    index += index < 0 ? size : index >= size ? -size : 0;
    if ((uint)index < (uint)size) return index;
    // Only a cell that is shorter than an atom's radius gets here.
    return (index % size + size) % size;
}

// The ends of a loop need no more accuracy.
INLINE real rough_sqrt(real x) { return x > 0 ? native_sqrt((float)x) : 0; }

// POCL's floor is a library call.
INLINE int round_down(real x) { return (int)x - ((int)x > x); }
INLINE int round_up(real x) { return (int)x + ((int)x < x); }
