//! A matrix in the storage of one plan, and the kernels that multiply by it.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::device_matrix::DeviceMatrix;
use super::plan::{Plan, Storage};
use super::teams::{Teams, teams};
use crate::driver::{Argument, DeviceStruct, Kernel, Memory, Program, Source, SourceFile, reals};
use crate::sparse::pattern::layout::{RowLayout, Slices};
use crate::{Device, DeviceArray, Error, Result, Value};

/// The work that is fused into a product: `FUSION` of `cl/sparse/fusion.h`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fusion {
    Plain,
    Direction,
    Smoothing,
}

/// `Sizes` of `cl/sparse/fusion.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Sizes {
    rows: u32,
    columns: u32,
    vectors: u32,
    longest_row: u32,
    teams: u32,
    slots: u32,
}

impl DeviceStruct for Sizes {}

pub(crate) struct Multiplier<T: Value> {
    kernels: Vec<(Fusion, Kernel)>,
    /// The work-groups for each set of vectors, and the number of sets.
    pub(super) grid: (usize, usize),
    sizes: Sizes,
    layout: Arc<RowLayout>,
    teams: Option<DeviceArray<Teams>>,
    sliced: Option<Sliced<T>>,
    /// The vectors in x, with those that pad its last set.
    padded_vectors: usize,
}

struct Sliced<T: Value> {
    fill: Kernel,
    values: DeviceArray<T>,
}

/// A program of these files, which use `group.h` and `number.h`.
pub(crate) fn source_with_numbers<T: Value>(files: &[SourceFile], group_size: usize) -> Source {
    Source::built_in(&[&[cl_file!("common/group.h"), cl_file!("sparse/number.h")], files].concat())
        .real::<T::Real>()
        .define("COMPLEX", T::IS_COMPLEX)
        .define("GROUP_SIZE", group_size)
}

pub(crate) fn source<T: Value>(device: &crate::Properties, plan: &Plan, fusion: Fusion) -> Source {
    let block = if let Storage::SlicedEll { block, .. } = plan.storage { Some(block) } else { None };
    let files = [
        cl_file!("common/vector.h"),
        cl_file!("common/prefetch.h"),
        cl_file!("sparse/scalars.h"),
        cl_file!("sparse/multivector.h"),
        cl_file!("sparse/interleave.cl"),
        cl_file!("sparse/nontemporal.h"),
        cl_file!("sparse/slice.h"),
        cl_file!("sparse/sliced_ell.cl"),
        cl_file!("sparse/fusion.h"),
        cl_file!("sparse/bands.cl"),
        cl_file!("sparse/product.cl"),
    ];
    let each = plan.together / plan.items_per_row::<T>();
    let source = source_with_numbers::<T>(&files, plan.group_size)
        .define("IS_SLICED", block.is_some())
        .define("BLOCK", block.unwrap_or(1))
        .define("FUSION", fusion as u32)
        .define("VECTORS", each)
        .define("ITEMS_PER_ROW", plan.items_per_row::<T>())
        .define("IS_NVIDIA", device.nvidia_capability.is_some())
        .define("IS_INTERLEAVED", plan.interleaved)
        .define("WIDTH", if plan.interleaved { plan.width.clamp(2, reals::<T>(each)) } else { 1 });
    // Limit the registers so that all work-groups are resident at once, since the rows are divided evenly among them.
    let room = 65536 * device.compute_units / (plan.groups * plan.group_size);
    let registers = [128, 80].into_iter().find(|&registers| registers <= room).unwrap_or(64);
    if device.nvidia_capability.is_some() { source.option(&format!("-cl-nv-maxrregcount={registers}")) } else { source }
}

/// A kernel of `cl/sparse/interleave.cl`, for a plan that interleaves.
pub(crate) fn interleaving_kernel<T: Value>(device: &Device, plan: &Plan, name: &str) -> Result<Kernel> {
    device.compile(&source::<T>(device.properties(), plan, Fusion::Plain))?.kernel(name, plan.group_size)
}

impl<T: Value> Multiplier<T> {
    pub(crate) fn new(
        device: &Device,
        matrix: &DeviceMatrix<T>,
        plan: &Plan,
        fusions: &[Fusion],
        vectors: usize,
    ) -> Result<Self> {
        plan.check()?;
        // The kernel for a single vector ignores the second axis of a launch.
        let plan = &Plan { together: plan.together.max(vectors.min(2)), ..*plan };
        let pattern = matrix.pattern();
        // A work-group of one cannot form teams, so its work-item takes CSR rows of any length.
        let takes_any_row = plan.group_size == 1 && plan.storage == Storage::Csr;
        let longest_row = if takes_any_row { u32::MAX as usize } else { plan.longest_row.min(1 << 23) };
        let layout = pattern.layout(match plan.storage {
            Storage::Csr => (longest_row, None),
            Storage::SlicedEll { sort_window, block } => (longest_row, Some([sort_window, block])),
            Storage::MatrixFree => return Err(Error::Unsupported(format!("plan `{plan}` cannot hold a matrix"))),
        })?;
        let teams = teams(&layout.classes, plan.group_size / plan.items_per_row::<T>());
        ensure_supported!(plan.group_size > 1 || teams.is_empty(), "plan `{plan}` needs work-groups for its long rows");
        let programs = fusions.iter().map(|&fusion| device.compile(&source::<T>(device.properties(), plan, fusion)));
        let programs = programs.collect::<Result<Vec<_>>>()?;
        let sliced = |slices: &Slices| -> Result<_> {
            let values = DeviceArray::uninit(device, slices.entries)?;
            Ok(Sliced { fill: programs[0].kernel("fill_slices", plan.group_size)?, values })
        };
        let (sliced, slots) =
            (layout.slices.as_ref().map(sliced).transpose()?, layout.slices.as_ref().map_or(0, |own| own.slots));
        let padded_vectors = plan.padded_vectors(vectors);
        let [rows, columns, vectors, longest_row, team_count, slots] =
            [pattern.rows(), pattern.column_count, vectors, longest_row, teams.len(), slots].map(|size| size as u32);
        let kernel = |(&fusion, program): (_, &Program)| Ok((fusion, program.kernel("multiply", plan.group_size)?));
        let mut multiplier = Self {
            kernels: fusions.iter().zip(&programs).map(kernel).collect::<Result<_>>()?,
            grid: plan.product_grid(vectors as usize),
            sizes: Sizes { rows, columns, vectors, longest_row, teams: team_count, slots },
            layout,
            teams: (!teams.is_empty()).then(|| DeviceArray::from_host(device, &teams)).transpose()?,
            sliced,
            padded_vectors,
        };
        multiplier.refresh(matrix)?;
        Ok(multiplier)
    }

    /// Copies the matrix's present values into the slices.
    pub(crate) fn refresh(&mut self, matrix: &DeviceMatrix<T>) -> Result<()> {
        let Some((Sliced { fill, values }, Slices { slices, indices, order, .. })) =
            self.sliced.as_mut().zip(self.layout.slices.as_ref())
        else {
            return Ok(());
        };
        let (offsets, columns, source) = matrix.arrays();
        let arguments = args![values, offsets, columns, source, slices, indices, order.as_ref(), self.sizes.slots];
        // SAFETY: the slices were laid out for this pattern.
        unsafe { fill.launch(self.grid.0, arguments) }
    }

    /// Queues y = A x with no fused work.
    pub(super) fn multiply(&mut self, matrix: &DeviceMatrix<T>, x: &Memory<T>, y: &mut Memory<T>) -> Result<()> {
        let nothing = None::<&DeviceArray<T>>;
        // SAFETY: the fused work's arrays are null.
        unsafe { self.launch(Fusion::Plain, matrix, x, y, args![nothing, nothing]) }
    }

    /// Queues the product of `matrix`, for which this was made, with x, which is laid out as the plan says. `rest` are
    /// the arguments of the fused work.
    ///
    /// # Safety
    /// The arrays among `rest` fit the matrix, the vectors and the plan's work-groups.
    pub(crate) unsafe fn launch(
        &mut self,
        fusion: Fusion,
        matrix: &DeviceMatrix<T>,
        x: &Memory<T>,
        y: &mut Memory<T>,
        rest: &[&dyn Argument],
    ) -> Result<()> {
        let [rows, columns, vectors] =
            [self.sizes.rows, self.sizes.columns, self.sizes.vectors].map(|size| size as usize);
        let kernel = self.kernels.iter_mut().find(|(own, _)| *own == fusion).map(|(_, kernel)| kernel);
        let kernel = kernel.filter(|_| x.len() >= self.padded_vectors * columns && y.len() >= vectors * rows);
        let kernel = kernel.ok_or_else(|| invalid!("vectors must fit the matrix"))?;
        let ((offsets, columns, values), sliced) = (matrix.arrays(), self.layout.slices.as_ref());
        // Each array argument makes a launch slower on NVIDIA's runtime, so unused ones are null.
        let reads_rows = sliced.is_none() || self.sizes.teams > 0;
        let own: &[&dyn Argument] = args![
            y,
            x,
            reads_rows.then_some(offsets),
            reads_rows.then_some(columns),
            reads_rows.then_some(values),
            self.layout.long_rows.as_ref(),
            self.teams.as_ref(),
            self.sliced.as_ref().map(|sliced| &sliced.values),
            sliced.map(|sliced| &sliced.slices),
            sliced.map(|sliced| &sliced.indices),
            sliced.and_then(|sliced| sliced.order.as_ref()),
            self.sizes
        ];
        // SAFETY: the vectors were just checked, the storage was laid out for this pattern, and the caller answers for
        // the rest.
        unsafe { kernel.launch(self.grid, &[own, rest].concat()) }
    }
}
