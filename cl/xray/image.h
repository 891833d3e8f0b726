// An image is one atom under one symmetry operation. Its term at reflection h is
//     weight * 2^-(h . beta h) * exp(2 pi i h . site).
// Along a run h + j e, the exponent is h . beta h + j (h . slope) + j^2 curvature, with slope = 2 beta e.

typedef struct {
    real4 site_weight;
    real4 site_low_curvature;  // the site's rounding error, which f32 needs at high indices
    real4 diagonal_cos;        // beta 11, 22, 33; the cosine of the phase step
    real4 cross_sin;           // twice beta 12, 13, 23; its sine
    real4 slope_shrink;        // shrink = 2^(-2 curvature) - 1
} Image;

// Consecutive images of one scattering species.
typedef struct {
    uint first;
    uint count;
    uint species;
} Segment;

typedef struct {
    real reciprocal_metric[6];  // 11, 22, 33, 12, 13, 23
    real step[3];  // e
    real wraps;  // 1 if reflections are integers, so that sites may move by whole cells; else 0
} Lattice;
