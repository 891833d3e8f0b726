//! The kernels on Dirichlet rows, which prescribe their own unknown as a row of the identity or by a diagonal penalty.
//!
//! Such rows have a scale of their own, so |b| says nothing about the other rows, and identity rows whose columns were
//! kept make the matrix unsymmetric. The solver therefore sets their unknowns first. What remains is the condensed
//! system, whose right-hand side is b - Ax with only those unknowns set. Its norm takes the place of |b| in the
//! tolerance if it is under |b| / 2, or if rtol |b| is below its rounding.
//!
//! The iteration leaves a fixed row's unknown alone: its residual and direction are 0. A penalty row's unknown depends
//! a little on its neighbours, so each check of the true residual begins with a Jacobi sweep over the Dirichlet rows.

use super::layout::Layout;
use super::loaded::Loaded;
use crate::driver::{Argument, Kernel};
use crate::sparse::matrix::row_kinds::RowKind;
use crate::sparse::product::multiplier::source_with_numbers;
use crate::{DeviceArray, Result, Value};

/// A leading part of the list of rows that are not free.
#[derive(Clone, Copy)]
pub(super) enum Subset {
    /// The fixed rows in which A p is not 0 already.
    FixedPenalties,
    Fixed,
    /// The rows that prescribe their own unknown.
    Dirichlet,
    /// Those and the rows of definite blocks of penalties.
    Prescribed,
    All,
}

const KERNELS: [&str; 4] = ["clear_rows", "relax_rows", "discard_rounding", "discard_block_rounding"];

/// The kernels of `cl/sparse/dirichlet.cl`. Each method does nothing for a system without Dirichlet rows.
pub(super) struct DirichletKernels {
    layout: Layout,
    /// Those of [`KERNELS`], once a system has needed them.
    kernels: Vec<Kernel>,
}

impl DirichletKernels {
    pub(super) fn new<T: Value>(layout: &Layout, system: &Loaded<T>) -> Result<Self> {
        let mut kernels = Self { layout: layout.clone(), kernels: Vec::new() };
        kernels.refresh(system).map(|()| kernels)
    }

    pub(super) fn refresh<T: Value>(&mut self, system: &Loaded<T>) -> Result<()> {
        if system.dirichlet.is_some() && self.kernels.is_empty() {
            let files = [cl_file!("sparse/polar.h"), cl_file!("sparse/division.h"), cl_file!("sparse/dirichlet.cl")];
            let size = self.layout.plan.group_size;
            let program = self.layout.device.compile(&source_with_numbers::<T>(&files, size))?;
            self.kernels = KERNELS.iter().map(|name| program.kernel(name, size)).collect::<Result<_>>()?;
        }
        Ok(())
    }

    /// Sets those rows of each vector to 0.
    pub(super) fn clear<T: Value>(
        &mut self,
        system: &Loaded<T>,
        rows: Subset,
        target: &mut DeviceArray<T>,
    ) -> Result<()> {
        self.launch(0, system, rows, args![target])
    }

    /// Solves each Dirichlet row for its own unknown, given x's `residual`. Without that, neighbours count as 0.
    pub(super) fn relax<T: Value>(
        &mut self,
        system: &Loaded<T>,
        x: &mut DeviceArray<T>,
        b: &DeviceArray<T>,
        residual: Option<&DeviceArray<T>>,
    ) -> Result<()> {
        self.launch(1, system, Subset::Dirichlet, args![x, b, residual])
    }

    /// Sets the residual to 0 in the rows whose prescribed unknown is right but for rounding.
    pub(super) fn discard_rounding<T: Value>(
        &mut self,
        system: &Loaded<T>,
        residual: &mut DeviceArray<T>,
        b: &DeviceArray<T>,
        x: &DeviceArray<T>,
    ) -> Result<()> {
        let (Some(list), Some(matrix)) = (&system.dirichlet, system.matrix()) else { return Ok(()) };
        let (first, (offsets, columns, values)) = (list.through(RowKind::SmallIdentity), matrix.arrays());
        if list.through(RowKind::BlockPenalty) > first {
            let arguments = args![&mut *residual, b, x, offsets, columns, values, first as u32];
            self.launch(3, system, Subset::Prescribed, arguments)?;
        }
        self.launch(2, system, Subset::Dirichlet, args![residual, x])
    }

    fn launch<T: Value>(
        &mut self,
        kernel: usize,
        system: &Loaded<T>,
        rows: Subset,
        vectors: &[&dyn Argument],
    ) -> Result<()> {
        let Some(list) = &system.dirichlet else { return Ok(()) };
        let kernel = self.kernels.get_mut(kernel).ok_or_else(|| invalid!("the last update failed; update again"))?;
        let count = match rows {
            Subset::FixedPenalties => list.through(RowKind::FixedPenalty),
            Subset::Fixed => list.through(RowKind::Identity),
            Subset::Dirichlet => list.through(RowKind::SmallIdentity),
            Subset::Prescribed => list.through(RowKind::BlockPenalty),
            Subset::All => list.rows.len(),
        };
        if count == 0 {
            return Ok(());
        }
        let grid = (self.layout.plan.groups_for(count), self.layout.vectors);
        let listed = args![&list.rows, &list.diagonal, count as u32, self.layout.rows as u32];
        // SAFETY: see `Layout`; the rows are the matrix's, and no more are counted than listed.
        unsafe { kernel.launch(grid, &[listed, vectors].concat()) }
    }
}
