//! The preconditioner of a Krylov method, z = M r.
//!
//! Jacobi needs nothing here: a method's own kernels divide by [`Loaded::jacobi`], and its r holds z.

use super::dirichlet::{DirichletKernels, Subset};
use super::inner_product::InnerProduct;
use super::layout::Layout;
use super::loaded::Loaded;
use crate::sparse::preconditioner::multigrid::cycle::Cycle;
use crate::sparse::preconditioner::operator::Splitter;
use crate::sparse::product::scalars::Scalars;
use crate::{DeviceArray, Result, Value};

/// Its methods take the `system` that it was made for.
#[expect(clippy::large_enum_variant, reason = "a solver has one")]
pub(super) enum Preconditioning<T: Value> {
    /// Jacobi, or none.
    Fused,
    /// Block Jacobi, Chebyshev or multigrid.
    Cycle {
        z: DeviceArray<T>,
        cycle: Cycle<T>,
    },
    Custom {
        z: DeviceArray<T>,
        splitter: Splitter<T>,
        dirichlet: DirichletKernels,
    },
}

impl<T: Value> Preconditioning<T> {
    pub(super) fn new(layout: &Layout, system: &Loaded<T>) -> Result<Self> {
        Ok(if let Some(hierarchy) = &system.hierarchy {
            Self::Cycle { z: layout.vector()?, cycle: Cycle::new(&layout.device, hierarchy, &layout.plan)? }
        } else if system.custom_preconditioner().is_some() {
            let splitter = Splitter::new(&layout.device, layout.rows, layout.vectors)?;
            Self::Custom { z: layout.vector()?, splitter, dirichlet: DirichletKernels::new(layout, system)? }
        } else {
            Self::Fused
        })
    }

    /// Takes over the system's values after an update.
    pub(super) fn refresh(&mut self, layout: &Layout, system: &Loaded<T>) -> Result<()> {
        match (self, &system.hierarchy) {
            (Self::Cycle { cycle, .. }, Some(hierarchy)) => cycle.refresh(hierarchy, &layout.plan),
            (Self::Custom { dirichlet, .. }, _) => dirichlet.refresh(system),
            _ => Ok(()),
        }
    }

    /// The array that holds z.
    pub(super) fn z<'a>(&'a self, r: &'a DeviceArray<T>) -> &'a DeviceArray<T> {
        if let Self::Cycle { z, .. } | Self::Custom { z, .. } = self { z } else { r }
    }

    /// Queues z = M r and this rank's partial sums of (r . z, r . r), unless the method's kernels have made them. A
    /// cycle skips the right-hand sides whose `scalars` have stopped.
    pub(super) fn apply(
        &mut self,
        system: &Loaded<T>,
        inner_product: &mut InnerProduct<T>,
        sums: &mut DeviceArray<T::Real>,
        r: &DeviceArray<T>,
        scalars: &DeviceArray<Scalars<T::Real>>,
    ) -> Result<()> {
        match (&mut *self, &system.hierarchy, system.custom_preconditioner()) {
            (Self::Cycle { z, cycle }, Some(hierarchy), _) => {
                cycle.apply(hierarchy, system.diagonal.residual_norm, scalars, r, z)?;
            }
            (Self::Custom { z, splitter, dirichlet }, _, Some(operator)) => {
                splitter.apply(operator, r, z)?;
                dirichlet.clear(system, Subset::Fixed, z)?;
            }
            _ => return Ok(()),
        }
        inner_product.dot(sums, r, self.z(r))
    }
}
