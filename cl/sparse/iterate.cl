// The vector steps of conjugate gradient. With a Hermitian matrix all scalars are real, so a complex vector is just
// twice as many reals. Vectors have `length` reals.
//
// An iteration is the product q = A p, update_residual and update_direction, and moves 10 values a row beside the
// product. No kernel writes scalars that it also reads: they alternate between `current` and `halfway`.
// z is inverse_diagonal * r, formed on the fly, or r itself where `inverse_diagonal` is null.
// Defines: WIDTH, GROUP_SIZE, REAL_BITS.

#define PRECONDITIONED(value) (inverse_diagonal ? LOAD(inverse_diagonal) * (value) : (value))

// alpha = rz / pq, r -= alpha q, and shares of (r . z, r . r).
kernel void update_residual(global real* restrict r, global const real* restrict q,
                            global const real* restrict inverse_diagonal, uint length, global real2* restrict shares,
                            global const real2* restrict pq_shares, global Scalars* restrict halfway,
                            global const Scalars* restrict current, local real2* scratch) {
    Scalars scalars = *current;
    real pq = sum_shares(pq_shares, get_num_groups(0), scratch).s0;
    if (!scalars.stop) {
        scalars.alpha = scalars.rz / pq;
        scalars.stop = pq <= 0 ? INDEFINITE_MATRIX : isfinite(pq) && isfinite(scalars.alpha) ? RUNNING : NOT_FINITE;
    }
    if (get_global_id(0) == 0) *halfway = scalars;
    if (scalars.stop) return;

    lanes rz = 0;
    lanes rr = 0;
    FOR_EACH_PACK(
        lanes residual = LOAD(r) - scalars.alpha * LOAD(q);
        rz += residual * PRECONDITIONED(residual);
        rr += residual * residual;
        STORE(r, residual);
    )
    store_share(shares, (real2)(sum_lanes(rz), sum_lanes(rr)), scratch);
}

// x += alpha p / scale unless x is null, then p = z + beta p, and the decision to stop.
// r and p carry the factor `scale`, which keeps their squares in range. A restart forgets the old direction.
// `gap_shares` is null unless the residual was just replaced.
kernel void update_direction(global real* restrict p, global real* restrict x, global const real* restrict r,
                             global const real* restrict inverse_diagonal, uint length,
                             global const real2* restrict shares, global const real2* restrict gap_shares,
                             global Scalars* restrict current, global const Scalars* restrict halfway,
                             real inverse_scale, real target_rr, uint restarts, local real2* scratch) {
    Scalars scalars = *halfway;
    real2 sums = sum_shares(shares, get_num_groups(0), scratch);
    real gap = sum_shares(gap_shares, gap_shares ? get_num_groups(0) : 0, scratch).s0;
    bool had_stopped = scalars.stop && !restarts;
    real beta = restarts ? 0 : sums.s0 / scalars.rz;
    if (!had_stopped) {
        scalars.iterations += !restarts;
        scalars.rz = sums.s0;
        scalars.rr = sums.s1;
        // A replacement that moves the residual by a tenth shows that rounding has taken over.
        bool is_small = !restarts && (scalars.rr <= target_rr || 100 * gap > scalars.rr);
        scalars.stop = !isfinite(sums.s0 + sums.s1) ? NOT_FINITE
                       : is_small                   ? SMALL_RESIDUAL
                       : scalars.rz <= 0            ? INDEFINITE_PRECONDITIONER
                                                    : RUNNING;
    }
    if (get_global_id(0) == 0) *current = scalars;
    if (had_stopped) return;

    FOR_EACH_PACK(
        lanes direction = restarts ? (lanes)0 : LOAD(p);
        lanes z = PRECONDITIONED(LOAD(r));
        if (x) STORE(x, LOAD(x) + scalars.alpha * direction * inverse_scale);
        STORE(p, z + beta * direction);
    )
}

// x += alpha p / scale on its own, for when the residual is to be replaced.
kernel void update_solution(global real* restrict x, global const real* restrict p, uint length,
                            global const Scalars* restrict halfway, real inverse_scale) {
    if (halfway->stop) return;
    real alpha = halfway->alpha;
    FOR_EACH_PACK(STORE(x, LOAD(x) + alpha * LOAD(p) * inverse_scale);)
}

// r = scale * exact, with shares of (r . z, r . r) and of the squared change.
kernel void replace_residual(global real* restrict r, global const real* restrict exact,
                             global const real* restrict inverse_diagonal, uint length, global real2* restrict shares,
                             global real2* restrict gap_shares, real scale, local real2* scratch) {
    lanes rz = 0;
    lanes rr = 0;
    lanes gap = 0;
    FOR_EACH_PACK(
        lanes residual = scale * LOAD(exact);
        lanes change = residual - LOAD(r);
        rz += residual * PRECONDITIONED(residual);
        rr += residual * residual;
        gap += change * change;
        STORE(r, residual);
    )
    store_share(shares, (real2)(sum_lanes(rz), sum_lanes(rr)), scratch);
    store_share(gap_shares, (real2)(sum_lanes(gap), 0), scratch);
}

// Shares of (a . b, a . a), after the caller's own operator has made b from a.
kernel void dot_products(global real2* restrict shares, global const real* restrict a, global const real* restrict b,
                         uint length, local real2* scratch) {
    lanes ab = 0;
    lanes aa = 0;
    FOR_EACH_PACK(
        lanes value = LOAD(a);
        ab += value * LOAD(b);
        aa += value * value;
    )
    store_share(shares, (real2)(sum_lanes(ab), sum_lanes(aa)), scratch);
}

// y = b - y.
kernel void subtract_from(global real* restrict y, global const real* restrict b, uint length) {
    FOR_EACH_PACK(STORE(y, LOAD(b) - LOAD(y));)
}

#if REAL_BITS == 64
#define LARGEST_UNIT 0x1p1000
#else
#define LARGEST_UNIT 0x1p120f
#endif

// Shares of the norm as (unit, sum of (v / unit)^2), which neither underflow nor overflow.
kernel void measure_norm(global real2* restrict shares, global const real* restrict v, uint length,
                         local real2* scratch) {
    lanes greatest = 0;
    FOR_EACH_PACK(greatest = fmax(greatest, fabs(LOAD(v)));)
    real unit = group_reduce((real2)max_lanes(greatest), scratch, true).s0;
    // The unit and its reciprocal must both be normal numbers.
    unit = clamp(unit, 1 / LARGEST_UNIT, LARGEST_UNIT);
    real inverse = 1 / unit;
    lanes sum = 0;
    FOR_EACH_PACK(
        lanes value = inverse * LOAD(v);
        sum += value * value;
    )
    real total = group_reduce((real2)sum_lanes(sum), scratch, false).s0;
    if (get_local_id(0) == 0) shares[get_group_id(0)] = (real2)(unit, total);
}
