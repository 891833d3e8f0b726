//! The true residual b - A x, as opposed to the residual that an iteration updates.

use std::sync::Arc;

use super::device_matrix::DeviceMatrix;
use super::multiplier::source_with_numbers;
use super::plan::Plan;
use crate::driver::{Kernel, Source, SourceFile};
use crate::sparse::pattern::layout::RowLayout;
use crate::{Device, DeviceArray, Result, Value};

/// In the true residual, a row with more entries than this gets a work-group to itself.
const LONG_ROW: usize = 128;

/// The true residual's program, and `more` files that build on it.
pub(super) fn residual_source<T: Value>(plan: &Plan, more: &[SourceFile]) -> Source {
    let own = [cl_file!("common/product_error.h"), cl_file!("common/compensated.h"), cl_file!("sparse/residual.cl")];
    let files = [&own, more].concat();
    source_with_numbers::<T>(&files, plan.group_size).define("LONG_ROW", LONG_ROW)
}

/// Finds b - A x in twice the working precision.
pub(crate) struct TrueResidual {
    kernel: Kernel,
    plan: Plan,
    layout: Arc<RowLayout>,
}

impl TrueResidual {
    pub(crate) fn new<T: Value>(device: &Device, matrix: &DeviceMatrix<T>, plan: &Plan) -> Result<Self> {
        Ok(Self {
            kernel: device.compile(&residual_source::<T>(plan, &[]))?.kernel("true_residual", plan.group_size)?,
            plan: *plan,
            layout: matrix.pattern().layout((LONG_ROW, None))?,
        })
    }

    /// Queues r = b - A x for the square matrix that this was made for, with `groups` work-groups for each vector.
    pub(crate) fn launch<T: Value>(
        &mut self,
        groups: usize,
        matrix: &DeviceMatrix<T>,
        x: &DeviceArray<T>,
        b: &DeviceArray<T>,
        r: &mut DeviceArray<T>,
    ) -> Result<()> {
        let (rows, (offsets, columns, values)) = (matrix.pattern().rows(), matrix.arrays());
        ensure_input!([x.len(), b.len()] == [r.len(); 2], "vectors must fit the matrix");
        let (groups, long_rows) = ((groups, r.len() / rows.max(1)), self.layout.long_rows.as_ref());
        let (scratch, [rows, count]) =
            (self.plan.scratch::<T>(), [rows, long_rows.map_or(0, DeviceArray::len)].map(|size| size as u32));
        let arguments = args![r, x, b, scratch, offsets, columns, values, rows, long_rows, count];
        // SAFETY: the launch covers the whole vectors that the arrays hold.
        unsafe { self.kernel.launch(groups, arguments) }
    }
}
