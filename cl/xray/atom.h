// Atoms, operations and gradients as the host has them. Symmetric matrices are in the order 11, 22, 33, 12, 13, 23.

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

// An entry of the direct sum is ENTRY_KINDS * an atom's position + its kind. Each atom has one for its species' form
// factor, and one more for each of its own f' and f'' that is not 0, which then multiplies its occupancy.
enum { OF_SPECIES, OF_F_PRIME, OF_F_DOUBLE_PRIME, ENTRY_KINDS };

INLINE real entry_factor(const Atom* atom, uint entry) {
    uint kind = entry % ENTRY_KINDS;
    return kind == OF_SPECIES ? 1 : kind == OF_F_PRIME ? atom->f_prime : atom->f_double_prime;
}

typedef struct {
    real site[3];
    real cartesian[3];
    real occupancy;
    real u_iso;
    real u_aniso[6];
    real f_prime;
    real f_double_prime;
} Gradient;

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
