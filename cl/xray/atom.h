// The atoms and operations as the host gives them. Symmetric matrices are in the order 11, 22, 33, 12, 13, 23.

typedef struct {
    real site[3];
    real site_low[3];  // the rounding error of `site`
    real occupancy;
    real inverse_order;  // 1 / the order of the site
    real isotropic;      // beta = isotropic * the reciprocal metric + anisotropic
    real anisotropic[6];
    real f_prime;  // the atom's own, which add to those of its species
    real f_double_prime;
    uint number;          // the atom's index in the caller's list
    uint is_isotropic;    // whether U_iso is a parameter, and so has a gradient
    uint is_anisotropic;  // the same for U_aniso. An atom may have both.
    uint has_form_factor;
} Atom;

// The rows are permuted so that the runs' axis comes last.
typedef struct {
    real rotation[3][3];
    real translation[3];
    real translation_low[3];
} Operation;

INLINE int symmetric_index(int row, int column) { return row == column ? row : row + column + 2; }

// Entry (i, j) of M S M^T.
INLINE real transformed(real matrix[3][3], const real* symmetric, int i, int j) {
    real sum = 0;
#pragma unroll
    for (int k = 0; k < 9; k++) sum += matrix[i][k / 3] * matrix[j][k % 3] * symmetric[symmetric_index(k / 3, k % 3)];
    return sum;
}
