// The solver's scalars for one right-hand side. They stay on the device, where the kernels decide when to stop, so the
// host can queue many iterations without waiting.

enum {
    RUNNING, NEEDS_CHECK, INDEFINITE_MATRIX, INDEFINITE_PRECONDITIONER, NOT_FINITE, STALLED, BREAKDOWN, NULL_DIRECTION
};

// Once `stop` is set, kernels that are already queued take no new step, though delayed steps still reach x. The first
// four fields are conjugate gradient's. At a restart, `rz` and `alpha` hold only the sign that they must have, or 0 if
// either sign will do.
typedef struct {
    real rz;          // r . z
    real alpha;       // the step length
    real shortest;    // the least step length, whose reciprocal is near the largest eigenvalue
    real growth;      // the squared length of p over that of z, in the norm of the preconditioner's inverse
    real rr;          // r . r
    real least_rr;    // rr after iteration `best`
    real scale;       // the residual is multiplied by this power of two, which keeps its square in range
    real target_rr;   // the kernels stop once rr is this small
    // A direction that shows this condition number is taken for a null vector. It may be infinite.
    real condition_limit;
    uint iterations;  // since the last restart
    uint best;        // the last iteration that brought the residual to a new low
    uint limit;       // the kernels stop after this many
    uint patience;    // and after this many without a new low, or as many as led to it
    uint stop;        // RUNNING, or the reason to stop
    uint restarts;    // 1 from a restart until its residual is recorded
} Scalars;

// Counts an iteration, or the restart, and decides whether the residual is to be checked. A new low must gain a
// hundredth, so that rounding at a singular system's least residual makes none.
INLINE void record_residual(Scalars* scalars, real rr) {
    bool restarts = scalars->restarts;
    scalars->iterations += !restarts;
    scalars->restarts = 0, scalars->rr = rr;
    if (restarts || rr < REAL(0.98) * scalars->least_rr) scalars->least_rr = rr, scalars->best = scalars->iterations;
    // At a restart, r is 0 if the whole residual lay in Dirichlet rows whose unknowns are fixed.
    bool is_small = restarts ? rr == 0 : rr <= scalars->target_rr;
    bool is_due = is_small || scalars->iterations == scalars->limit;
    scalars->stop = !isfinite(rr) ? NOT_FINITE : is_due ? NEEDS_CHECK : RUNNING;
}

// Stops for this reason, unless there is an earlier one.
INLINE void stop_if(Scalars* scalars, bool condition, uint reason) {
    if (condition && !scalars->stop) scalars->stop = reason;
}

INLINE void stop_if_stalled(Scalars* scalars) {
    stop_if(scalars, scalars->iterations - scalars->best > max(scalars->patience, scalars->best), STALLED);
}

// With a definite matrix and preconditioner, positive or negative, r . z and alpha never change their signs.
INLINE bool changes_sign(real before, real now) { return (before > 0 && now < 0) || (before < 0 && now > 0); }

// The squared residual gap, from the partial sums of replace_residual in cg.cl, or 0 if `partial_sums` is null.
INLINE real squared_gap(global const real2* partial_sums, uint first, uint count, local real2* scratch) {
    return add_partial_sums(partial_sums ? partial_sums + first : partial_sums, partial_sums ? count : 0, scratch).s0;
}

// Records the new sums (r . z, r . r), decides whether to stop, and returns beta. `gap` is from squared_gap.
INLINE real end_iteration(Scalars* scalars, real2 sums, real gap) {
    bool restarts = scalars->restarts;
    real beta = restarts ? 0 : sums.s0 / scalars->rz, length = fabs(scalars->alpha);
    bool is_indefinite = sums.s0 == 0 || changes_sign(scalars->rz, sums.s0);
    scalars->shortest = restarts ? INFINITY : fmin(scalars->shortest, length);
    // p's Rayleigh quotient is 1 / (alpha growth).
    bool is_null = scalars->growth * length > scalars->condition_limit * scalars->shortest;
    scalars->rz = sums.s0, scalars->growth = 1 + beta * scalars->growth;
    record_residual(scalars, sums.s1);
    if (!isfinite(sums.s0)) scalars->stop = NOT_FINITE;
    // A gap of over a tenth of the residual shows that rounding dominates, so the host must check.
    stop_if(scalars, !restarts && 100 * gap > sums.s1, NEEDS_CHECK);
    stop_if(scalars, is_indefinite, INDEFINITE_PRECONDITIONER);
    stop_if(scalars, is_null, NULL_DIRECTION);
    stop_if_stalled(scalars);
    return beta;
}
