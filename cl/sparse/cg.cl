// The vector steps of conjugate gradient. With a Hermitian matrix all scalars are real, so a complex vector is just
// twice as many reals. Vectors have `length` reals, and the second axis of a launch counts the right-hand sides.
//
// An iteration is the product q = A p, update_residual and update_direction, and moves 9 values a row beside the
// product. No kernel writes scalars that it also reads: they alternate between `current` and `halfway`.
// With Jacobi, the array r holds z = r / diagonal, so that only one kernel reads the diagonal. Otherwise that is null.
// Defines: WIDTH, GROUP_SIZE, REAL_BITS.

// The lanes past the end must not divide by 0.
INLINE lanes positive_or_one(lanes value) { return value > 0 ? value : (lanes)1; }
#define DIAGONAL (diagonal ? positive_or_one(LOAD(diagonal)) : (lanes)1)

// alpha = rz / pq, r -= alpha q, and shares of (r . z, r . r).
kernel void update_residual(global real* restrict r, global const real* restrict q,
                            global const real* restrict diagonal, uint length, global real2* restrict shares,
                            global const real2* restrict pq_shares, uint pq_count, global Scalars* restrict halfway,
                            global const Scalars* restrict current, local real2* scratch) {
    Scalars scalars = current[OWN];
    real pq = sum_shares(pq_shares + OWN * pq_count, pq_count, scratch).s0;
    if (!scalars.stop) {
        real alpha = scalars.rz / pq;
        bool is_indefinite = pq == 0 || changes_sign(scalars.alpha, alpha);
        scalars.alpha = alpha;
        scalars.stop = is_indefinite ? INDEFINITE_MATRIX : isfinite(pq) && isfinite(alpha) ? RUNNING : NOT_FINITE;
    }
    if (get_global_id(0) == 0) halfway[OWN] = scalars;
    if (scalars.stop) return;

    r += FIRST, q += FIRST;
    lanes rz = 0;
    lanes rr = 0;
    FOR_EACH_PACK(
        lanes d = DIAGONAL;
        lanes change = LOAD(q);
        lanes z = LOAD(r) - scalars.alpha * (diagonal ? change / d : change);
        lanes residual = d * z;
        rz += residual * z;
        rr += residual * residual;
        STORE(r, z);
    )
    store_share(shares + FIRST_SHARE, (real2)(sum_lanes(rz), sum_lanes(rr)), scratch);
}

// x += alpha p / scale unless x is null, then p = z + beta p, and the decision to stop. A restart forgets the old
// direction.
kernel void update_direction(global real* restrict p, global real* restrict x, global const real* restrict z,
                             uint length, global const real2* restrict shares, global const real2* restrict gap_shares,
                             global Scalars* restrict current, global const Scalars* restrict halfway,
                             local real2* scratch) {
    Scalars scalars = halfway[OWN];
    real2 sums = sum_shares(shares + FIRST_SHARE, get_num_groups(0), scratch);
    real gap = sum_gaps(gap_shares, FIRST_SHARE, get_num_groups(0), scratch);
    bool had_stopped = scalars.stop, restarts = scalars.restarts, moves = x != 0;
    real beta = had_stopped ? 0 : conclude(&scalars, sums, gap), step = scalars.alpha / scalars.scale;
    if (get_global_id(0) == 0) current[OWN] = scalars;
    if (had_stopped) return;

    p += FIRST, z += FIRST;
    if (moves) x += FIRST;
    FOR_EACH_PACK(
        lanes direction = restarts ? (lanes)0 : LOAD(p);
        if (moves) STORE(x, LOAD(x) + step * direction);
        STORE(p, LOAD(z) + beta * direction);
    )
}

#define KEPT 4

// The same where x moves along several directions at once, which saves most of its passes. The present direction is
// number `last` of p0 to p3. If x is null, its step is noted and the new direction comes after it. Otherwise x takes
// all the steps, in order, and the new direction is p0.
kernel void update_kept_directions(global real* restrict p0, global real* restrict p1, global real* restrict p2,
                                   global real* restrict p3, uint last, global real* restrict steps,
                                   global real* restrict x, global const real* restrict z, uint length,
                                   global const real2* restrict shares, global Scalars* restrict current,
                                   global const Scalars* restrict halfway, local real2* scratch) {
    Scalars scalars = halfway[OWN];
    real2 sums = sum_shares(shares + FIRST_SHARE, get_num_groups(0), scratch);
    bool runs = !scalars.stop;
    real beta = runs ? conclude(&scalars, sums, 0) : 0, step = runs ? scalars.alpha / scalars.scale : 0;
    if (get_global_id(0) == 0) current[OWN] = scalars;

    steps += OWN * KEPT, z += FIRST;
    global real* kept[KEPT] = {p0 + FIRST, p1 + FIRST, p2 + FIRST, p3 + FIRST};
    global real* p = last == 0 ? kept[0] : last == 1 ? kept[1] : last == 2 ? kept[2] : kept[3];
    if (!x) {
        global real* next = last == 0 ? kept[1] : last == 1 ? kept[2] : kept[3];
        if (get_global_id(0) == 0) steps[last] = step;
        if (!runs) return;
        FOR_EACH_PACK(STORE(next, LOAD(z) + beta * LOAD(p));)
        return;
    }
    // A right-hand side that has stopped has steps of 0, and no directions for them.
    // POCL 7.1 miscompiles this as a loop.
    real waiting[KEPT - 1] = {last > 0 ? steps[0] : 0, last > 1 ? steps[1] : 0, last > 2 ? steps[2] : 0};
    if (!runs && waiting[0] == 0 && waiting[1] == 0 && waiting[2] == 0) return;
    x += FIRST;
    FOR_EACH_PACK(
        lanes moved = LOAD(x);
        lanes own_z = LOAD(z);
        lanes direction = runs ? LOAD(p) : (lanes)0;
        lanes earlier[KEPT - 1];
        UNROLL for (int i = 0; i < KEPT - 1; i++) earlier[i] = waiting[i] != 0 ? LOAD(kept[i]) : (lanes)0;
        UNROLL for (int i = 0; i < KEPT - 1; i++) moved += waiting[i] * earlier[i];
        STORE(x, moved + step * direction);
        STORE(kept[0], own_z + beta * direction);
    )
}

// x += alpha p / scale on its own, for when the residual is to be replaced.
kernel void update_solution(global real* restrict x, global const real* restrict p, uint length,
                            global const Scalars* restrict halfway) {
    if (halfway[OWN].stop) return;
    real step = halfway[OWN].alpha / halfway[OWN].scale;
    x += FIRST, p += FIRST;
    FOR_EACH_PACK(STORE(x, LOAD(x) + step * LOAD(p));)
}

// r = scale * exact, with shares of (r . z, r . r) and of the squared change.
kernel void replace_residual(global real* restrict r, global const real* restrict exact,
                             global const real* restrict diagonal, uint length, global real2* restrict shares,
                             global real2* restrict gap_shares, global const Scalars* restrict halfway,
                             local real2* scratch) {
    real scale = halfway[OWN].scale;
    r += FIRST, exact += FIRST;
    lanes rz = 0;
    lanes rr = 0;
    lanes gap = 0;
    FOR_EACH_PACK(
        lanes d = DIAGONAL;
        lanes residual = scale * LOAD(exact);
        lanes change = residual - d * LOAD(r);
        lanes z = residual / d;
        rz += residual * z;
        rr += residual * residual;
        gap += change * change;
        STORE(r, z);
    )
    store_share(shares + FIRST_SHARE, (real2)(sum_lanes(rz), sum_lanes(rr)), scratch);
    store_share(gap_shares + FIRST_SHARE, (real2)(sum_lanes(gap), 0), scratch);
}
