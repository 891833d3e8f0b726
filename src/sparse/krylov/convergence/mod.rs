//! The state of one right-hand side on the host, and the decision to end or restart its solve.
//!
//! The kernels stop on their own residual, which rounding carries away from b - Ax. So every stop is checked against
//! the true residual, and if that is still too large, the iteration restarts from it. A solve that fails ends at its
//! best iterate.

pub(super) mod best;

use super::loaded::Loaded;
use super::options::{Options, Progress};
use super::outcome::{
    BREAKDOWN, CONVERGED, INDEFINITE_MATRIX, INDEFINITE_PRECONDITIONER, LIMIT_REACHED, NOT_FINITE, Outcome, STAGNATION,
};
use super::preconditioner::Scaling;
use crate::error::{Method, Report, Status};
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

/// The method in use, and when its kernels give up.
#[derive(Clone, Copy)]
pub(super) struct Policy {
    pub(super) method: Method,
    pub(super) patience: usize,
    pub(super) condition_limit: f64,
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
    /// Why they had at the last check.
    pub(super) last_stop: Option<Stop>,
    /// The best iterate that was checked, and whether the kernels last started from it.
    best: Option<Residual>,
    began_at_best: bool,
    /// The iterations from the last restart to the least estimate since, and that estimate.
    low: (usize, f64),
    /// Whether conjugate gradient's direction shows a condition number that takes half of the precision.
    nears_null_vector: bool,
    /// The scale and the condition limit of the last restart.
    scale: f64,
    condition_limit: f64,
    /// Whether the rounding of a constraint is far above anything that would be accepted, so that nothing can help.
    pub(super) is_too_stiff: bool,
    /// Whether b has been found to lie outside the matrix's range.
    pub(super) is_inconsistent: bool,
    /// The methods that have had their turn.
    methods: Vec<Method>,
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

    /// For a right-hand side that takes no part.
    pub(super) fn ended() -> Self {
        Self { outcome: Some(CONVERGED), methods: vec![Method::Auto], ..Self::default() }
    }

    /// Gives a failed solve another start from the present x, which becomes its best iterate.
    pub(super) fn resume(&mut self) {
        (self.outcome, self.least_true_residual, self.best) = (None, None, None);
    }

    /// Sets the limit to this many iterations from now.
    pub(super) fn allow(&mut self, iterations: usize) {
        self.limit = self.iterations.saturating_add(iterations);
    }

    pub(super) fn has_status(&self, status: Status) -> bool {
        self.outcome.is_some_and(|outcome| outcome.0 == status)
    }

    pub(super) fn has_finite_iterate(&self) -> bool {
        self.best.is_some()
    }

    /// Whether a singular matrix would explain the failure.
    pub(super) fn could_be_singular(&self) -> bool {
        !self.has_status(Status::NotFinite) && self.last_stop != Some(Stop::IndefinitePreconditioner)
    }

    pub(super) fn reference(&self) -> f64 {
        self.reference
    }

    /// The residual that would end the solve with success.
    pub(super) fn target(&self) -> f64 {
        self.tolerance(self.free_scale.unwrap_or(self.reference))
    }

    pub(super) fn residual(&self) -> f64 {
        self.residual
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
        let (&method, earlier) = self.methods.split_last()?;
        Some(Report {
            status: self.outcome?.0,
            method,
            earlier_methods: earlier.to_vec(),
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
        (self.stop, self.low) = (scalars.stop(), scalars.low());
        self.nears_null_vector = scalars.condition() * epsilon::<R>().sqrt() > 1.0;
    }

    /// Records a true residual, and returns the free rows' scale if the matrix has coupled penalties.
    pub(super) fn measure(&mut self, Residual { whole, judged, free }: Residual) -> Option<f64> {
        self.whole_residual = whole;
        self.set_residual(judged);
        let scale = free.map(|free| free.coupling.max(self.free_b_norm));
        self.free_scale = scale.filter(|scale| 2.0 * scale < self.reference);
        scale
    }

    /// Ends the solve, or returns the scalars for a restart. If `reason` is set, an unconverged right-hand side ends
    /// with it and does not restart.
    pub(super) fn judge<T: Value>(
        &mut self,
        checked: Residual,
        reason: Option<Outcome>,
        Policy { method, patience, condition_limit }: Policy,
        system: &Loaded<T>,
    ) -> Option<Scalars<T::Real>> {
        if self.methods.last() != Some(&method) {
            self.methods.push(method);
        }
        let (Residual { judged: residual, free, .. }, scale) = (checked, self.measure(checked));
        let least = self.least_true_residual;
        self.fruitless_restarts =
            if least.is_none_or(|least| residual < 0.9 * least) { 0 } else { self.fruitless_restarts + 1 };
        self.least_true_residual = Some(least.map_or(residual, |least| least.min(residual)));

        let tolerance = self.target();
        let allowed = MOST_ROUNDING.min(ROUNDING_OVER_RTOL * self.rtol) * scale.unwrap_or(0.0);
        let ratio = system.kinds.constraint_ratio;
        // About the residual that rounding leaves in the constraints' rows.
        let rounding = free.map_or(0.0, |free| epsilon::<T::Real>() * ratio * free.coupling);
        let only_constraints_miss =
            ratio >= LARGE_CONSTRAINT && residual <= allowed && free.is_some_and(|free| free.residual <= tolerance);
        // These looser tests suffice once rounding has stopped the progress.
        let is_close =
            only_constraints_miss || residual <= self.tolerance(self.condensed_norm().unwrap_or(self.b_norm));
        self.is_too_stiff = least.is_some() && rounding > 1e3 * tolerance.max(allowed);
        self.last_stop = self.stop.take();
        let has_stalled = self.last_stop == Some(Stop::Stalled);
        self.outcome = match self.last_stop {
            _ if ![residual, self.b_norm, self.condensed_b_norm.unwrap_or(0.0)].iter().all(|norm| norm.is_finite()) => {
                Some(NOT_FINITE)
            }
            _ if residual <= tolerance => Some(CONVERGED),
            _ if only_constraints_miss && residual <= 4.0 * rounding => Some(CONVERGED),
            _ if (self.fruitless_restarts > 0 || has_stalled) && is_close => Some(CONVERGED),
            Some(Stop::IndefiniteMatrix) => Some(INDEFINITE_MATRIX),
            Some(Stop::IndefinitePreconditioner) => Some(INDEFINITE_PRECONDITIONER),
            Some(Stop::NotFinite) => Some(NOT_FINITE),
            _ if reason.is_some() => reason,
            _ if self.iterations_left() == 0 => Some(LIMIT_REACHED),
            _ if has_stalled || self.is_too_stiff => Some(STAGNATION),
            Some(Stop::NullDirection) => Some(BREAKDOWN),
            // From another residual, the recurrence takes another course.
            Some(Stop::Breakdown) if self.fruitless_restarts > 0 => Some(BREAKDOWN),
            _ => (self.fruitless_restarts >= FRUITLESS_RESTARTS).then_some(STAGNATION),
        };
        if self.outcome.is_some() {
            return None;
        }

        let largest_exponent = if T::Real::BITS == 64 { 1000.0 } else { 120.0 };
        let norm = if method == Method::Cg { system.diagonal.residual_norm } else { Scaling::of(system).norm };
        self.scale = (norm.log2() - residual.log2()).round().clamp(-largest_exponent, largest_exponent).exp2();
        // Below epsilon times its start, the iteration's residual is meaningless. After a failed check the attainable
        // accuracy is near, so aim below the tolerance, and check again soon.
        let target = match least {
            None => tolerance.max(epsilon::<T::Real>() * residual),
            // With coupled penalties a check also fails when it tightens the tolerance, and most of the work remains.
            Some(_) if free.is_some() => (tolerance / 2.0).max(epsilon::<T::Real>() * residual),
            Some(_) => (tolerance / 2.0).max(1e-3 * residual),
        };
        (self.earlier_iterations, self.condition_limit) = (self.iterations, condition_limit);
        Some(
            Scalars::restart(self.scale, target, self.iterations_left(), system.signs())
                .giving_up(patience, condition_limit),
        )
    }
}

fn ratio(residual: f64, norm: f64) -> f64 {
    if norm == 0.0 { 0.0 } else { residual / norm }
}
