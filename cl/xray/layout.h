// The records that the kernels share. The host turns the axes so that runs always lie along the third, l.

// An image is one atom under one operation. Its term at a point q of reciprocal space is
//     weight * 2^-(q . beta q) * exp(2 pi i q . site).
// Without ANISOTROPIC, beta is ISOTROPIC times the reciprocal metric, and the record ends before BETA_HH.
enum {
    X, Y, WEIGHT, ISOTROPIC,
    X_LOW, Y_LOW, Z, Z_LOW,  // the lows are rounding errors, which f32 needs at high indices
    STEP_COS, STEP_SIN,      // of the phase between two points of a run
    SHRINK, FIRST_RATIO,     // 2^(-2 curvature) - 1 and 2^-curvature; both 0 for a steep image
    BETA_HH, BETA_KK, BETA_LL, BETA_HK, BETA_HL, BETA_KL  // the last three doubled
};
#define ISOTROPIC_REALS 12
#define IMAGE_REALS (ANISOTROPIC ? 20 : ISOTROPIC_REALS)

// Consecutive images of one scattering species.
typedef struct {
    uint first;
    uint count;
    uint species;
} Segment;

// A run has a centre and two arms, up and down in l. A tile is TILE runs whose arms are equally long; step j of its
// run r has the slots first_slot + (2 j + side) TILE + r. The plain method has one arm, of one point.
typedef struct {
    uint first_slot;
    uint arm;
    uint band;   // products only: the tile's row of the table
    uint start;  // and the |l| at which its arms begin
} Tile;

// A tile's centres, in planes of TILE. METRIC is 1 / d^2 there, and SLOPE its derivative by l.
enum { H, K, L, METRIC, SLOPE, H_LOW, K_LOW, L_LOW };
#define CENTRE_REALS (SPLIT_INDICES ? 8 : 5)

typedef struct {
    real metric[6];  // reciprocal: hh, kk, ll, hk, hl, kl
    real stride;     // the distance in l between two points of a run
    real wraps;      // 1 if reflections are integers, so that sites may move by whole cells; else 0
} Lattice;

// Ties a reflection to a slot that holds one of its mates. `index` names the other end.
typedef struct {
    uint index;
    uint phase;  // twice the phase shift in 1 / PHASE_PARTS of a turn, plus 1 if the slot holds the Friedel mate
} Link;
#define PHASE_PARTS 720000

// What a gradient needs of one image: sums over the points of its term times a weight.
enum { BY_WEIGHT, BY_F_PRIME, BY_F_DOUBLE_PRIME, BY_X, BY_Y, BY_Z, BY_HH, BY_KK, BY_LL, BY_HK, BY_HL, BY_KL, MOMENTS };

// A slot's complex weights: W, l W, l^2 W (or W / d^2 if all atoms are isotropic), V' and V''.
enum { PLAIN_SET, L_SET, SQUARE_SET, PRIME_SET, DOUBLE_PRIME_SET, SETS };
#define SLOT_REALS (2 * SETS)
// What one species' weights are made from.
#define PULL_PARAMETERS \
    global const real4 *restrict pulls, global const real *restrict form_factors, uint species, uint gaussians
