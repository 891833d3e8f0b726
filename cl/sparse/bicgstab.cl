// The vector updates of BiCGStab (van der Vorst, 1992), preconditioned on the right. One iteration is
//
//     v = A y, where y = M p                                                   multiply, in product.cl
//     alpha = rho / (shadow . v),  x += alpha y,  r -= alpha v                 bicgstab_dot, bicgstab_first_half
//     t = A z, where z = M r                                                   multiply
//     omega = (t . r) / (t . t),  x += omega z,  r -= omega t                  bicgstab_dot, bicgstab_second_half
//     rho = shadow . r,  p = r + (rho / old rho) (alpha / omega) (p - omega v) bicgstab_direction
//
// Each kernel reads the Scalars and the Recurrence from one array and writes them to another, since work-groups cannot
// wait for each other. A right-hand side that has stopped gets a length of 0. vectors.h has the layout and the defines.

typedef struct {
    real2 rho, alpha, omega;
    real shadow_norm;
    real largest;         // the greatest |v| / |p|, which is near the norm of A M
    real path;            // the sum of |alpha p| times that: a bound on how far x has moved, in the residual's units
    real least_weighted;  // the least residual times the fourth root of the path,
    uint best;            // and its iteration
    uint unused[3];
} Recurrence;

// With a singular matrix, x can grow without bound while the residual still falls a little. So a solve that gives up
// goes back to the iterate with the least weighted residual. The path starts at this multiple of the first residual,
// which is how far x may have to move at a condition number of 100, so that ordinary steps hardly change the weight.
#define INITIAL_PATH 100
// This takes the place of a finite `condition_limit`. The stabilising steps blur a null vector, so the condition number
// that it shows gets nowhere near the precision.
#define NULL_RATIO (REAL_BITS == 64 ? REAL(1e8) : REAL(3e4))

INLINE void mark_best(Scalars* scalars, const Recurrence* own) {
    if (scalars->stop >= STALLED) scalars->best = own->best;
}

#define STATE_PARAMETERS                                                                                          \
    global Scalars *restrict new_scalars, global const Scalars *restrict old_scalars,                             \
        global Recurrence *restrict new_recurrence, global const Recurrence *restrict old_recurrence, uint length, \
        local real2 *scratch
#define LOAD_STATE Scalars scalars = old_scalars[RHS]; Recurrence own = old_recurrence[RHS]
#define STORE_STATE if (get_global_id(0) == 0) new_scalars[RHS] = scalars, new_recurrence[RHS] = own
#define TOTAL(sums) add_partial_sums(sums + FIRST_SUM, get_num_groups(0), scratch)

INLINE void store_sums(global real2* dots, global real2* squares, const Dot* product, lanes square,
                       local real2* scratch) {
    store_partial_sum(dots + FIRST_SUM, sum_dot(product), scratch);
    store_partial_sum(squares + FIRST_SUM, (real2)(sum_lanes(square), 0), scratch);
}

// The partial sums of conj(a) . b and of |a|^2.
kernel void bicgstab_dot(global real2* restrict dots, global real2* restrict squares, global const real* restrict a,
                         global const real* restrict b, global const Scalars* restrict scalars, uint length,
                         local real2* scratch) {
    a += FIRST, b += FIRST;
    if (scalars[RHS].stop) length = 0;
    Dot product = ZERO_DOT;
    lanes square = 0;
    SIMD_LOOP(
        lanes value = LOAD(a);
        add_terms(&product, value, LOAD(b));
        square += value * value;
    )
    store_sums(dots, squares, &product, square, scratch);
}

// `dots` are those of v . shadow, and `squares` of v . v.
kernel void bicgstab_first_half(global real* restrict x, global real* restrict r, global const real* restrict v,
                                global const real* restrict y, global const real2* restrict dots,
                                global const real2* restrict squares, global const real2* restrict pp_sums,
                                PRECONDITIONER_PARAMETERS, STATE_PARAMETERS) {
    LOAD_STATE;
    number mirrored = from_pair(TOTAL(dots)), divisor = conjugate(mirrored);
    number alpha = quotient(from_pair(own.rho), divisor);
    real v_norm = sqrt(TOTAL(squares).s0), p_norm = sqrt(TOTAL(pp_sums).s0);
    own.largest = fmax(own.largest, v_norm / p_norm);
    own.path += l1_norm(alpha) * p_norm * own.largest;
    stop_if(&scalars, !isfinite(l1_norm(divisor)), NOT_FINITE);
    stop_if(&scalars, isfinite(scalars.condition_limit) && own.largest * p_norm > NULL_RATIO * v_norm, NULL_DIRECTION);
    stop_if(&scalars, !isfinite(l1_norm(alpha)), BREAKDOWN);
    mark_best(&scalars, &own);
    own.alpha = (real2)(alpha);
    STORE_STATE;

    size_t start = FIRST;
    x += start, r += start, v += start, input += start;
    if (scalars.stop) length = 0;
    number move = alpha / scalars.scale;
    SIMD_LOOP(
        lanes moved = LOAD(x) + scaled(move, y ? LOAD(y + start) : LOAD(input));
        lanes residual = LOAD(r) - scaled(alpha, LOAD(v));
        lanes next = PRECONDITIONED(residual);
        STORE(x, moved);
        STORE(r, residual);
        STORE(input, next);
    )
}

// `dots` and `squares` are those of t . r and t . t. It stores the partial sums of shadow . r and r . r.
kernel void bicgstab_second_half(global real* restrict x, global real* restrict r, global const real* restrict t,
                                 global const real* restrict z, global const real* restrict shadow,
                                 global const real2* restrict dots, global const real2* restrict squares,
                                 global real2* restrict rho_sums, global real2* restrict rr_sums, STATE_PARAMETERS) {
    LOAD_STATE;
    number tr = from_pair(TOTAL(dots));
    real tt = TOTAL(squares).s0;
    number omega = tt > 0 ? tr / tt : (number)0;
    stop_if(&scalars, !isfinite(tt + l1_norm(omega)), NOT_FINITE);
    own.omega = (real2)(omega);
    STORE_STATE;

    x += FIRST, r += FIRST, t += FIRST, z += FIRST, shadow += FIRST;
    if (scalars.stop) length = 0;
    number move = omega / scalars.scale;
    Dot rho = ZERO_DOT;
    lanes rr = 0;
    SIMD_LOOP(
        lanes moved = LOAD(x) + scaled(move, LOAD(z));
        lanes residual = LOAD(r) - scaled(omega, LOAD(t));
        add_terms(&rho, LOAD(shadow), residual);
        rr += residual * residual;
        STORE(x, moved);
        STORE(r, residual);
    )
    store_sums(rho_sums, rr_sums, &rho, rr, scratch);
}

// r = scale * exact, where `exact` is b - A x, with the partial sums of shadow . r and r . r.
kernel void bicgstab_replace_residual(global real* restrict r, global const real* restrict exact,
                                      global const real* restrict shadow, global real2* restrict rho_sums,
                                      global real2* restrict rr_sums, global const Scalars* restrict scalars,
                                      uint length, local real2* scratch) {
    r += FIRST, exact += FIRST, shadow += FIRST;
    real scale = scalars[RHS].scale;
    Dot rho = ZERO_DOT;
    lanes rr = 0;
    SIMD_LOOP(
        lanes residual = scale * LOAD(exact);
        add_terms(&rho, LOAD(shadow), residual);
        rr += residual * residual;
        STORE(r, residual);
    )
    store_sums(rho_sums, rr_sums, &rho, rr, scratch);
}

// Decides whether to stop, and makes the next direction. If rho is only rounding, as it is at once where b lies in
// Dirichlet rows, the recurrence starts anew with r as its shadow.
kernel void bicgstab_direction(global real* restrict p, global real* restrict shadow, global const real* restrict r,
                               global const real* restrict v, global const real2* restrict rho_sums,
                               global const real2* restrict rr_sums, global real2* restrict pp_sums,
                               PRECONDITIONER_PARAMETERS, STATE_PARAMETERS) {
    LOAD_STATE;
    number rho = from_pair(TOTAL(rho_sums)), omega = from_pair(own.omega);
    real rr = TOTAL(rr_sums).s0;
    number ratio = quotient(rho, from_pair(own.rho)), lengths = quotient(from_pair(own.alpha), omega);
    number beta = times(ratio, lengths);
    bool is_rounding = l1_norm(rho) <= EPSILON * own.shadow_norm * sqrt(rr);
    bool renews = scalars.restarts || is_rounding || !isfinite(l1_norm(beta));
    if (renews) rho = from_real(rr), own.shadow_norm = sqrt(rr);
    own.rho = (real2)(rho);
    if (scalars.restarts) own.largest = 0, own.path = INITIAL_PATH * sqrt(rr), own.least_weighted = INFINITY;
    if (!scalars.stop) {
        record_residual(&scalars, rr);
        real weighted = sqrt(rr) * sqrt(sqrt(own.path));
        if (weighted < own.least_weighted) own.least_weighted = weighted, own.best = scalars.iterations;
    }
    // The rounding of such a residual is larger than the best one.
    stop_if(&scalars, EPSILON * sqrt(rr) > sqrt(scalars.least_rr), BREAKDOWN);
    stop_if_stalled(&scalars);
    mark_best(&scalars, &own);
    STORE_STATE;

    p += FIRST, shadow += FIRST, r += FIRST, v += FIRST, input += FIRST;
    if (scalars.stop) length = 0;
    lanes pp = 0;
    SIMD_LOOP(
        lanes direction = LOAD(r);
        if (!renews) direction += scaled(beta, LOAD(p) - scaled(omega, LOAD(v)));
        lanes next = PRECONDITIONED(direction);
        pp += direction * direction;
        if (renews) STORE(shadow, direction);
        STORE(p, direction);
        STORE(input, next);
    )
    store_partial_sum(pp_sums + FIRST_SUM, (real2)(sum_lanes(pp), 0), scratch);
}
