// The vector updates of preconditioned MINRES (Paige and Saunders, 1975). One iteration is the product q = A z with
// z . q, and minres_step, which moves 13 values a row:
//
//     the last iteration's rotation, and with it x += step w and r = sine^2 r - step u
//     the next Lanczos vector u, z = M u, and the next direction w
//
// The rotation needs the length of the new u, which is known only after the kernel that makes it. So x lags by one
// iteration, and neither u nor w is normalised in memory. MINRES minimises the residual in the preconditioner's norm; r
// is kept for its 2-norm. The matrix is Hermitian, so all scalars are real, and a complex vector is treated as twice as
// many reals. vectors.h has the layout and the defines.
//
// With Jacobi, or none, `input` receives z, and the parameter z is null. Otherwise `input` receives u, and the
// preconditioner computes z and u . z afterwards.

// Where there are two of a kind, the older one comes first.
typedef struct {
    real unit;          // the length of the first u; later ones are multiplied by it
    real norms[2];      // the lengths of u, in the preconditioner's norm
    real alpha, beta;   // the Lanczos matrix's last column: its diagonal entry, and the one above
    real cosine, sine;  // the last rotation
    real far, near;     // the next column above its diagonal, after all rotations but the last
    real pivot;         // the last column's diagonal entry before its own rotation
    real residual;      // in the preconditioner's norm, over `unit`
    real inverses[2];   // of the rotated diagonal entries, by which w is still to be multiplied
    real squares[2];    // the squared lengths of those directions,
    real overlap;       // and their inner product
    real largest;       // the largest norm of a column, which is near that of the matrix
    real first_norm;    // the residual's 2-norm at the restart
    real gap;           // over that, about how far rounding has carried r from b - A x
    real least_bound;   // the least sum of that and |r| / first_norm, which bounds the true relative residual,
    uint best;          // and its iteration
    uint unused;
} Recurrence;

// Lanes past a vector's end load as 0, and must not be divided by.
INLINE lanes reciprocal_or_one(lanes value) { return 1 / (value > 0 ? value : (lanes)1); }
#define WEIGHTS (diagonal ? reciprocal_or_one(LOAD(diagonal)) : (lanes)factor)

// r = u = scale * exact, where `exact` is b - A x, with the partial sums of (u . z, u . u).
kernel void minres_start(global real* restrict u, global real* restrict old_u, global real* restrict w,
                         global real* restrict old_w, global real* restrict r, global const real* restrict exact,
                         global real* restrict input, global const real* restrict diagonal, real factor,
                         global real2* restrict u_sums, global const Scalars* restrict scalars, uint length,
                         local real2* scratch) {
    u += FIRST, old_u += FIRST, w += FIRST, old_w += FIRST, r += FIRST, exact += FIRST, input += FIRST;
    real scale = scalars[RHS].scale;
    lanes uz = 0;
    lanes uu = 0;
    SIMD_LOOP(
        lanes residual = scale * LOAD(exact);
        lanes z = WEIGHTS * residual;
        uz += residual * z;
        uu += residual * residual;
        STORE(u, residual);
        STORE(r, residual);
        STORE(input, z);
        STORE(old_u, (lanes)0);
        STORE(w, (lanes)0);
        STORE(old_w, (lanes)0);
    )
    store_partial_sum(u_sums + FIRST_SUM, (real2)(sum_lanes(uz), sum_lanes(uu)), scratch);
}

// Ends an iteration, or the restart, given (u . z, u . u) and (r . u, r . r). Returns the step length, or 0 for no
// step.
INLINE real rotate_column(Scalars* scalars, Recurrence* own, real2 of_u, real2 of_r) {
    real norm = sqrt(of_u.s0);
    stop_if(scalars, !isfinite(of_u.s0 + of_u.s1), NOT_FINITE);
    stop_if(scalars, of_u.s0 <= 0 && of_u.s1 > 0, INDEFINITE_PRECONDITIONER);
    if (scalars->stop) return 0;
    if (scalars->restarts) {
        Recurrence first = {.unit = norm, .norms = {norm, norm}, .cosine = -1, .residual = 1, .least_bound = 1};
        first.first_norm = sqrt(of_u.s1);
        *own = first;
        record_residual(scalars, of_u.s1);
        return 0;
    }

    real beta = norm / own->unit, inverse = 1 / hypot(own->pivot, beta);
    own->largest = fmax(own->largest, hypot(hypot(own->alpha, own->beta), beta));
    // The Lanczos vectors are orthonormal, so the directions' lengths follow from their recurrence.
    real overlap = -(own->far * own->overlap + own->near * own->squares[1]);
    real square = 1 + own->far * (own->far * own->squares[0] + own->near * own->overlap) - own->near * overlap;
    real condition = sqrt(square) * inverse * own->largest;
    if (condition > scalars->condition_limit || isinf(inverse)) {
        scalars->stop = NULL_DIRECTION, scalars->best = own->best;
        return 0;
    }
    own->squares[0] = own->squares[1], own->squares[1] = square * inverse * inverse, own->overlap = overlap * inverse;
    own->inverses[0] = own->inverses[1], own->inverses[1] = inverse;
    own->norms[0] = own->norms[1], own->norms[1] = norm;

    own->far = own->sine * beta, own->near = -own->cosine * beta, own->beta = beta;
    own->cosine = own->pivot * inverse, own->sine = beta * inverse;
    real move = own->cosine * own->residual * inverse, decay = own->sine * own->sine;
    // A step's rounding grows with the square of the condition number (Sleijpen, van der Vorst and Modersitzki, 2000).
    own->gap += EPSILON * condition * condition * fabs(own->cosine * own->residual);
    own->residual *= own->sine;
    real rr = decay * (decay * of_r.s1 - 2 * move * of_r.s0) + move * (move * of_u.s1);
    record_residual(scalars, rr < 0 ? 0 : rr);
    stop_if_stalled(scalars);
    real bound = sqrt(scalars->rr) / own->first_norm + own->gap;
    if (bound < REAL(0.99) * own->least_bound) own->least_bound = bound, own->best = scalars->iterations;
    return move;
}

// Ends the last iteration if it `is_pending`, and begins the next unless q is null. The new u and w replace the older
// ones. Work-groups cannot wait for each other, so the sums and scalars are read from one array and written to another.
kernel void minres_step(global real* restrict x, global real* restrict r, global const real* restrict u,
                        global real* restrict old_u, global const real* restrict w, global real* restrict old_w,
                        global const real* restrict q, global const real* restrict z, global real* restrict input,
                        global const real* restrict diagonal, real factor, uint is_pending,
                        global const real2* restrict zq_sums, uint zq_count, global real2* restrict new_u_sums,
                        global const real2* restrict u_sums, global real2* restrict new_r_sums,
                        global const real2* restrict r_sums, global Scalars* restrict new_scalars,
                        global const Scalars* restrict old_scalars, global Recurrence* restrict new_recurrence,
                        global const Recurrence* restrict old_recurrence, uint length, local real2* scratch) {
    real2 of_u = add_partial_sums(u_sums + FIRST_SUM, get_num_groups(0), scratch);
    real2 of_r = add_partial_sums(r_sums + FIRST_SUM, get_num_groups(0), scratch);
    real zq = add_partial_sums(zq_sums + RHS * zq_count, zq_count, scratch).s0;
    Scalars scalars = old_scalars[RHS];
    Recurrence own = old_recurrence[RHS];
    real move = is_pending && !scalars.stop ? rotate_column(&scalars, &own, of_u, of_r) : 0;
    real decay = own.sine * own.sine, x_move = move / scalars.scale;
    bool moves = move != 0, advances = q && !scalars.stop;
    if (advances) {
        real alpha = zq / own.norms[1] / own.norms[1], near = own.near;
        own.alpha = alpha, own.near = own.cosine * near + own.sine * alpha;
        own.pivot = own.sine * near - own.cosine * alpha;
    }
    if (get_global_id(0) == 0) new_scalars[RHS] = scalars, new_recurrence[RHS] = own;

    real of_q = own.unit / own.norms[1], of_last = own.alpha * of_q, of_older = own.beta * (own.unit / own.norms[0]);
    real of_w = own.near * own.inverses[1], of_old_w = own.far * own.inverses[0];
    size_t start = FIRST;
    x += start, r += start, u += start, old_u += start, w += start, old_w += start, input += start;
    if (!moves && !advances) length = 0;
    lanes uz = 0;
    lanes uu = 0;
    lanes ru = 0;
    lanes rr = 0;
    SIMD_LOOP(
        lanes last = LOAD(u);
        lanes direction = LOAD(w);
        lanes residual = LOAD(r);
        lanes moved = LOAD(x) + x_move * direction;
        if (moves) residual = decay * residual - move * last;
        if (advances) {
            lanes weights = WEIGHTS;
            lanes next = of_q * LOAD(q + start) - of_last * last - of_older * LOAD(old_u);
            lanes turned = of_q * (z ? LOAD(z + start) : weights * last) - of_w * direction - of_old_w * LOAD(old_w);
            uz += next * (weights * next);
            uu += next * next;
            ru += residual * next;
            rr += residual * residual;
            STORE(old_u, next);
            STORE(old_w, turned);
            STORE(input, weights * next);
        }
        if (moves) {
            STORE(x, moved);
            STORE(r, residual);
        }
    )
    store_partial_sum(new_u_sums + FIRST_SUM, (real2)(sum_lanes(uz), sum_lanes(uu)), scratch);
    store_partial_sum(new_r_sums + FIRST_SUM, (real2)(sum_lanes(ru), sum_lanes(rr)), scratch);
}
