// The vector updates of preconditioned conjugate gradient (Hestenes and Stiefel, 1952). One iteration is
//
//     q = A p, and p . q                                                    multiply, in product.cl
//     alpha = (r . z) / (p . q),  r -= alpha q,  and r . z and r . r        update_residual
//     beta = (new r . z) / (old r . z),  x += alpha p,  p = z + beta p      update_direction
//
// and moves 9 values a row beside the product. Each dot product leaves a kernel as partial sums, which the next kernel
// adds up (common/group.h). The matrix is Hermitian, so all scalars are real, and a complex vector is treated as twice
// as many reals. Vectors are laid out as in vectors.h.
//
// Work-groups cannot wait for each other, so no kernel may overwrite the Scalars that it reads. update_residual reads
// `current` and writes `halfway`, and the kernel that ends the iteration does the reverse.
//
// With the Jacobi preconditioner, the array r holds z = r / diagonal, so that only update_residual reads the diagonal.
// Otherwise `diagonal` is null. Then z is r, or a preconditioner computes z and r . z between the two kernels.
//
// Defines:
//   WIDTH       reals that a work-item loads at once
//   GROUP_SIZE  work-items in a group
//   REAL_BITS   32 or 64

// Lanes past a vector's end load as 0, and must not be divided by.
INLINE lanes positive_or_one(lanes value) { return value > 0 ? value : (lanes)1; }
#define DIAGONAL (diagonal ? positive_or_one(LOAD(diagonal)) : (lanes)1)

// alpha = (r . z) / (p . q) and r -= alpha q, with the partial sums of (r . z, r . r).
kernel void update_residual(global real* restrict r, global const real* restrict q,
                            global const real* restrict diagonal, uint length, global real2* restrict partial_sums,
                            global const real2* restrict pq_sums, uint pq_count, global Scalars* restrict halfway,
                            global const Scalars* restrict current, local real2* scratch) {
    Scalars scalars = current[RHS];
    real pq = add_partial_sums(pq_sums + RHS * pq_count, pq_count, scratch).s0;
    if (!scalars.stop) {
        real alpha = scalars.rz / pq;
        bool is_indefinite = pq == 0 || changes_sign(scalars.alpha, alpha);
        scalars.alpha = alpha;
        scalars.stop = is_indefinite ? INDEFINITE_MATRIX : isfinite(pq) && isfinite(alpha) ? RUNNING : NOT_FINITE;
    }
    if (get_global_id(0) == 0) halfway[RHS] = scalars;
    if (scalars.stop) return;

    r += FIRST, q += FIRST;
    lanes rz = 0;
    lanes rr = 0;
    SIMD_LOOP(
        lanes d = DIAGONAL;
        lanes change = LOAD(q);
        lanes z = LOAD(r) - scalars.alpha * (diagonal ? change / d : change);
        lanes residual = d * z;
        rz += residual * z;
        rr += residual * residual;
        STORE(r, z);
    )
    store_partial_sum(partial_sums + FIRST_SUM, (real2)(sum_lanes(rz), sum_lanes(rr)), scratch);
}

// x += alpha p / scale, unless x is null, and p = z + beta p. It also decides whether to stop. After a restart, p = z.
// `gap_sums` is null unless replace_residual has just run.
kernel void update_direction(global real* restrict p, global real* restrict x, global const real* restrict z,
                             uint length, global const real2* restrict partial_sums,
                             global const real2* restrict gap_sums, global Scalars* restrict current,
                             global const Scalars* restrict halfway, local real2* scratch) {
    Scalars scalars = halfway[RHS];
    real2 sums = add_partial_sums(partial_sums + FIRST_SUM, get_num_groups(0), scratch);
    real gap = squared_gap(gap_sums, FIRST_SUM, get_num_groups(0), scratch);
    bool had_stopped = scalars.stop, restarts = scalars.restarts, updates_x = x != 0;
    real beta = had_stopped ? 0 : end_iteration(&scalars, sums, gap), step = scalars.alpha / scalars.scale;
    if (get_global_id(0) == 0) current[RHS] = scalars;
    if (had_stopped) return;

    p += FIRST, z += FIRST;
    if (updates_x) x += FIRST;
    SIMD_LOOP(
        lanes direction = restarts ? (lanes)0 : LOAD(p);
        if (updates_x) STORE(x, LOAD(x) + step * direction);
        STORE(p, LOAD(z) + beta * direction);
    )
}

#define DIRECTIONS 4

// update_direction with a delayed update of x: the last DIRECTIONS directions and their step lengths are kept, and x is
// read and written once for all of them. The present direction is number `last` of p0 to p3.
//   x null      the step length goes into steps[last], and the new direction into the next array
//   x not null  x takes all the pending steps in order, and the new direction goes into p0
kernel void update_direction_delayed(global real* restrict p0, global real* restrict p1, global real* restrict p2,
                                     global real* restrict p3, uint last, global real* restrict steps,
                                     global real* restrict x, global const real* restrict z, uint length,
                                     global const real2* restrict partial_sums, global Scalars* restrict current,
                                     global const Scalars* restrict halfway, local real2* scratch) {
    Scalars scalars = halfway[RHS];
    real2 sums = add_partial_sums(partial_sums + FIRST_SUM, get_num_groups(0), scratch);
    bool runs = !scalars.stop;
    real beta = runs ? end_iteration(&scalars, sums, 0) : 0, step = runs ? scalars.alpha / scalars.scale : 0;
    if (get_global_id(0) == 0) current[RHS] = scalars;

    steps += RHS * DIRECTIONS, z += FIRST;
    global real* directions[DIRECTIONS] = {p0 + FIRST, p1 + FIRST, p2 + FIRST, p3 + FIRST};
    global real* p = last == 0 ? directions[0] : last == 1 ? directions[1] : last == 2 ? directions[2] : directions[3];
    if (!x) {
        global real* next = last == 0 ? directions[1] : last == 1 ? directions[2] : directions[3];
        if (get_global_id(0) == 0) steps[last] = step;
        if (!runs) return;
        SIMD_LOOP(STORE(next, LOAD(z) + beta * LOAD(p));)
        return;
    }
    // A right-hand side that has stopped has step lengths of 0, whose directions are stale and must not be read. POCL
    // 7.1 miscompiles the next line if it is written as a loop.
    real pending[DIRECTIONS - 1] = {last > 0 ? steps[0] : 0, last > 1 ? steps[1] : 0, last > 2 ? steps[2] : 0};
    if (!runs && pending[0] == 0 && pending[1] == 0 && pending[2] == 0) return;
    x += FIRST;
    SIMD_LOOP(
        lanes moved = LOAD(x);
        lanes own_z = LOAD(z);
        lanes direction = runs ? LOAD(p) : (lanes)0;
        lanes earlier[DIRECTIONS - 1];
        UNROLL for (int i = 0; i < DIRECTIONS - 1; i++) earlier[i] = pending[i] != 0 ? LOAD(directions[i]) : (lanes)0;
        UNROLL for (int i = 0; i < DIRECTIONS - 1; i++) moved += pending[i] * earlier[i];
        STORE(x, moved + step * direction);
        STORE(directions[0], own_z + beta * direction);
    )
}

// x += alpha p / scale alone, so that the true residual can be computed before the next direction.
kernel void update_solution(global real* restrict x, global const real* restrict p, uint length,
                            global const Scalars* restrict halfway) {
    if (halfway[RHS].stop) return;
    real step = halfway[RHS].alpha / halfway[RHS].scale;
    x += FIRST, p += FIRST;
    SIMD_LOOP(STORE(x, LOAD(x) + step * LOAD(p));)
}

// r = scale * exact, where `exact` is b - A x. Stores the partial sums of (r . z, r . r), and of the squared residual
// gap, which is the difference between the new r and the old.
kernel void replace_residual(global real* restrict r, global const real* restrict exact,
                             global const real* restrict diagonal, uint length, global real2* restrict partial_sums,
                             global real2* restrict gap_sums, global const Scalars* restrict halfway,
                             local real2* scratch) {
    real scale = halfway[RHS].scale;
    r += FIRST, exact += FIRST;
    lanes rz = 0;
    lanes rr = 0;
    lanes gap = 0;
    SIMD_LOOP(
        lanes d = DIAGONAL;
        lanes residual = scale * LOAD(exact);
        lanes change = residual - d * LOAD(r);
        lanes z = residual / d;
        rz += residual * z;
        rr += residual * residual;
        gap += change * change;
        STORE(r, z);
    )
    store_partial_sum(partial_sums + FIRST_SUM, (real2)(sum_lanes(rz), sum_lanes(rr)), scratch);
    store_partial_sum(gap_sums + FIRST_SUM, (real2)(sum_lanes(gap), 0), scratch);
}
