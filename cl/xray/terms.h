// An image's term at a run's centre, and the recurrence that carries it along the arms. Either the images or the runs
// fill the lanes, and the other is broadcast.
// Defines: METHOD, ARM (the longest), TILE, GROUP_SIZE (1 on CPUs), WIDTH, ANISOTROPIC, SPLIT_INDICES.

#define PLAIN 0
#define RECURRENCE 1
#define PRODUCT 2
#define SIDES (METHOD == PLAIN ? 1 : 2)

// A GPU's work-group copies what all its work-items read to local memory, and keeps an arm's values in registers, which
// takes a copy of the code for each length. A CPU reads in place and loops.
#if GROUP_SIZE > 1
#define SHARED local
#define SHARED_ROOM(name, reals) local real4 name[((reals) + 3) / 4]
#define SHARE(room, source, reals) copy_to_local(room, source, reals)
#define SYNCHRONIZE finish_copies(), barrier(CLK_LOCAL_MEM_FENCE)
#define FOR_STEPS(j, steps, stride) UNROLL for (int j = 0; j < ARM; j += (stride)) if (j < (steps))
#define WITH_STEPS(arm, statement)                                \
    switch ((arm) / (ARM / 4)) {                                  \
        case 1: { const int steps = ARM / 4; statement; } break;     \
        case 2: { const int steps = ARM / 2; statement; } break;     \
        case 3: { const int steps = 3 * ARM / 4; statement; } break; \
        default: { const int steps = ARM; statement; }               \
    }

INLINE local const real* copy_to_local(local real4* room, global const real* source, uint reals) {
    const uint each = 16 / sizeof(real);
    for (uint i = each * get_local_id(0); i < reals; i += each * GROUP_SIZE)
        start_copy((local real*)room + i, source + i);
    return (local const real*)room;
}
#else
#define SHARED global
#define SHARED_ROOM(name, reals)
#define SHARE(room, source, reals) (source)
#define SYNCHRONIZE
#define FOR_STEPS(j, steps, stride) for (int j = 0; j < (steps); j += (stride))
#define WITH_STEPS(arm, statement) { const int steps = (arm); statement; }
#endif

#define BROADCAST(record, source, reals) \
    lanes record[reals];                 \
    UNROLL for (int field = 0; field < (reals); field++) record[field] = (source)

// Two reals from an even index on. A GPU gets them with one instruction, and a CPU broadcasts each from memory.
INLINE real2 pair_at(SHARED const real* values, int index) {
    return GROUP_SIZE > 1 ? *(SHARED const real2*)(values + index) : (real2)(values[index], values[index + 1]);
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

// The distance in l from a run's centre to one of its points.
INLINE real offset_of(Tile tile, uint step, uint side, real stride) {
    if (METHOD == PRODUCT) return (side ? -1 : 1) * (tile.start + step * stride);
    return side ? -stride - step * stride : step * stride;
}

// 1 / d^2 at that distance.
INLINE lanes metric_at(const lanes* centre, real offset, Lattice lattice) {
    return centre[METRIC] + offset * (centre[SLOPE] + offset * lattice.metric[2]);
}

// f0 + f'. A species' row is c + f', f'', then a and b of each Gaussian, with b scaled for 2^(-b / d^2).
INLINE lanes form_factor(global const real* row, uint gaussians, lanes metric) {
    lanes f = row[0];
    for (uint i = 1; i <= gaussians; i++) f += row[2 * i] * power_of_two(-row[2 * i + 1] * metric);
    return f;
}

// The phase at the centre in turns. A product's centres have l = 0.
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
    return image[ISOTROPIC] * centre[METRIC];
#endif
}

// The term at the centre, for a given weight.
INLINE void centre_term(const lanes* image, const lanes* centre, lanes weight, lanes* re, lanes* im) {
    lanes slope, amplitude = weight * power_of_two(-exponent_at(image, centre, &slope));
    cos_sin_turns(phase_at(image, centre), re, im);
    *re *= amplitude, *im *= amplitude;
}

// The same at any distance from the centre, with no recurrence.
INLINE void term_at(const lanes* image, const lanes* centre, real offset, Lattice lattice, lanes weight, lanes* re,
                    lanes* im) {
    BROADCAST(moved, centre[field], CENTRE_REALS);
    moved[L] += offset;
    moved[METRIC] = metric_at(centre, offset, lattice);
    centre_term(image, moved, weight, re, im);
}

// A term on its way along an arm. With u = exp(i phase) and a = the amplitude,
//     u[j+1] = 2 cos(step) u[j] - u[j-1],    a[j+1] = a[j] ratio[j],    ratio[j+1] = ratio[j] 2^(-2 curvature).
typedef struct {
    lanes cosine, sine, cosine_before, sine_before, amplitude, ratio;
} Walker;

// The walkers at the first point of each arm: the centre, and one step below it.
INLINE void start_walkers(const lanes* image, const lanes* centre, real stride, lanes weight, Walker* up,
                          Walker* down) {
    lanes slope, rise, fall;
    up->amplitude = weight * power_of_two(-exponent_at(image, centre, &slope));
    cos_sin_turns(phase_at(image, centre), &up->cosine, &up->sine);
    powers_of_two(stride * slope, &rise, &fall);
    up->ratio = image[FIRST_RATIO] * fall;
    rise *= image[FIRST_RATIO];
    down->amplitude = up->amplitude * rise;
    down->ratio = rise + rise * image[SHRINK];
    down->cosine = up->cosine_before = up->cosine * image[STEP_COS] + up->sine * image[STEP_SIN];
    down->sine = up->sine_before = up->sine * image[STEP_COS] - up->cosine * image[STEP_SIN];
    down->cosine_before = up->cosine, down->sine_before = up->sine;
}

INLINE void advance(Walker* walker, lanes twice_cos, lanes shrink) {
    lanes cosine = twice_cos * walker->cosine - walker->cosine_before;
    lanes sine = twice_cos * walker->sine - walker->sine_before;
    walker->cosine_before = walker->cosine, walker->sine_before = walker->sine;
    walker->cosine = cosine, walker->sine = sine;
    walker->amplitude *= walker->ratio;
    walker->ratio += walker->ratio * shrink;
}
