// Structure factors by direct summation: the method, and the records that its kernels share.
//
// An image is one atom under one operation (R, t), and a mate of the reflection h is the point h R. A plan applies each
// operation either to the atoms or to the reflections, and then sums all images, as in P 1, at all mates. The gradients
// of a target T run the transpose. The host passes reflections a batch at a time and images a slab at a time.
//     atoms -(expand.cl)-> images -(sum_runs.cl, sum_plain.cl)-> sums -(form_factors.cl)-> totals -(mates.cl)-> F
//     dT/dF -(mates.cl)-> adjoints -(weights.h)-> weights -(moments.cl)-> moments -(gradients.cl)-> gradients
//
// An atom with its own f' or f'' has further images for those (atom.h).
//
// Mates are covered with runs: rows of evenly spaced points, along which terms are cheap. The host permutes the axes so
// that runs always lie along the third, l. A run has `steps` points from its centre up (side 0) and as many below it
// (side 1), and a tile is TILE runs of equal length. A point's slot is its index in the arrays of sums:
// first_slot + (2 step + side) TILE + run. With TILE = 2 and steps = 2:
//     l               centre - 2 stride   centre - stride   centre   centre + stride
//     step, side            1, 1               0, 1          0, 0         1, 0
//     slots of run 0         6                  2             0            4
//     slots of run 1         7                  3             1            5
// PRODUCT has its centres at l = 0 and its points at l = +-(l_start + step stride), so both sides can hold l = 0.
// A run of PLAIN is one point.

// The fields of an image. Its term at a point q of reciprocal space is OCCUPANCY 2^-(q . beta q) exp(2 pi i q . site).
// Without ANISOTROPIC, beta is ISOTROPIC times the reciprocal metric, and the record ends before BETA_HH.
enum {
    X, Y, OCCUPANCY, ISOTROPIC,  // the occupancy is divided by the order of the site
    X_LOW, Y_LOW, Z, Z_LOW,      // _LOW is a coordinate's rounding error, which f32 needs at high indices
    STEP_COS, STEP_SIN,          // of the phase between neighbours in a run
    RATIO_CHANGE, FIRST_RATIO,   // 2^(-2 c) - 1 and 2^-c, where c = BETA_LL stride^2; 0 for a steep image (expand.cl)
    BETA_HH, BETA_KK, BETA_LL, BETA_HK, BETA_HL, BETA_KL  // the last three are doubled
};
#define ISOTROPIC_REALS 12
#define IMAGE_REALS (ANISOTROPIC ? 20 : ISOTROPIC_REALS)

// Consecutive images of one scattering species, which one work-item sums.
typedef struct {
    uint first;  // within the slab
    uint count;
    uint species;
} Segment;

typedef struct {
    uint first_slot;
    uint steps;
    uint l_range;  // PRODUCT cuts |l| into ranges that are the same for every (h, k): the number of this tile's,
    uint l_start;  // and the |l| at which the range begins
} Tile;

// The fields of a run's centre, stored as [tile][field][run]. D_STAR_SQ is 1 / d^2, and SLOPE its derivative by l.
enum { H, K, L, D_STAR_SQ, SLOPE, H_LOW, K_LOW, L_LOW };
#define CENTRE_REALS (SPLIT_INDICES ? 8 : 5)

typedef struct {
    real metric[6];    // reciprocal: hh, kk, ll, hk, hl, kl
    real stride;       // the distance in l between neighbours in a run, which centring can make 2 or more
    real is_periodic;  // 1 if the indices are integers, so that sites may move by whole cells; else 0
} Lattice;

typedef struct {
    uint index;  // the mate's slot for gather_factors, and its reflection for scatter_adjoints
    uint phase;  // twice h . t in 1 / PHASE_PARTS of a turn, plus 1 if the slot holds -h R in place of h R
} Mate;
#define PHASE_PARTS 720000

// An image's moments: sums over all slots of its term times a weight, and times the indices in the name.
enum {
    BY_OCCUPANCY, BY_F_PRIME, BY_F_DOUBLE_PRIME, BY_X, BY_Y, BY_Z, BY_HH, BY_KK, BY_LL, BY_HK, BY_HL, BY_KL, MOMENTS
};

// A slot's complex weights: W, l W, l^2 W (or W / d^2 without ANISOTROPIC), V' and V''. See weights.h.
enum { W, L_W, SQUARE_W, V_PRIME, V_DOUBLE_PRIME, KINDS };
#define SLOT_REALS (2 * KINDS)
#define WEIGHT_PARAMETERS \
    global const real4 *restrict adjoints, global const real *restrict form_factors, uint species, uint gaussians
