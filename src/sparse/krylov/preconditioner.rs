//! The preconditioner of a Krylov method, z = M r.
//!
//! Jacobi needs nothing here: a method's own kernels apply the diagonal, and its r holds z.

use super::dirichlet::{DirichletKernels, Subset};
use super::inner_product::InnerProduct;
use super::layout::Layout;
use super::loaded::Loaded;
use crate::sparse::preconditioner::choice::Preconditioner;
use crate::sparse::preconditioner::multigrid::cycle::Cycle;
use crate::sparse::preconditioner::operator::Splitter;
use crate::sparse::product::scalars::Scalars;
use crate::{DeviceArray, Result, Value};

/// Its methods take the `system` that it was made for.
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

    /// The array that receives z, unless the method's kernels write it.
    pub(super) fn output(&self) -> Option<&DeviceArray<T>> {
        if let Self::Cycle { z, .. } | Self::Custom { z, .. } = self { Some(z) } else { None }
    }

    /// The array that holds z.
    pub(super) fn z<'a>(&'a self, r: &'a DeviceArray<T>) -> &'a DeviceArray<T> {
        self.output().unwrap_or(r)
    }

    /// Queues z = M r, unless the method's kernels have made it. A cycle skips the right-hand sides whose `scalars`
    /// have stopped.
    pub(super) fn apply(
        &mut self,
        system: &Loaded<T>,
        r: &DeviceArray<T>,
        scalars: &DeviceArray<Scalars<T::Real>>,
    ) -> Result<()> {
        match (&mut *self, &system.hierarchy) {
            (Self::Cycle { z, cycle }, Some(hierarchy)) => {
                cycle.apply(hierarchy, system.diagonal.residual_norm, scalars, r, z)
            }
            _ => self.apply_custom(system, r),
        }
    }

    /// Queues z = M r if the preconditioner is the caller's.
    pub(super) fn apply_custom(&mut self, system: &Loaded<T>, r: &DeviceArray<T>) -> Result<()> {
        let (Self::Custom { z, splitter, dirichlet }, Some(operator)) = (self, system.custom_preconditioner()) else {
            return Ok(());
        };
        splitter.apply(operator, r, z)?;
        dirichlet.clear(system, Subset::Fixed, z)
    }

    /// [`apply`](Self::apply), and with it this rank's partial sums of (r . z, r . r).
    pub(super) fn apply_with_sums(
        &mut self,
        system: &Loaded<T>,
        inner_product: &mut InnerProduct<T>,
        sums: &mut DeviceArray<T::Real>,
        r: &DeviceArray<T>,
        scalars: &DeviceArray<Scalars<T::Real>>,
    ) -> Result<()> {
        self.apply(system, r, scalars)?;
        self.output().map_or(Ok(()), |z| inner_product.dot(sums, r, z))
    }
}

/// How the methods that square A M r keep it in range. Without a preconditioner, M is a number near the diagonal's
/// reciprocal.
pub(super) struct Scaling {
    /// The norm that residuals are scaled to.
    pub(super) norm: f64,
    /// What the kernels multiply by in place of Jacobi's weights.
    pub(super) factor: f64,
}

impl Scaling {
    pub(super) fn of<T: Value>(system: &Loaded<T>) -> Self {
        // A power of two rounds nothing.
        let norm = system.diagonal.residual_norm.log2().round().exp2();
        match system.preconditioner {
            Preconditioner::None => Self { norm: norm.recip(), factor: norm.powi(4) },
            _ => Self { norm, factor: 1.0 },
        }
    }
}
