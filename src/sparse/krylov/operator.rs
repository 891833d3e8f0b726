//! The operator A of a Krylov method: a matrix in the plan's storage, with its halo exchange, or the caller's closure.

use super::dirichlet::{DirichletKernels, Subset};
use super::inner_product::InnerProduct;
use super::layout::Layout;
use super::loaded::Loaded;
use super::system::Map;
use crate::driver::{Argument, Kernel};
use crate::sparse::preconditioner::operator::Splitter;
use crate::sparse::product::halo::Halo;
use crate::sparse::product::multiplier::{Fusion, Multiplier, interleaving_kernel};
use crate::sparse::product::plan::Storage;
use crate::sparse::product::scalars::Scalars;
use crate::sparse::product::true_residual::TrueResidual;
use crate::{DeviceArray, Error, Result, Value};

/// Its methods take the `system` that it was made for.
pub(super) struct LinearOperator<T: Value> {
    layout: Layout,
    kernels: Kernels<T>,
    subtract_from: Kernel,
    /// If the plan interleaves and a method does not: the kernel that does, and its output.
    interleaving: Option<(Kernel, DeviceArray<T>)>,
    pub(super) dirichlet: DirichletKernels,
}

/// An array of partial sums, and what fills it if the product does not.
type Sums<'a, T> = (&'a mut InnerProduct<T>, &'a mut DeviceArray<<T as Value>::Real>);

#[expect(clippy::large_enum_variant, reason = "a solver has one")]
enum Kernels<T: Value> {
    Matrix { multiplier: Multiplier<T>, residual: TrueResidual, halo: Option<Halo<T>> },
    MatrixFree { splitter: Splitter<T> },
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
            Kernels::MatrixFree { splitter: Splitter::new(device, *rows, *vectors)? }
        };
        Ok(Self {
            layout: layout.clone(),
            kernels,
            subtract_from: layout.kernel("subtract_from")?,
            interleaving: None,
            dirichlet: DirichletKernels::new(layout, system)?,
        })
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

    /// Makes [`multiply`](Self::multiply) ready.
    pub(super) fn prepare_plain_vectors(&mut self) -> Result<()> {
        let Layout { device, plan, rows, vectors, .. } = &self.layout;
        if plan.interleaved && self.interleaving.is_none() {
            let copy = DeviceArray::zeros(device, plan.padded_vectors(*vectors) * rows)?;
            self.interleaving = Some((interleaving_kernel::<T>(device, plan, "interleave")?, copy));
        }
        Ok(())
    }

    /// [`apply`](Self::apply) for a p that is never interleaved.
    pub(super) fn multiply(
        &mut self,
        system: &Loaded<T>,
        q: &mut DeviceArray<T>,
        p: &DeviceArray<T>,
        sums: Option<Sums<'_, T>>,
        scalars: Option<&DeviceArray<Scalars<T::Real>>>,
    ) -> Result<()> {
        let Some((mut kernel, mut copy)) = self.interleaving.take() else {
            return self.apply(system, q, p, sums, scalars);
        };
        let Layout { plan, rows, vectors, .. } = self.layout;
        // SAFETY: see `Layout`; the copy holds whole sets.
        let queued =
            unsafe { kernel.launch(plan.product_grid(vectors), args![&mut copy, p, rows as u32, vectors as u32]) };
        let result = queued.and_then(|()| self.apply(system, q, &copy, sums, scalars));
        self.interleaving = Some((kernel, copy));
        result
    }

    /// Queues q = A p, and this rank's partial `sums` of p . q. p is interleaved if the plan is. A matrix skips the
    /// right-hand sides whose `scalars` have stopped.
    pub(super) fn apply(
        &mut self,
        system: &Loaded<T>,
        q: &mut DeviceArray<T>,
        p: &DeviceArray<T>,
        sums: Option<Sums<'_, T>>,
        scalars: Option<&DeviceArray<Scalars<T::Real>>>,
    ) -> Result<()> {
        match (&mut self.kernels, &system.map) {
            (Kernels::Matrix { multiplier, halo, .. }, Map::Matrix(matrix)) => {
                let (set_size, mut sums) = (self.layout.plan.interleaved_vectors(), sums.map(|(_, sums)| sums));
                halo.iter_mut().try_for_each(|halo| halo.send(matrix, p, set_size))?;
                let fused = args![sums.as_deref_mut(), scalars];
                // SAFETY: see `Layout`.
                unsafe { multiplier.launch(Fusion::Plain, matrix, p.memory(), q.memory_mut(), fused) }?;
                halo.as_mut().map_or(Ok(()), |halo| halo.add(matrix, (p, set_size), q, sums))?;
                self.dirichlet.clear(system, Subset::FixedPenalties, q)
            }
            (Kernels::MatrixFree { splitter }, Map::Operator(operator)) => {
                splitter.apply(operator, p, q)?;
                sums.map_or(Ok(()), |(inner_product, sums)| inner_product.dot(sums, p, q))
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

    /// Queues y = b - y.
    pub(super) fn subtract_from(&mut self, y: &mut DeviceArray<T>, b: &DeviceArray<T>) -> Result<()> {
        // SAFETY: see `Layout`.
        unsafe { self.layout.launch(&mut self.subtract_from, args![y, b, self.layout.length]) }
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
            (Kernels::MatrixFree { splitter }, Map::Operator(operator)) => {
                splitter.apply(operator, x, r)?;
                self.subtract_from(r, b)
            }
            _ => Err(mismatch()),
        }
    }
}
