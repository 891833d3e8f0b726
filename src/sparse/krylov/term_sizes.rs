//! The size of the terms in A x, which decides how much of a residual is rounding.

use super::dirichlet::Subset;
use super::loaded::Loaded;
use super::workspace::Workspace;
use crate::{Result, Value};

impl<T: Value> Workspace<T> {
    /// Collective. Allocates what the other functions here need, and returns whether all ranks had room for it.
    pub(super) fn prepare_term_sizes(&mut self) -> Result<bool> {
        let prepared = self.operator.prepare_plain_vectors();
        Ok(self.if_all_have_memory(prepared, "estimate its rounding")?.is_some())
    }

    /// The norms that A x would have if its terms did not cancel, without the prescribed unknowns. It overwrites r and
    /// q.
    pub(super) fn term_sizes(&mut self, system: &Loaded<T>) -> Result<Vec<f64>> {
        self.q.assign(&self.x)?;
        self.term_sizes_of_q(system)
    }

    /// The same for the step from the best iterate to x.
    pub(super) fn step_sizes(&mut self, system: &Loaded<T>) -> Result<Vec<f64>> {
        self.q.assign(&self.best)?;
        self.operator.subtract_from(&mut self.q, &self.x)?;
        self.term_sizes_of_q(system)
    }

    fn term_sizes_of_q(&mut self, system: &Loaded<T>) -> Result<Vec<f64>> {
        self.randomiser.flip_signs(system, &mut self.r, &self.q)?;
        self.operator.dirichlet.clear(system, Subset::Prescribed, &mut self.r)?;
        self.operator.prepare_plain_vectors()?;
        self.operator.multiply(system, &mut self.q, &self.r, None, None)?;
        self.inner_product.norms(&self.q)
    }
}
