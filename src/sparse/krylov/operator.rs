//! The operator A of a Krylov method: a matrix in the plan's storage, with its halo exchange, or the caller's closure.

use super::dirichlet::{DirichletKernels, Subset};
use super::inner_product::InnerProduct;
use super::layout::Layout;
use super::loaded::Loaded;
use super::system::Map;
use crate::driver::{Argument, Kernel};
use crate::sparse::preconditioner::operator::Splitter;
use crate::sparse::product::halo::Halo;
use crate::sparse::product::multiplier::{Fusion, Multiplier};
use crate::sparse::product::plan::Storage;
use crate::sparse::product::scalars::Scalars;
use crate::sparse::product::true_residual::TrueResidual;
use crate::{DeviceArray, Error, Result, Value};

/// Its methods take the `system` that it was made for.
pub(super) struct LinearOperator<T: Value> {
    layout: Layout,
    kernels: Kernels<T>,
    pub(super) dirichlet: DirichletKernels,
}

#[expect(clippy::large_enum_variant, reason = "a solver has one")]
enum Kernels<T: Value> {
    Matrix { multiplier: Multiplier<T>, residual: TrueResidual, halo: Option<Halo<T>> },
    MatrixFree { splitter: Splitter<T>, subtract_from: Kernel },
}

fn mismatch() -> Error {
    invalid!("the solver was pinned to another system")
}

impl<T: Value> LinearOperator<T> {
    pub(super) fn new(layout: &Layout, system: &Loaded<T>) -> Result<Self> {
        let Layout { device, plan, rows, vectors, .. } = layout;
        let kernels = if let Map::Matrix(matrix) = &system.map {
            ensure_supported!(matrix.border().is_none() || !plan.fused, "plan `{plan}` needs a whole matrix");
            let fusions = &[Fusion::Plain, Fusion::Direction][..1 + usize::from(plan.fused)];
            Kernels::Matrix {
                multiplier: Multiplier::new(device, matrix, plan, fusions, *vectors)?,
                residual: TrueResidual::new(device, matrix, plan)?,
                halo: Halo::new(device, matrix, plan, *vectors)?,
            }
        } else {
            let suits = plan.storage == Storage::MatrixFree && !plan.fused && !plan.interleaved;
            ensure_supported!(suits, "plan `{plan}` needs a matrix");
            let splitter = Splitter::new(device, *rows, *vectors)?;
            Kernels::MatrixFree { splitter, subtract_from: layout.kernel("subtract_from")? }
        };
        Ok(Self { layout: layout.clone(), kernels, dirichlet: DirichletKernels::new(layout, system)? })
    }

    /// Takes over the system's values after an update.
    pub(super) fn refresh(&mut self, system: &Loaded<T>) -> Result<()> {
        if let (Kernels::Matrix { multiplier, halo, .. }, Map::Matrix(matrix)) = (&mut self.kernels, &system.map) {
            halo.iter_mut().try_for_each(|halo| halo.refresh(matrix))?;
            multiplier.refresh(matrix)?;
        }
        self.dirichlet.refresh(system)
    }

    /// Room for the partial sums that [`apply`](Self::apply) writes.
    pub(super) fn partial_sums(&self) -> Result<DeviceArray<T::Real>> {
        let is_matrix = matches!(self.kernels, Kernels::Matrix { .. });
        self.layout.partial_sums::<T>(if is_matrix { self.layout.plan.groups } else { self.layout.groups })
    }

    /// Queues q = A p and this rank's partial sums of p . q. p is interleaved if the plan is. A matrix skips the
    /// right-hand sides whose `scalars` have stopped.
    pub(super) fn apply(
        &mut self,
        system: &Loaded<T>,
        inner_product: &mut InnerProduct<T>,
        (q, sums): (&mut DeviceArray<T>, &mut DeviceArray<T::Real>),
        p: &DeviceArray<T>,
        scalars: &DeviceArray<Scalars<T::Real>>,
    ) -> Result<()> {
        match (&mut self.kernels, &system.map) {
            (Kernels::Matrix { multiplier, halo, .. }, Map::Matrix(matrix)) => {
                let set_size = self.layout.plan.interleaved_vectors();
                halo.iter_mut().try_for_each(|halo| halo.send(matrix, p, set_size))?;
                let fused = args![&mut *sums, scalars];
                // SAFETY: see `Layout`.
                unsafe { multiplier.launch(Fusion::Plain, matrix, p.memory(), q.memory_mut(), fused) }?;
                halo.as_mut().map_or(Ok(()), |halo| halo.add(matrix, (p, set_size), 1.0, q, Some(sums)))?;
                self.dirichlet.clear(system, Subset::FixedPenalties, q)
            }
            (Kernels::MatrixFree { splitter, .. }, Map::Operator(operator)) => {
                splitter.apply(operator, p, q)?;
                inner_product.dot(sums, p, q)
            }
            _ => Err(mismatch()),
        }
    }

    /// Queues q = A p for a fused plan, whose kernel makes p from z.
    ///
    /// # Safety
    /// `fused` are the arguments of [`Fusion::Direction`], with the sizes of the layout.
    pub(super) unsafe fn apply_fused(
        &mut self,
        system: &Loaded<T>,
        q: &mut DeviceArray<T>,
        z: &DeviceArray<T>,
        fused: &[&dyn Argument],
    ) -> Result<()> {
        let Kernels::Matrix { multiplier, .. } = &mut self.kernels else { return Err(mismatch()) };
        // SAFETY: the caller's promise.
        unsafe {
            multiplier.launch(
                Fusion::Direction,
                system.matrix().ok_or_else(mismatch)?,
                z.memory(),
                q.memory_mut(),
                fused,
            )
        }?;
        self.dirichlet.clear(system, Subset::FixedPenalties, q)
    }

    /// Queues r = b - A x.
    pub(super) fn residual(
        &mut self,
        system: &Loaded<T>,
        r: &mut DeviceArray<T>,
        b: &DeviceArray<T>,
        x: &DeviceArray<T>,
    ) -> Result<()> {
        match (&mut self.kernels, &system.map) {
            (Kernels::Matrix { residual, halo, .. }, Map::Matrix(matrix)) => {
                halo.iter_mut().try_for_each(|halo| halo.send(matrix, x, 1))?;
                residual.launch(self.layout.groups, matrix, x, b, r)?;
                halo.iter_mut().try_for_each(|halo| halo.complete_residual(matrix, x, b, r))
            }
            (Kernels::MatrixFree { splitter, subtract_from }, Map::Operator(operator)) => {
                splitter.apply(operator, x, r)?;
                // SAFETY: see `Layout`.
                unsafe { self.layout.launch(subtract_from, args![r, b, self.layout.length]) }
            }
            _ => Err(mismatch()),
        }
    }
}
