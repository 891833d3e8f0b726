//! The test of whether the caller's operators are Hermitian, which their entries cannot show.

use super::dirichlet::Subset;
use super::loaded::Loaded;
use super::workspace::Workspace;
use crate::sparse::matrix::checks::MOST_ASYMMETRY;
use crate::{Result, Value};

impl<T: Value> Workspace<T> {
    /// Compares u . A v with v . A u for two random vectors, relative to their usual size. It overwrites r and q.
    pub(super) fn operators_are_hermitian(&mut self, system: &Loaded<T>) -> Result<bool> {
        let is_hermitian = |work: &mut Self, is_preconditioner: bool| -> Result<bool> {
            let (mut products, mut size) = ([0.0; 2], 0.0);
            for seed in [0, 1] {
                work.randomiser.fill(system, &mut work.r, seed)?;
                work.operator.dirichlet.clear(system, Subset::Fixed, &mut work.r)?;
                let result = if is_preconditioner {
                    work.preconditioner.apply_custom(system, &work.r)?;
                    work.preconditioner.z(&work.q)
                } else {
                    work.operator.multiply(system, &mut work.q, &work.r, None, None)?;
                    &work.q
                };
                work.randomiser.fill(system, &mut work.r, 1 - seed)?;
                products[usize::from(seed)] = work.inner_product.first_dot(&work.r, result)?;
                size += work.inner_product.norms(result)?[0] / 2.0;
            }
            Ok((products[0] - products[1]).abs() <= MOST_ASYMMETRY * size)
        };
        Ok(self.layout.vectors == 0
            || (system.matrix().is_some() || is_hermitian(self, false)?)
                && (system.custom_preconditioner().is_none() || is_hermitian(self, true)?))
    }
}
