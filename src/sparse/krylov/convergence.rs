//! The state of one right-hand side on the host, and the decision to end or restart its solve.
//!
//! The kernels stop on their own residual, which rounding carries away from b - Ax. So every stop is checked against
//! the true residual, and if that is still too large, the iteration restarts from it.

use super::loaded::Loaded;
use super::options::{Options, Progress};
use crate::error::{Report, Status};
use crate::sparse::matrix::algebra::epsilon;
use crate::sparse::product::scalars::{Scalars, Stop};
use crate::{Real, Value};

/// The solve has stagnated after this many restarts in a row that reduce the residual by less than a tenth.
const FRUITLESS_RESTARTS: usize = 3;

/// The residual of a constraint's row cannot fall below the rounding of its penalty terms. If those are this many times
/// the usual diagonal, that can be above the tolerance although x is right.
const LARGE_CONSTRAINT: f64 = 1e6;
/// Such rows may then keep this many times `rtol`, and at most `MOST_ROUNDING`, relative to the free rows' scale. The
/// matrix's own entries were rounded by as much when the penalty was added to them.
const ROUNDING_OVER_RTOL: f64 = 1e3;
const MOST_ROUNDING: f64 = 1e-5;

/// How a solve ended, and the cause for its error message.
pub(super) type Outcome = (Status, &'static str);

const CONVERGED: Outcome = (Status::Converged, "");
const LIMIT_REACHED: Outcome = (Status::LimitReached, "the iteration limit was reached");
pub(super) const STOPPED: Outcome = (Status::Stopped, "the progress callback stopped the solve");
const STAGNATION: Outcome = (
    Status::Stagnation,
    "stagnation, since rounding keeps b - Ax above the tolerance; loosen it, or use a higher precision",
);
const NOT_FINITE: Outcome =
    (Status::NotFinite, "a value is not finite; check b, the initial guess and any operator for NaN and overflow");
pub(super) const INDEFINITE_MATRIX: Outcome = (
    Status::NotPositiveDefinite,
    "the matrix is not positive definite or negative definite, which conjugate gradient needs",
);
const INDEFINITE_PRECONDITIONER: Outcome =
    (Status::NotPositiveDefinite, "the preconditioner is not positive definite, which conjugate gradient needs");

/// The norms of one true residual.
#[derive(Clone, Copy)]
pub(super) struct Residual {
    /// |b - Ax|.
    pub(super) whole: f64,
    /// The same without the Dirichlet rows whose unknown is right but for rounding. The tolerance applies to this.
    pub(super) judged: f64,
    /// If the matrix has coupled penalties.
    pub(super) free: Option<FreeRows>,
}

/// Norms over the rows of kind `Free`: those with neither a penalty nor a prescribed value.
#[derive(Clone, Copy)]
pub(super) struct FreeRows {
    pub(super) residual: f64,
    /// |b_f - A_ff x_f| over those rows f. Near convergence it is the size of their terms in the other unknowns.
    pub(super) coupling: f64,
}

#[derive(Default)]
pub(super) struct Convergence {
    b_norm: f64,
    /// The norm of the condensed system's right-hand side, if the matrix has Dirichlet rows.
    condensed_b_norm: Option<f64>,
    /// The norm of b in the free rows.
    free_b_norm: f64,
    /// With coupled penalties that dominate |b|, the free rows' scale at the last check. It replaces the other norms.
    free_scale: Option<f64>,
    /// The norm that `rtol` refers to.
    reference: f64,
    rtol: f64,
    atol: f64,
    limit: usize,
    pub(super) iterations: usize,
    /// The iterations before the last restart.
    earlier_iterations: usize,
    /// The true residual just after a check, and otherwise the iteration's estimate.
    residual: f64,
    /// |b - Ax| at the last check.
    whole_residual: f64,
    least_true_residual: Option<f64>,
    pub(super) true_residuals: usize,
    fruitless_restarts: usize,
    history: Option<Vec<f64>>,
    /// Why the kernels have stopped.
    pub(super) stop: Option<Stop>,
    pub(super) outcome: Option<Outcome>,
}

impl Convergence {
    pub(super) fn new<T: Value>(
        [b_norm, free_b_norm]: [f64; 2],
        condensed_b_norm: Option<f64>,
        limit: usize,
        &Options { rtol, atol, keeps_history, .. }: &Options<'_, T>,
    ) -> Self {
        let condensed = condensed_b_norm.unwrap_or(b_norm);
        // Large Dirichlet rows dominate |b|, so the condensed norm is the stricter reference. Tiny identity rows can
        // make |b| so small that the other rows cannot reach rtol |b|.
        let is_out_of_reach = condensed > b_norm && rtol * b_norm < 4.0 * epsilon::<T::Real>() * condensed;
        let reference = if 2.0 * condensed < b_norm || is_out_of_reach { condensed } else { b_norm };
        let history = keeps_history.then(Vec::new);
        Self { b_norm, condensed_b_norm, free_b_norm, reference, rtol, atol, limit, history, ..Self::default() }
    }

    pub(super) fn is_running(&self) -> bool {
        self.outcome.is_none() && self.stop.is_none()
    }

    pub(super) fn iterations_left(&self) -> usize {
        self.limit - self.iterations
    }

    fn condensed_norm(&self) -> Option<f64> {
        self.free_scale.or(self.condensed_b_norm)
    }

    fn tolerance(&self, norm: f64) -> f64 {
        self.atol.max(self.rtol * norm)
    }

    pub(super) fn progress(&self) -> Progress {
        let relative_residual = ratio(self.residual, self.condensed_norm().unwrap_or(self.b_norm));
        Progress { iterations: self.iterations, residual: self.residual, relative_residual }
    }

    pub(super) fn report(&self) -> Option<Report> {
        Some(Report {
            status: self.outcome?.0,
            iterations: self.iterations,
            residual: self.whole_residual,
            relative_residual: ratio(self.whole_residual, self.b_norm),
            condensed_relative_residual: self.condensed_norm().map(|norm| ratio(self.residual, norm)),
            true_residuals: self.true_residuals,
            history: self.history.clone().unwrap_or_default(),
        })
    }

    fn set_residual(&mut self, residual: f64) {
        self.residual = residual;
        if let Some(history) = &mut self.history {
            history.resize(self.iterations, f64::NAN);
            history.push(residual);
        }
    }

    /// Records the kernels' progress.
    pub(super) fn follow<R: Real>(&mut self, scalars: &Scalars<R>) {
        let iterations = self.earlier_iterations + scalars.iterations as usize;
        if iterations > self.iterations {
            self.iterations = iterations;
            self.set_residual(scalars.residual());
        }
        self.stop = scalars.stop();
    }

    /// Ends the solve, or returns the scalars for a restart. If `reason` is set, an unconverged right-hand side ends
    /// with it and does not restart.
    pub(super) fn judge<T: Value>(
        &mut self,
        Residual { whole, judged: residual, free }: Residual,
        reason: Option<Outcome>,
        system: &Loaded<T>,
    ) -> Option<Scalars<T::Real>> {
        self.whole_residual = whole;
        self.set_residual(residual);
        let least = self.least_true_residual;
        self.fruitless_restarts =
            if least.is_none_or(|least| residual < 0.9 * least) { 0 } else { self.fruitless_restarts + 1 };
        self.least_true_residual = Some(least.map_or(residual, |least| least.min(residual)));

        let scale = free.map(|free| free.coupling.max(self.free_b_norm));
        self.free_scale = scale.filter(|scale| 2.0 * scale < self.reference);
        let tolerance = self.tolerance(self.free_scale.unwrap_or(self.reference));
        let allowed = MOST_ROUNDING.min(ROUNDING_OVER_RTOL * self.rtol) * scale.unwrap_or(0.0);
        let ratio = system.kinds.constraint_ratio;
        // About the residual that rounding leaves in the constraints' rows.
        let rounding = free.map_or(0.0, |free| epsilon::<T::Real>() * ratio * free.coupling);
        let only_constraints_miss =
            ratio >= LARGE_CONSTRAINT && residual <= allowed && free.is_some_and(|free| free.residual <= tolerance);
        // These looser tests suffice once rounding has stopped the progress.
        let is_close =
            only_constraints_miss || residual <= self.tolerance(self.condensed_norm().unwrap_or(self.b_norm));
        // Restarts cannot help if the constraints' rounding is far above anything that would be accepted.
        let is_too_stiff = least.is_some() && rounding > 1e3 * tolerance.max(allowed);
        self.outcome = match self.stop.take() {
            _ if ![residual, self.b_norm, self.condensed_b_norm.unwrap_or(0.0)].iter().all(|norm| norm.is_finite()) => {
                Some(NOT_FINITE)
            }
            _ if residual <= tolerance => Some(CONVERGED),
            _ if only_constraints_miss && residual <= 4.0 * rounding => Some(CONVERGED),
            _ if self.fruitless_restarts > 0 && is_close => Some(CONVERGED),
            Some(Stop::IndefiniteMatrix) => Some(INDEFINITE_MATRIX),
            Some(Stop::IndefinitePreconditioner) => Some(INDEFINITE_PRECONDITIONER),
            Some(Stop::NotFinite) => Some(NOT_FINITE),
            _ if reason.is_some() => reason,
            _ if self.iterations_left() == 0 => Some(LIMIT_REACHED),
            _ => (self.fruitless_restarts >= FRUITLESS_RESTARTS || is_too_stiff).then_some(STAGNATION),
        };
        if self.outcome.is_some() {
            return None;
        }

        let largest_exponent = if T::Real::BITS == 64 { 1000.0 } else { 120.0 };
        let exponent =
            (system.diagonal.residual_norm.log2() - residual.log2()).round().clamp(-largest_exponent, largest_exponent);
        // Below epsilon times its start, the iteration's residual is meaningless. After a failed check the attainable
        // accuracy is near, so aim below the tolerance, and check again soon.
        let target = match least {
            None => tolerance.max(epsilon::<T::Real>() * residual),
            // With coupled penalties a check also fails when it tightens the tolerance, and most of the work remains.
            Some(_) if free.is_some() => (tolerance / 2.0).max(epsilon::<T::Real>() * residual),
            Some(_) => (tolerance / 2.0).max(1e-3 * residual),
        };
        self.earlier_iterations = self.iterations;
        Some(Scalars::restart(exponent.exp2(), target, self.iterations_left(), system.signs()))
    }
}

fn ratio(residual: f64, norm: f64) -> f64 {
    if norm == 0.0 { 0.0 } else { residual / norm }
}
