//! The null space of a matrix on which a solve has failed. Solving A x = 0 shrinks x, except for its part in that
//! space.

use super::convergence::best::rounding_of;
use super::dirichlet::Subset;
use super::steps::Steps;
use crate::error::Status;
use crate::sparse::matrix::algebra::epsilon;
use crate::{Real, Result, Value};

/// The most solves in the search for a null vector.
const SEARCHES: usize = 5;
/// An x whose terms in A x are this many times b may have drifted along a null vector.
const DRIFT: f64 = 1e3;

impl<T: Value> Steps<'_, '_, T> {
    /// Collective. Whether a null vector can be found.
    pub(super) fn is_singular(&mut self) -> Result<bool> {
        // Beside the terms of a stiff constraint, any smooth vector would pass for one.
        if self.run.diagnosis.is_singular.is_none() && self.system.kinds.constraint_ratio == 0.0 {
            self.run.diagnosis.is_singular = self.borrow_vectors(|steps, _| steps.find_null_vector())?;
            self.run.diagnosis.search_iterations = self.run.diagnosis.iterations;
        }
        Ok(self.run.diagnosis.is_singular == Some(true))
    }

    /// Collective. Takes the part in the null space out of those of these right-hand sides' x that have drifted.
    pub(super) fn remove_null_parts(&mut self, mut vectors: Vec<usize>) -> Result<()> {
        let sizes = self.workspace.term_sizes(self.system)?;
        vectors.retain(|&vector| sizes[vector] > DRIFT * self.states[vector].reference());
        if vectors.is_empty() {
            return Ok(());
        }
        let tolerance =
            |vector: usize| (1e-4 * self.states[vector].residual()).max(rounding_of::<T::Real>(sizes[vector]));
        let tolerances = Vec::from_iter(vectors.iter().map(|&vector| (vector, tolerance(vector))));
        let removed = self.borrow_vectors(|steps, x| {
            steps.workspace.b.memory_mut().clear()?;
            steps.workspace.operator.dirichlet.clear(steps.system, Subset::Dirichlet, &mut steps.workspace.x)?;
            steps.solve_auxiliary(&tolerances, usize::MAX)?;
            steps.workspace.q.assign(&steps.workspace.x)?;
            steps.workspace.operator.subtract_from(&mut steps.workspace.q, x)
        })?;
        if removed.is_none() {
            return Ok(());
        }
        self.workspace.x.assign(&self.workspace.q)?;
        for (vector, residual) in self.workspace.check(self.system)?.into_iter().enumerate() {
            let (state, own) = (&self.states[vector], tolerances.iter().find(|own| own.0 == vector));
            if own.is_some_and(|own| residual.judged <= state.reference().min(state.residual() + 2.0 * own.1)) {
                self.states[vector].measure(residual);
            } else {
                self.workspace.restore(vector)?;
            }
        }
        self.workspace.unpermute(self.system)
    }

    /// Solves from a random x, again and again, each time until A x is hardly more than the rounding of its terms.
    fn find_null_vector(&mut self) -> Result<bool> {
        let (system, rtol) = (self.system, if T::Real::BITS == 64 { 1e-14 } else { 8.0 * epsilon::<f32>() });
        self.workspace.b.memory_mut().clear()?;
        self.fill_x_at_random()?;
        let first = self.workspace.inner_product.norms(&self.workspace.x)?[0];
        let (first_size, mut before) = (self.workspace.term_sizes(system)?[0], first);
        for search in 0..SEARCHES {
            let size = self.workspace.term_sizes(system)?[0];
            let report = self.solve_auxiliary(&[(0, rtol * size)], usize::MAX)?.swap_remove(0);
            let after = self.workspace.inner_product.norms(&self.workspace.x)?[0];
            // A random vector has more than this in any direction.
            if after < 1e-7 * first {
                return Ok(false);
            }
            // The terms of a null vector with few entries can vanish, and the tolerance with them.
            if report.status != Status::Converged {
                return Ok(report.residual / first_size <= rtol * (after / first));
            }
            if search > 0 && after > 0.99 * before {
                return Ok(true);
            }
            before = after;
        }
        Ok(false)
    }
}
