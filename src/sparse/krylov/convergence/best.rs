//! Which iterate of a solve is its best, and whether a solve that fails must go back to it.

use super::{Convergence, Residual};
use crate::error::{Method, Status};
use crate::sparse::krylov::loaded::Loaded;
use crate::sparse::matrix::algebra::epsilon;
use crate::sparse::product::scalars::{Scalars, Stop};
use crate::{Real, Value};

/// Conjugate gradient's last iterate has the least error, whatever its residual. So it is kept at the limit, unless
/// that is this many times an earlier one and the iteration is heading for a null vector.
const BLOWN_UP: f64 = 1e3;

/// The rounding of A x is at most this many times that of one of its terms.
const ROUNDING: f64 = 16.0;

/// The residual that rounding can leave or remove, where the terms of A x have this size.
pub(in crate::sparse::krylov) fn rounding_of<R: Real>(size: f64) -> f64 {
    ROUNDING * epsilon::<R>() * size
}

/// What is to be done with x after a check.
pub(in crate::sparse::krylov) enum Iterate {
    Leave,
    /// It is the best so far.
    Keep,
    /// The solve has failed, and an earlier one was better.
    Restore,
}

impl Convergence {
    /// If the kernels have passed a better iterate than the present one, whose true residual is given, and are not to
    /// go on: the scalars with which they get there again from the best iterate that was checked.
    pub(in crate::sparse::krylov) fn replay<T: Value>(
        &self,
        residual: f64,
        method: Method,
        system: &Loaded<T>,
    ) -> Option<Scalars<T::Real>> {
        let ((iterations, estimate), best) = (self.low, self.best?.judged);
        let is_due = match self.stop? {
            Stop::NeedsCheck if self.iterations_left() > 0 => false,
            Stop::NeedsCheck if method == Method::Cg => self.has_blown_up(residual, estimate) && residual >= best,
            Stop::NeedsCheck => iterations > 0 && residual > 1.1 * estimate,
            _ => true,
        };
        let is_earlier = iterations < self.iterations - self.earlier_iterations;
        (is_due && is_earlier && self.began_at_best && !(0.0..=self.tolerance(self.reference)).contains(&residual))
            .then(|| {
                Scalars::restart(self.scale, 0.0, iterations, system.signs())
                    .giving_up(usize::MAX, self.condition_limit)
            })
    }

    fn has_blown_up(&self, residual: f64, earlier: f64) -> bool {
        self.nears_null_vector && residual > BLOWN_UP * earlier
    }

    /// Whether an unconverged residual is below the best one by so little that rounding may be the cause.
    pub(in crate::sparse::krylov) fn gains_little(&self, residual: f64) -> bool {
        let is_open = self.outcome.is_none() && residual > self.tolerance(self.reference);
        is_open && self.best.is_some_and(|best| (best.judged / 2.0..=best.judged).contains(&residual))
    }

    /// After [`judge`](Self::judge), compares the iterate with the best one. It must gain the `rounding` of its step.
    pub(in crate::sparse::krylov) fn compare(&mut self, checked: Residual, rounding: f64, method: Method) -> Iterate {
        let is_best =
            checked.judged.is_finite() && self.best.is_none_or(|best| checked.judged + rounding <= best.judged);
        self.began_at_best = is_best;
        match (self.outcome.map(|outcome| outcome.0), self.best) {
            (Some(Status::Converged | Status::Stopped), _) => Iterate::Leave,
            _ if is_best => {
                self.best = Some(checked);
                Iterate::Keep
            }
            (Some(Status::LimitReached), Some(best))
                if method == Method::Cg && !self.has_blown_up(checked.judged, best.judged) =>
            {
                Iterate::Leave
            }
            (Some(_), Some(best)) => {
                self.measure(best);
                Iterate::Restore
            }
            _ => Iterate::Leave,
        }
    }
}
