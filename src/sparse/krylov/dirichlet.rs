//! Dirichlet rows on the device: rows that prescribe their own unknown, as a row of the identity or by a penalty on the diagonal.
//!
//! Such rows have a scale of their own, so |b| says nothing about the other rows, and identity rows whose columns were
//! kept make the matrix unsymmetric. The solver therefore sets their unknowns first. What remains is the condensed
//! system, whose right-hand side is b - Ax with only those unknowns set, and the tolerance is relative to that.
//!
//! The iteration leaves a held row's unknown alone: its residual and direction are 0. A penalty row's unknown depends a
//! little on its neighbours, so each check of the true residual begins with a Jacobi sweep over the Dirichlet rows.

use crate::driver::{Kernel, Source};
use crate::sparse::matrix::csr::CsrMatrix;
use crate::sparse::matrix::row_kinds::{RowKind, RowKinds};
use crate::sparse::product::plan::Plan;
use crate::{Device, DeviceArray, Result, Value};

/// A CPU's work-group takes at least this many rows.
const STRETCH: usize = 4096;

/// The rows on the host: held penalty rows, then identity rows, then those that are not held.
#[derive(Clone)]
pub(crate) struct RowList {
    rows: Vec<u32>,
    held_penalties: usize,
    held: usize,
    /// The rows of the matrix.
    size: usize,
    pub(crate) condenses: bool,
    pub(crate) needs_relaxing: bool,
}

impl RowList {
    /// `None` if the whole matrix has no Dirichlet row.
    pub(crate) fn new(kinds: &RowKinds, size: usize) -> Option<Self> {
        kinds.has_dirichlet().then(|| {
            let lists = [RowKind::HeldPenalty, RowKind::Identity, RowKind::Penalty, RowKind::SmallIdentity]
                .map(|kind| (0..size as u32).filter(|&row| kinds.of(row as usize) == kind).collect::<Vec<_>>());
            let (held_penalties, held) = (lists[0].len(), lists[0].len() + lists[1].len());
            let RowKinds { condenses, needs_relaxing, .. } = *kinds;
            Self { rows: lists.concat(), held_penalties, held, size, condenses, needs_relaxing }
        })
    }

    fn diagonal<T: Value>(&self, matrix: &CsrMatrix<T>) -> Vec<T> {
        self.rows.iter().map(|&row| matrix.get(row as usize, row as usize)).collect()
    }

    /// Whether the two have the same rows, of whatever kind.
    pub(crate) fn has_same_rows(one: Option<&Self>, other: Option<&Self>) -> bool {
        let sorted = |list: Option<&Self>| {
            let mut rows = list.map(|list| list.rows.clone()).unwrap_or_default();
            rows.sort();
            rows
        };
        sorted(one) == sorted(other)
    }
}

pub(crate) struct DirichletRows<T: Value> {
    pub(crate) list: RowList,
    rows: DeviceArray<u32>,
    diagonal: DeviceArray<T>,
}

impl<T: Value> DirichletRows<T> {
    /// Takes over the arrays of an `earlier` one if they have the right length.
    pub(crate) fn new(device: &Device, list: RowList, matrix: &CsrMatrix<T>, earlier: Option<Self>) -> Result<Self> {
        let (mut rows, mut diagonal) = match earlier.filter(|earlier| earlier.rows.len() == list.rows.len()) {
            Some(Self { rows, diagonal, .. }) => (rows, diagonal),
            None => (DeviceArray::uninit(device, list.rows.len())?, DeviceArray::uninit(device, list.rows.len())?),
        };
        rows.assign(&list.rows)?;
        diagonal.assign(&list.diagonal(matrix))?;
        Ok(Self { list, rows, diagonal })
    }

    pub(crate) fn try_clone(&self) -> Result<Self> {
        Ok(Self { list: self.list.clone(), rows: self.rows.try_clone()?, diagonal: self.diagonal.try_clone()? })
    }
}

/// Which of the Dirichlet rows to clear.
#[derive(Clone, Copy)]
pub(crate) enum Subset {
    /// The held rows in which A p is not 0 already.
    HeldPenalties,
    Held,
    All,
}

/// The kernels of `cl/sparse/dirichlet.cl`. Each method does nothing for a matrix without Dirichlet rows.
pub(crate) struct DirichletKernels {
    plan: Plan,
    vectors: usize,
    /// `clear_rows`, `relax_rows` and `discard_rounding`, once a matrix has needed them.
    kernels: Option<[Kernel; 3]>,
}

impl DirichletKernels {
    pub(crate) fn new<T: Value>(rows: &Option<DirichletRows<T>>, plan: &Plan, vectors: usize) -> Result<Self> {
        let mut kernels = Self { plan: *plan, vectors, kernels: None };
        kernels.refresh(rows).map(|()| kernels)
    }

    pub(crate) fn refresh<T: Value>(&mut self, rows: &Option<DirichletRows<T>>) -> Result<()> {
        let (Some(rows), None) = (rows, &self.kernels) else { return Ok(()) };
        let files = [cl_file!("common/group.h"), cl_file!("sparse/number.h"), cl_file!("sparse/dirichlet.cl")];
        let source = Source::built_in(&files).real::<T::Real>().define("COMPLEX", T::IS_COMPLEX);
        let program = rows.rows.device().compile(&source.define("GROUP_SIZE", self.plan.group_size))?;
        let kernel = |name| program.kernel(name, self.plan.group_size);
        self.kernels = Some([kernel("clear_rows")?, kernel("relax_rows")?, kernel("discard_rounding")?]);
        Ok(())
    }

    /// Sets those rows of each vector to 0.
    pub(crate) fn clear<T: Value>(
        &mut self,
        rows: &Option<DirichletRows<T>>,
        subset: Subset,
        target: &mut DeviceArray<T>,
    ) -> Result<()> {
        let Some(rows) = rows else { return Ok(()) };
        let count = match subset {
            Subset::HeldPenalties => rows.list.held_penalties,
            Subset::Held => rows.list.held,
            Subset::All => rows.list.rows.len(),
        };
        self.launch(0, rows, count, target, [None, None])
    }

    /// Solves each Dirichlet row for its own unknown, given x's `residual`. Without that, neighbours count as 0.
    pub(crate) fn relax<T: Value>(
        &mut self,
        rows: &Option<DirichletRows<T>>,
        x: &mut DeviceArray<T>,
        b: &DeviceArray<T>,
        residual: Option<&DeviceArray<T>>,
    ) -> Result<()> {
        rows.iter().try_for_each(|rows| self.launch(1, rows, rows.list.rows.len(), x, [Some(b), residual]))
    }

    /// Sets the residual to 0 in the Dirichlet rows whose unknown is right but for rounding.
    pub(crate) fn discard_rounding<T: Value>(
        &mut self,
        rows: &Option<DirichletRows<T>>,
        residual: &mut DeviceArray<T>,
        x: &DeviceArray<T>,
    ) -> Result<()> {
        rows.iter().try_for_each(|rows| self.launch(2, rows, rows.list.rows.len(), residual, [Some(x), None]))
    }

    fn launch<T: Value>(
        &mut self,
        kernel: usize,
        DirichletRows { list, rows, diagonal }: &DirichletRows<T>,
        count: usize,
        target: &mut DeviceArray<T>,
        sources: [Option<&DeviceArray<T>>; 2],
    ) -> Result<()> {
        let fits = |array: &DeviceArray<T>| array.len() == self.vectors * list.size;
        ensure_input!(fits(target) && sources.into_iter().flatten().all(fits), "vectors must fit the matrix");
        let kernels = self.kernels.as_mut().ok_or_else(|| invalid!("the last update failed; update again"))?;
        if count == 0 {
            return Ok(());
        }
        let each = if self.plan.group_size > 1 { self.plan.group_size } else { STRETCH };
        let grid = (count.div_ceil(each).min(self.plan.groups), self.vectors);
        let (count, length) = (count as u32, list.size as u32);
        let arguments = args![rows, diagonal, count, length, target, sources[0], sources[1]];
        // SAFETY: the vectors were just checked, the rows are the matrix's, and no more are counted than listed.
        unsafe { kernels[kernel].launch(grid, arguments) }
    }
}
