// The solver's scalars for one right-hand side. They stay on the device, where the kernels decide when to stop, so the
// host can queue many iterations without waiting.

enum { RUNNING, NEEDS_CHECK, INDEFINITE_MATRIX, INDEFINITE_PRECONDITIONER, NOT_FINITE };

// Once `stop` is set, kernels that are already queued take no new step, though delayed steps still reach x. At a
// restart, `rz` and `alpha` hold only the sign that they must have, or 0 if either sign will do.
typedef struct {
    real rz;          // r . z
    real rr;          // r . r
    real alpha;       // the step length
    real scale;       // r and p are multiplied by this power of two, which keeps their squares in range
    real target_rr;   // the kernels stop once rr is this small
    uint iterations;  // since the last restart
    uint limit;       // the kernels stop after this many
    uint stop;        // RUNNING, or the reason to stop
    uint restarts;    // 1 from a restart until its first direction is made
} Scalars;

// With a definite matrix and preconditioner, positive or negative, r . z and alpha never change their signs.
INLINE bool changes_sign(real before, real now) { return (before > 0 && now < 0) || (before < 0 && now > 0); }

// The squared residual gap, from the partial sums of replace_residual in cg.cl, or 0 if `partial_sums` is null.
INLINE real squared_gap(global const real2* partial_sums, uint first, uint count, local real2* scratch) {
    return add_partial_sums(partial_sums ? partial_sums + first : partial_sums, partial_sums ? count : 0, scratch).s0;
}

// Records the new sums (r . z, r . r), decides whether to stop, and returns beta. `gap` is from squared_gap.
INLINE real end_iteration(Scalars* scalars, real2 sums, real gap) {
    bool restarts = scalars->restarts;
    real beta = restarts ? 0 : sums.s0 / scalars->rz;
    bool is_indefinite = sums.s0 == 0 || changes_sign(scalars->rz, sums.s0);
    scalars->iterations += !restarts;
    scalars->restarts = 0, scalars->rz = sums.s0, scalars->rr = sums.s1;
    // A gap of over a tenth of the residual shows that rounding dominates, so the host must check. At a restart, r is 0
    // if the whole residual lay in Dirichlet rows whose unknowns are fixed.
    bool is_small = restarts ? sums.s1 == 0 : sums.s1 <= scalars->target_rr || 100 * gap > sums.s1;
    scalars->stop = !isfinite(sums.s0 + sums.s1)                        ? NOT_FINITE
                    : is_small || scalars->iterations == scalars->limit ? NEEDS_CHECK
                    : is_indefinite                                     ? INDEFINITE_PRECONDITIONER
                                                                        : RUNNING;
    return beta;
}
