// Makes `count` images, from number `first` on. Image i is atom i / SYM_ORDER under operation i % SYM_ORDER.
// Defines: SYM_ORDER (the operations left after centring and inversion are factored out).

// Symmetric matrices are in the order 11, 22, 33, 12, 13, 23.
typedef struct {
    real site[3];
    real site_low[3];
    real weight;
    real isotropic;  // beta is this times the reciprocal metric, plus the anisotropic part
    real anisotropic[6];
} Atom;

typedef struct {
    real rotation[3][3];
    real translation[3];
    real translation_low[3];
} Operation;

INLINE int symmetric_index(int row, int column) { return row == column ? row : row + column + 2; }

kernel void expand_atoms(global Image* restrict images, global const Atom* restrict atoms,
                         global const Operation* restrict operations, Lattice lattice, uint first, uint count) {
    uint number = get_global_id(0);
    if (number >= count) return;
    Atom atom = atoms[(first + number) / SYM_ORDER];
    Operation operation = operations[(first + number) % SYM_ORDER];

    real site[3], site_low[3], beta[3][3], slope[3];
    real step_turns = 0, curvature = 0;
#pragma unroll
    for (int i = 0; i < 3; i++) {
        Compensated coordinate = {operation.translation[i], operation.translation_low[i]};
#pragma unroll
        for (int j = 0; j < 3; j++) {
            coordinate = add_product(coordinate, operation.rotation[i][j], atom.site[j]);
            coordinate.low += operation.rotation[i][j] * atom.site_low[j];
        }
        site[i] = coordinate.high - lattice.wraps * rint(coordinate.high);
        site_low[i] = coordinate.low;
        step_turns += lattice.step[i] * (site[i] + site_low[i]);

        slope[i] = 0;
#pragma unroll
        for (int j = 0; j < 3; j++) {
            beta[i][j] = atom.isotropic * lattice.reciprocal_metric[symmetric_index(i, j)];
#pragma unroll
            for (int k = 0; k < 9; k++) {
                real rotations = operation.rotation[i][k / 3] * operation.rotation[j][k % 3];
                beta[i][j] += rotations * atom.anisotropic[symmetric_index(k / 3, k % 3)];
            }
            slope[i] += 2 * beta[i][j] * lattice.step[j];
        }
        curvature += slope[i] * lattice.step[i] / 2;
    }

    Image image = {
        (real4)(site[0], site[1], site[2], atom.weight),
        (real4)(site_low[0], site_low[1], site_low[2], curvature),
        (real4)(beta[0][0], beta[1][1], beta[2][2], cospi(2 * step_turns)),
        (real4)(2 * beta[0][1], 2 * beta[0][2], 2 * beta[1][2], sinpi(2 * step_turns)),
        (real4)(slope[0], slope[1], slope[2], expm1(REAL(-1.3862943611198906) * curvature)),
    };
    images[number] = image;
}
