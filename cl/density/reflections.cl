// Between the grid's transform S and the reflections. Over the operations (R, t), less the centrings,
// F(h) = centrings * sum of exp(2 pi i h . t) conj(S(h R)) with the blur undone. S has only the half with l >= 0.
// A reflection is h, k, l and its index in the caller's list.

INLINE real2 complex_product(real2 a, real2 b) { return (real2)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
INLINE real2 conjugate(real2 a) { return (real2)(a.x, -a.y); }

INLINE real quadratic_form(const real* symmetric, const real* h) {
    return h[0] * (symmetric[0] * h[0] + 2 * (symmetric[3] * h[1] + symmetric[4] * h[2])) +
           h[1] * (symmetric[1] * h[1] + 2 * symmetric[5] * h[2]) + symmetric[2] * h[2] * h[2];
}

// exp(2 pi i h . x)
INLINE real2 phase_factor(const real* h, const real* x, const real* x_low) {
    lanes turns = 0, cosine, sine;
    UNROLL for (int i = 0; i < 3; i++) turns = add_turns(turns, h[i], x[i], x_low[i]);
    cos_sin_turns(turns, &cosine, &sine);
    return (real2)(first_lane(cosine), first_lane(sine));
}

typedef struct {
    real h[3];
    real d_star_sq;
    real2 shift;  // the factor of this mate's sum in F
} Mate;

INLINE Mate mate_of(int4 reflection, Operation operation, const Grid* grid, uint centrings, uint part) {
    real h[3] = {reflection.x, reflection.y, reflection.z};
    Mate mate;
    UNROLL for (int i = 0; i < 3; i++) {
        mate.h[i] = h[0] * operation.rotation[0][i] + h[1] * operation.rotation[1][i] + h[2] * operation.rotation[2][i];
    }
    mate.d_star_sq = quadratic_form(grid->metric, mate.h);
    mate.shift = (real)centrings * phase_factor(h, operation.translation, operation.translation_low);
    if (part == IMAGINARY_PART) mate.shift = (real2)(-mate.shift.y, mate.shift.x);
    return mate;
}

INLINE real sharpening(const Mate* mate, global const uint* survey, const Grid* grid) {
    return first_lane(power_of_two((grid->least_width - sharpest_width(survey, grid)) * mate->d_star_sq));
}

// The place in S of the mate times `sign`.
INLINE size_t place_of(const Mate* mate, int sign, const Grid* grid) {
    size_t h = wrap(sign * (int)mate->h[X], grid->size[X]), k = wrap(sign * (int)mate->h[Y], grid->size[Y]);
    return (h * grid->size[Y] + k) * (grid->size[Z] / 2 + 1) + sign * (int)mate->h[Z];
}

// An outlier's term without its occupancy and its form factor, which `form_factor` gets.
INLINE real2 outlier_term(const Atom* atom, global const real* row, const Mate* mate, uint part, real* form_factor) {
    *form_factor = part == REAL_PART ? row[0] + atom->f_prime : row[1] + atom->f_double_prime;
    for (int k = 1; k < GAUSSIANS && part == REAL_PART; k++) {
        *form_factor += row[2 * k] * first_lane(power_of_two(-row[2 * k + 1] * mate->d_star_sq));
    }
    real exponent = atom->isotropic * mate->d_star_sq + quadratic_form(atom->anisotropic, mate->h);
    return first_lane(power_of_two(-exponent)) * phase_factor(mate->h, atom->site, atom->site_low);
}

// The real part's launch writes F, and the imaginary part's adds to it.
kernel void collect_factors(global real2* restrict factors, global const real2* restrict spectrum,
                            global const int4* restrict reflections, uint count,
                            global const Operation* restrict operations, uint operation_count, uint centrings,
                            global const uint* restrict survey, global const Atom* restrict atoms,
                            global const uint* restrict species, global const real* restrict form_factors, Grid grid,
                            uint part) {
    if (get_global_id(0) >= count) return;
    int4 reflection = reflections[get_global_id(0)];
    real2 factor = part == REAL_PART ? 0 : factors[reflection.w];
    global const uint* outliers = survey + PLANE_COUNTS + grid.size[X];
    for (uint operation = 0; operation < operation_count; operation++) {
        Mate mate = mate_of(reflection, operations[operation], &grid, centrings, part);
        real2 sum = spectrum[place_of(&mate, mate.h[Z] < 0 ? -1 : 1, &grid)] * sharpening(&mate, survey, &grid);
        if (mate.h[Z] >= 0) sum = conjugate(sum);
        for (uint word = (grid.atoms - survey[OUTLIERS_FROM_END]) / 32; 32 * word < survey[OUTLIERS_BEFORE]; word++) {
            for (uint bits = outliers[word]; bits != 0; bits &= bits - 1) {
                uint number = 32 * word + 31 - clz(bits & -bits);
                Atom atom = atoms[number];
                real f;
                real2 term = outlier_term(&atom, form_factors + species[number] * 2 * GAUSSIANS, &mate, part, &f);
                sum += atom.occupancy * atom.inverse_order * f * term;
            }
        }
        factor += complex_product(mate.shift, sum);
    }
    factors[reflection.w] = factor;
}

// The transpose: the spectrum of the map of dT/d(density). `by_factor` has dT/dA + i dT/dB. A work-item takes a set of
// equivalent reflections, starts[set] up to starts[set + 1], so no other writes its places. The rest stay 0.
kernel void scatter_derivatives(global real2* restrict spectrum, global const real2* restrict by_factor,
                                global const uint* restrict starts, uint sets, global const int4* restrict reflections,
                                global const Operation* restrict operations, uint operation_count, uint centrings,
                                global const uint* restrict survey, Grid grid, uint part) {
    uint set = get_global_id(0);
    if (set >= sets) return;
    for (uint operation = 0; operation < operation_count; operation++) {
        Mate mate = mate_of(reflections[starts[set]], operations[operation], &grid, centrings, part);
        if (mate.h[Z] >= 0) spectrum[place_of(&mate, 1, &grid)] = 0;
        if (mate.h[Z] <= 0) spectrum[place_of(&mate, -1, &grid)] = 0;
    }
    for (uint i = starts[set]; i < starts[set + 1]; i++) {
        for (uint operation = 0; operation < operation_count; operation++) {
            Mate mate = mate_of(reflections[i], operations[operation], &grid, centrings, part);
            real2 value = complex_product(mate.shift, conjugate(by_factor[reflections[i].w]));
            value *= sharpening(&mate, survey, &grid) / 2;
            if (mate.h[Z] >= 0) spectrum[place_of(&mate, 1, &grid)] += value;
            if (mate.h[Z] <= 0) spectrum[place_of(&mate, -1, &grid)] += conjugate(value);
        }
    }
}
