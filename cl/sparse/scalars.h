// The solver's scalars for one right-hand side, which stay on the device.

enum { RUNNING, NEEDS_CHECK, INDEFINITE_MATRIX, INDEFINITE_PRECONDITIONER, NOT_FINITE };

// Once `stop` is set, kernels that are already queued change nothing. At a restart, `rz` and `alpha` hold only the signs
// that they must keep, or 0 if either will do.
typedef struct {
    real rz;
    real rr;
    real alpha;
    real scale;  // a power of two that r and p carry, which keeps their squares in range
    real target_rr;
    uint iterations;
    uint limit;
    uint stop;
    uint restarts;  // 1 until the first direction is made
} Scalars;

// With a definite matrix and preconditioner, positive or negative, r . z and alpha never change their signs.
INLINE bool changes_sign(real before, real now) { return (before > 0 && now < 0) || (before < 0 && now > 0); }

// `shares` is null unless the residual was just replaced.
INLINE real sum_gaps(global const real2* shares, uint first, uint count, local real2* scratch) {
    return sum_shares(shares ? shares + first : shares, shares ? count : 0, scratch).s0;
}

// Ends an iteration with its sums (r . z, r . r), decides whether to stop, and returns beta. `gap` is the squared
// change of a residual that was just replaced.
INLINE real conclude(Scalars* scalars, real2 sums, real gap) {
    bool restarts = scalars->restarts;
    real beta = restarts ? 0 : sums.s0 / scalars->rz;
    bool is_indefinite = sums.s0 == 0 || changes_sign(scalars->rz, sums.s0);
    scalars->iterations += !restarts;
    scalars->restarts = 0, scalars->rz = sums.s0, scalars->rr = sums.s1;
    // A replacement that moves the residual by a tenth shows that rounding has taken over.
    // A restart finds a residual of 0 if all of it lay in rows that the iteration holds.
    bool is_small = restarts ? sums.s1 == 0 : sums.s1 <= scalars->target_rr || 100 * gap > sums.s1;
    scalars->stop = !isfinite(sums.s0 + sums.s1)                            ? NOT_FINITE
                    : is_small || scalars->iterations == scalars->limit ? NEEDS_CHECK
                    : is_indefinite                                     ? INDEFINITE_PRECONDITIONER
                                                                            : RUNNING;
    return beta;
}
