// An image's term at a run's centre, and the recurrence that carries it along the run. layout.h describes the records.
// The sum has runs in a vector's lanes and broadcasts the image; the gradients do the opposite.
// Defines:
//   METHOD         PLAIN (see sum_plain.cl), RECURRENCE or PRODUCT (see sum_runs.cl)
//   MAX_STEPS      the most points on one side of a run; on a GPU, `steps` is 1, 2, 3 or 4 quarters of it
//   STEP_MULTIPLE  a tile's `steps` is a multiple of this, by which the recurrence is unrolled
//   TILE           runs in a tile
//   GROUP_SIZE     work-items in a work-group; 1 selects the code for CPUs
//   WIDTH          lanes in a work-item's vector
//   ANISOTROPIC    1 if any atom is anisotropic
//   SPLIT_INDICES  1 if centres carry their rounding errors, for non-integer points in f32

#define PLAIN 0
#define RECURRENCE 1
#define PRODUCT 2
#define SIDES (METHOD == PLAIN ? 1 : 2)

// A GPU stages in local memory what its whole work-group reads. It keeps a run's values in registers, for which
// WITH_STEPS makes `steps` a constant, with a copy of the statement for each length. A CPU reads in place and loops.
#if GROUP_SIZE > 1
#define STAGED local
#define LOCAL_BUFFER(name, reals) local real4 name[((reals) + 3) / 4]
#define STAGE(buffer, source, reals) copy_to_local(buffer, source, reals)
#define SYNCHRONIZE finish_copies(), barrier(CLK_LOCAL_MEM_FENCE)
#define FOR_STEPS(j, steps, stride) UNROLL for (int j = 0; j < MAX_STEPS; j += (stride)) if (j < (steps))
#define WITH_STEPS(length, statement)                                      \
    switch ((length) / (MAX_STEPS / 4)) {                                  \
        case 1: { const int steps = MAX_STEPS / 4; statement; } break;     \
        case 2: { const int steps = MAX_STEPS / 2; statement; } break;     \
        case 3: { const int steps = 3 * MAX_STEPS / 4; statement; } break; \
        default: { const int steps = MAX_STEPS; statement; }               \
    }

INLINE local const real* copy_to_local(local real4* buffer, global const real* source, uint reals) {
    const uint each = 16 / sizeof(real);
    for (uint i = each * get_local_id(0); i < reals; i += each * GROUP_SIZE)
        start_copy((local real*)buffer + i, source + i);
    return (local const real*)buffer;
}
#else
#define STAGED global
#define LOCAL_BUFFER(name, reals)
#define STAGE(buffer, source, reals) (source)
#define SYNCHRONIZE
#define FOR_STEPS(j, steps, stride) for (int j = 0; j < (steps); j += (stride))
#define WITH_STEPS(length, statement) { const int steps = (length); statement; }
#endif

#define BROADCAST(record, source, reals) \
    lanes record[reals];                 \
    UNROLL for (int field = 0; field < (reals); field++) record[field] = (source)

// Two reals from an even index on. A GPU gets them with one instruction, and a CPU broadcasts each from memory.
INLINE real2 pair_at(STAGED const real* values, int index) {
    return GROUP_SIZE > 1 ? *(STAGED const real2*)(values + index) : (real2)(values[index], values[index + 1]);
}

#define LOAD_IMAGE(image, record)                                 \
    lanes image[IMAGE_REALS];                                     \
    UNROLL for (int field = 0; field < IMAGE_REALS; field += 2) { \
        real2 pair = pair_at(record, field);                      \
        image[field] = pair.x, image[field + 1] = pair.y;         \
    }

// The centres of WIDTH runs, from number `run` on.
#define LOAD_CENTRES(centre, centres, run)                                                                         \
    BROADCAST(centre, load_lanes((centres) + ((size_t)(run) / TILE * CENTRE_REALS + field) * TILE + (run) % TILE), \
              CENTRE_REALS)

// The distance in l from a run's centre to a point of the run.
INLINE real offset_of(Tile tile, uint step, uint side, real stride) {
    if (METHOD == PRODUCT) return (side ? -1 : 1) * (tile.l_start + step * stride);
    return side ? -stride - step * stride : step * stride;
}

// 1 / d^2 at `offset` from the centre.
INLINE lanes d_star_sq_at(const lanes* centre, real offset, Lattice lattice) {
    return centre[D_STAR_SQ] + offset * (centre[SLOPE] + offset * lattice.metric[2]);
}

// f0 + f'. A species' `row` is c + f', f'', then a and b of each Gaussian, with b scaled for 2^(-b / d^2).
INLINE lanes form_factor(global const real* row, uint gaussians, lanes d_star_sq) {
    lanes f = row[0];
    for (uint i = 1; i <= gaussians; i++) f += row[2 * i] * power_of_two(-row[2 * i + 1] * d_star_sq);
    return f;
}

// The phase at the centre, in turns. The centres of PRODUCT have l = 0.
INLINE lanes phase_at(const lanes* image, const lanes* centre) {
    lanes turns = add_turns(add_turns(0, centre[H], image[X], image[X_LOW]), centre[K], image[Y], image[Y_LOW]);
    if (METHOD != PRODUCT) turns = add_turns(turns, centre[L], image[Z], image[Z_LOW]);
#if SPLIT_INDICES
    turns += centre[H_LOW] * image[X] + centre[K_LOW] * image[Y] + centre[L_LOW] * image[Z];
#endif
    return turns;
}

// q . beta q at the centre, and its derivative by l.
INLINE lanes exponent_at(const lanes* image, const lanes* centre, lanes* slope) {
#if ANISOTROPIC
    lanes h = centre[H], k = centre[K], l = centre[L];
    lanes along_l = h * image[BETA_HL] + k * image[BETA_KL] + l * image[BETA_LL];
    *slope = along_l + l * image[BETA_LL];
    return h * (h * image[BETA_HH] + k * image[BETA_HK]) + k * k * image[BETA_KK] + l * along_l;
#else
    *slope = image[ISOTROPIC] * centre[SLOPE];
    return image[ISOTROPIC] * centre[D_STAR_SQ];
#endif
}

INLINE void centre_term(const lanes* image, const lanes* centre, lanes occupancy, lanes* re, lanes* im) {
    lanes slope, amplitude = occupancy * power_of_two(-exponent_at(image, centre, &slope));
    cos_sin_turns(phase_at(image, centre), re, im);
    *re *= amplitude, *im *= amplitude;
}

// The term at `offset` from the centre, with no recurrence.
INLINE void term_at(const lanes* image, const lanes* centre, real offset, Lattice lattice, lanes occupancy, lanes* re,
                    lanes* im) {
    BROADCAST(moved, centre[field], CENTRE_REALS);
    moved[L] += offset;
    moved[D_STAR_SQ] = d_star_sq_at(centre, offset, lattice);
    centre_term(image, moved, occupancy, re, im);
}

// The recurrence's state at step j. With u = exp(i phase), a = the amplitude and c = BETA_LL stride^2,
//     u[j+1] = 2 STEP_COS u[j] - u[j-1],    a[j+1] = a[j] ratio[j],    ratio[j+1] = ratio[j] 2^(-2 c).
typedef struct {
    lanes cosine, sine, cosine_before, sine_before, amplitude, ratio;
} Term;

// The terms at step 0 of each side: `up` at the centre, and `down` one stride below it.
INLINE void start_recurrence(const lanes* image, const lanes* centre, real stride, lanes occupancy, Term* up,
                             Term* down) {
    lanes slope, rise, fall;
    up->amplitude = occupancy * power_of_two(-exponent_at(image, centre, &slope));
    cos_sin_turns(phase_at(image, centre), &up->cosine, &up->sine);
    powers_of_two(stride * slope, &rise, &fall);
    up->ratio = image[FIRST_RATIO] * fall;
    rise *= image[FIRST_RATIO];
    down->amplitude = up->amplitude * rise;
    down->ratio = rise + rise * image[RATIO_CHANGE];
    down->cosine = up->cosine_before = up->cosine * image[STEP_COS] + up->sine * image[STEP_SIN];
    down->sine = up->sine_before = up->sine * image[STEP_COS] - up->cosine * image[STEP_SIN];
    down->cosine_before = up->cosine, down->sine_before = up->sine;
}

INLINE void advance(Term* term, lanes twice_cos, lanes ratio_change) {
    lanes cosine = twice_cos * term->cosine - term->cosine_before;
    lanes sine = twice_cos * term->sine - term->sine_before;
    term->cosine_before = term->cosine, term->sine_before = term->sine;
    term->cosine = cosine, term->sine = sine;
    term->amplitude *= term->ratio;
    term->ratio += term->ratio * ratio_change;
}
