//! Whether b lies outside the range of a singular matrix. It does if the residual r does, which a solve of A x = r
//! shows without the conjugate transpose that an operator lacks.

use super::convergence::best::rounding_of;
use super::dirichlet::Subset;
use super::steps::Steps;
use super::workspace::Workspace;
use crate::error::{Report, Status};
use crate::{Result, Value};

/// A residual counts as reducible if it can be brought down to this fraction. Not all methods minimise the residual, so
/// one outside the range can still fall by a smaller factor.
const REDUCTION: f64 = 1e-2;
/// The iterations that the solve gets beyond twice those of the search for a null vector, which may have taken none.
const EXTRA_ITERATIONS: usize = 20;

impl<T: Value> Steps<'_, '_, T> {
    /// Collective. Those of these failed right-hand sides that can be shown to lie outside the range.
    pub(super) fn inconsistent(&mut self, vectors: &[usize]) -> Result<Vec<usize>> {
        let (mut found, untested): (Vec<_>, Vec<_>) =
            vectors.iter().partition(|&&vector| self.states[vector].is_inconsistent);
        // The search has solved a system with a random right-hand side in the range. Fewer iterations show nothing.
        if !untested.is_empty()
            && self.is_singular()?
            && self.auxiliary_limit() > self.run.diagnosis.search_iterations
            && let Some(reports) = self.borrow_vectors(|steps, _| steps.reduce_residuals(&untested))?
        {
            found.extend(untested.into_iter().filter(|&vector| reports[vector].status != Status::Converged));
        }
        Ok(if self.run.diagnosis.is_stopped { Vec::new() } else { found })
    }

    /// Solves A x = r from a random x, so that a method does not break down again on the special form of r.
    fn reduce_residuals(&mut self, vectors: &[usize]) -> Result<Vec<Report>> {
        let system = self.system;
        self.workspace.true_residual(system)?;
        self.workspace.b.assign(&self.workspace.q)?;
        self.fill_x_at_random()?;
        let (sizes, mut tolerances) = (self.workspace.term_sizes(system)?, Vec::new());
        let Workspace { randomiser, operator, x, r, .. } = &mut *self.workspace;
        for &vector in vectors {
            let (state, first) = (&self.states[vector], vector * system.size);
            // A x then has about the size of r.
            randomiser.fill_scaled(
                system,
                r,
                if sizes[vector] > 0.0 { state.residual() / sizes[vector] } else { 0.0 },
            )?;
            x.memory_mut().copy_range(first, r.memory(), first..first + system.size)?;
            let least = state.target().max(rounding_of::<T::Real>(state.reference()));
            tolerances.push((vector, least.max(REDUCTION * state.residual())));
        }
        operator.dirichlet.clear(system, Subset::Dirichlet, x)?;
        self.solve_auxiliary(&tolerances, 2 * self.run.diagnosis.search_iterations + EXTRA_ITERATIONS)
    }
}
