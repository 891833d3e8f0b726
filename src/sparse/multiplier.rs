//! A matrix on the device, and the kernels that multiply by it.

use std::sync::Arc;

use super::iteration::Scalars;
use super::matrix::Pattern;
use super::slices::{self, LONG_ROW, SLICE, Slices};
use super::{CsrMatrix, Plan, Storage, Value};
use crate::driver::{Argument, Kernel, Local, Memory, Source, index_u32};
use crate::{Device, DeviceArray, Result};

/// The CSR arrays on the device.
pub struct DeviceMatrix<T: Value> {
    structure: Arc<Structure>,
    values: DeviceArray<T>,
}

/// What `update` keeps.
struct Structure {
    pattern: Arc<Pattern>,
    offsets: DeviceArray<u32>,
    columns: DeviceArray<u32>,
    long_rows: DeviceArray<u32>,
}

impl<T: Value> DeviceMatrix<T> {
    pub(super) fn new(device: &Device, matrix: &CsrMatrix<T>) -> Result<Self> {
        let pattern = matrix.pattern.clone();
        let structure = Structure {
            offsets: DeviceArray::from_host(device, &pattern.offsets)?,
            columns: DeviceArray::from_host(device, &pattern.columns)?,
            long_rows: DeviceArray::from_host(device, &slices::long_rows(&pattern))?,
            pattern,
        };
        Ok(Self { structure: Arc::new(structure), values: DeviceArray::from_host(device, matrix.values())? })
    }

    pub(super) fn pattern(&self) -> &Pattern {
        &self.structure.pattern
    }

    pub(super) fn overwrite(&mut self, matrix: &CsrMatrix<T>) -> Result<()> {
        ensure_input!(
            matrix.pattern == self.structure.pattern,
            "an update needs entries at the positions of the loaded matrix, but this one has others; use `load`"
        );
        self.values.assign(matrix.values())
    }

    pub(super) fn try_clone(&self) -> Result<Self> {
        Ok(Self { structure: self.structure.clone(), values: self.values.try_clone()? })
    }

    /// Launches a kernel whose parameters are `before`, `CSR_PARAMETERS` and `after`.
    unsafe fn launch(
        &self,
        kernel: &mut Kernel,
        groups: usize,
        before: &[&dyn Argument],
        after: &[&dyn Argument],
    ) -> Result<()> {
        let Structure { pattern, offsets, columns, long_rows } = &*self.structure;
        let csr: &[&dyn Argument] =
            args![offsets, columns, &self.values, pattern.rows() as u32, long_rows, long_rows.len() as u32];
        // SAFETY: `CsrMatrix` checked the offsets and columns; the caller answers for the rest.
        unsafe { kernel.launch(groups, &[before, csr, after].concat()) }
    }
}

/// Where a solver's product leaves its shares of p . q, and the scalars that can tell it to do nothing.
pub(super) type Fused<'a, R> = (&'a mut DeviceArray<R>, &'a DeviceArray<Scalars<R>>);

/// The kernels and the storage of one plan.
pub struct Multiplier<T: Value> {
    multiply: Kernel,
    residual: Kernel,
    plan: Plan,
    sliced: Option<Sliced<T>>,
}

struct Sliced<T: Value> {
    fill: Kernel,
    offsets: DeviceArray<u32>,
    columns: DeviceArray<u32>,
    values: DeviceArray<T>,
    order: Option<DeviceArray<u32>>,
    slots: u32,
}

pub(super) fn source<T: Value>(group_size: usize) -> Source {
    Source::built_in(&[
        cl_file!("common/compensated.h"),
        cl_file!("common/group.h"),
        cl_file!("sparse/scalars.h"),
        cl_file!("sparse/product.cl"),
    ])
    .real::<T::Real>()
    .define("COMPLEX", T::IS_COMPLEX)
    .define("GROUP_SIZE", group_size)
    .define("LONG_ROW", LONG_ROW)
    .define("SLICE", SLICE)
}

impl<T: Value> Multiplier<T> {
    pub(super) fn new(device: &Device, matrix: &DeviceMatrix<T>, plan: &Plan) -> Result<Self> {
        plan.check()?;
        let program = device.compile(&source::<T>(plan.group_size))?;
        let sliced = match plan.storage {
            Storage::Csr => None,
            Storage::SlicedEll { sort_window } => {
                let slices = Slices::new(matrix.pattern(), sort_window);
                index_u32(slices.entries, "the number of entries with padding")?;
                Some(Sliced {
                    fill: program.kernel("fill_slices", plan.group_size)?,
                    offsets: DeviceArray::from_host(device, &slices.offsets)?,
                    columns: DeviceArray::uninit(device, slices.entries)?,
                    values: DeviceArray::uninit(device, slices.entries)?,
                    order: slices.order.map(|order| DeviceArray::from_host(device, &order)).transpose()?,
                    slots: slices.slots as u32,
                })
            }
            Storage::MatrixFree => {
                return Err(crate::Error::Unsupported(format!("plan `{plan}` cannot hold a matrix")));
            }
        };
        let mut multiplier = Self {
            multiply: program
                .kernel(if sliced.is_some() { "multiply_slices" } else { "multiply_rows" }, plan.group_size)?,
            residual: program.kernel("true_residual", plan.group_size)?,
            plan: *plan,
            sliced,
        };
        multiplier.refresh(matrix)?;
        Ok(multiplier)
    }

    /// Takes over the matrix's present values.
    pub(super) fn refresh(&mut self, matrix: &DeviceMatrix<T>) -> Result<()> {
        let Some(Sliced { fill, offsets, columns, values, order, slots }) = &mut self.sliced else { return Ok(()) };
        // SAFETY: the slices were laid out for this pattern.
        unsafe { matrix.launch(fill, self.plan.groups, &[], args![&*offsets, columns, values, order.as_ref(), *slots]) }
    }

    /// y = A x.
    pub(super) fn multiply(
        &mut self,
        matrix: &DeviceMatrix<T>,
        x: &Memory<T>,
        y: &mut DeviceArray<T>,
        fused: Option<Fused<'_, T::Real>>,
    ) -> Result<()> {
        let pattern = matrix.pattern();
        let has_room =
            fused.as_ref().is_none_or(|(shares, _)| shares.len() >= 2 * self.plan.groups && x.len() == y.len());
        ensure_input!(
            x.len() == pattern.column_count && y.len() == pattern.rows() && has_room,
            "vectors must fit the matrix"
        );
        let (shares, scalars) = fused.unzip();
        let before: &[&dyn Argument] = args![y, x, shares, scalars, scratch::<T>(&self.plan)];
        let (kernel, groups) = (&mut self.multiply, self.plan.groups);
        // SAFETY: the vectors and the shares were just checked, and the slices were laid out for this pattern.
        unsafe {
            match &self.sliced {
                None => matrix.launch(kernel, groups, before, &[]),
                Some(Sliced { offsets, columns, values, order, slots, .. }) => {
                    matrix.launch(kernel, groups, before, args![offsets, columns, values, order.as_ref(), *slots])
                }
            }
        }
    }

    /// r = b - A x, for a square matrix.
    pub(super) fn residual(
        &mut self,
        matrix: &DeviceMatrix<T>,
        x: &DeviceArray<T>,
        b: &DeviceArray<T>,
        r: &mut DeviceArray<T>,
    ) -> Result<()> {
        let rows = matrix.pattern().rows();
        ensure_input!(
            [x.len(), b.len(), r.len(), matrix.pattern().column_count] == [rows; 4],
            "vectors must fit the matrix"
        );
        // SAFETY: the vectors were just checked.
        unsafe { matrix.launch(&mut self.residual, self.plan.groups, args![r, x, b, scratch::<T>(&self.plan)], &[]) }
    }
}

/// A pair of reals for each work-item.
pub(super) fn scratch<T: Value>(plan: &Plan) -> Local<T::Real> {
    Local::new(2 * plan.group_size)
}
