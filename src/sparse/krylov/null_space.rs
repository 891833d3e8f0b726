//! The null space of a matrix on which a solve has failed. Solving A x = 0 shrinks x, except for its part in that
//! space.

use super::convergence::Convergence;
use super::convergence::best::rounding_of;
use super::dirichlet::Subset;
use super::methods::crossing;
use super::options::Options;
use super::steps::{Run, Steps};
use crate::error::{Report, Status};
use crate::sparse::matrix::algebra::epsilon;
use crate::{DeviceArray, Real, Result, Value};

/// The most solves in the search for a null vector.
const SEARCHES: usize = 5;
/// An x whose terms in A x are this many times b may have drifted along a null vector.
const DRIFT: f64 = 1e3;

impl<T: Value> Steps<'_, '_, T> {
    /// Collective. Whether a null vector can be found.
    pub(super) fn is_singular(&mut self) -> Result<bool> {
        // Beside the terms of a stiff constraint, any smooth vector would pass for one.
        if self.run.is_singular.is_none() && self.system.kinds.constraint_ratio == 0.0 {
            self.run.is_singular = Some(self.without_b(|steps, _| steps.find_null_vector())?);
        }
        Ok(self.run.is_singular == Some(true))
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
        let rest = self.without_b(|steps, x| {
            steps.workspace.operator.dirichlet.clear(steps.system, Subset::Dirichlet, &mut steps.workspace.x)?;
            steps.solve_homogeneous(&tolerances)?;
            steps.workspace.subtract_x_from(x)?;
            steps.workspace.x.try_clone()
        })?;
        self.workspace.x.assign(&rest)?;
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

    /// Sets b to 0 for a task, which gets a copy of x. Then it puts b and x back, and keeps x as the best iterate.
    fn without_b<R>(&mut self, task: impl FnOnce(&mut Self, &DeviceArray<T>) -> Result<R>) -> Result<R> {
        let (x, b, method) = (self.workspace.x.try_clone()?, self.workspace.b.try_clone()?, self.methods.method());
        self.workspace.b.memory_mut().clear()?;
        let result = task(self, &x);
        self.workspace.x.assign(&x)?;
        self.workspace.b.assign(&b)?;
        (0..self.states.len()).try_for_each(|vector| self.workspace.keep(vector))?;
        self.workspace.unpermute(self.system)?;
        self.methods.select(method, self.workspace, self.system)?;
        result
    }

    /// Solves from a random x, again and again, each time until A x is hardly more than the rounding of its terms.
    fn find_null_vector(&mut self) -> Result<bool> {
        let (system, rtol) = (self.system, if T::Real::BITS == 64 { 1e-14 } else { 8.0 * epsilon::<f32>() });
        self.workspace.randomiser.fill(system, &mut self.workspace.x, 0)?;
        self.workspace.operator.dirichlet.clear(system, Subset::Dirichlet, &mut self.workspace.x)?;
        let first = self.workspace.inner_product.norms(&self.workspace.x)?[0];
        let (first_size, mut before) = (self.workspace.term_sizes(system)?[0], first);
        for search in 0..SEARCHES {
            let size = self.workspace.term_sizes(system)?[0];
            let report = self.solve_homogeneous(&[(0, rtol * size)])?.swap_remove(0);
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

    /// Iterates on some right-hand sides, each to its absolute tolerance. b is 0.
    fn solve_homogeneous(&mut self, tolerances: &[(usize, f64)]) -> Result<Vec<Report>> {
        let Self { system, workspace, methods, .. } = self;
        let limit = self.rounds.saturating_mul(4).max(20 * crossing(system));
        let mut states = Vec::from_iter(self.states.iter().map(|_| Convergence::ended()));
        for &(vector, atol) in tolerances {
            states[vector] = Convergence::new::<T>([0.0; 2], None, limit, &Options::new().atol(atol));
        }
        let mut run = Run::new::<T::Real>(methods.select_first(workspace, system)?);
        (run.guard, run.is_singular) = (f64::INFINITY, Some(false));
        let options = Options::new().max_iterations(limit);
        let mut steps = Steps { system, workspace, methods, options, states, run, rounds: 0 };
        steps.begin(None)?;
        steps.finish_all().or_else(|error| error.failure().map(|failure| failure.reports().to_vec()).ok_or(error))
    }
}
