//! The sizes of a solver's vectors, and the launches of the kernels on them.

use crate::driver::{Argument, Kernel, Program, Source, SourceFile, reals};
use crate::sparse::product::plan::Plan;
use crate::{Device, DeviceArray, Element, Properties, Result, Value};

/// For each right-hand side, every vector has `length` reals, every array of scalars one entry, and every array of
/// partial sums a pair for each work-group that writes it. The solver's `unsafe` launches rely on this.
#[derive(Clone)]
pub(super) struct Layout {
    pub(super) device: Device,
    pub(super) plan: Plan,
    pub(super) rows: usize,
    pub(super) length: u32,
    /// The right-hand sides.
    pub(super) vectors: usize,
    /// Work-groups for each right-hand side.
    pub(super) groups: usize,
    /// The reals that a work-item loads at once, which can be fewer than the plan's.
    width: usize,
    program: Program,
}

/// A program of these files, which use `vectors.h`.
fn source<T: Value>(device: &Properties, plan: &Plan, files: &[SourceFile]) -> Source {
    let common = [cl_file!("common/vector.h"), cl_file!("common/group.h"), cl_file!("common/simd_loop.h")];
    Source::built_in(&[&common, &[cl_file!("sparse/scalars.h"), cl_file!("sparse/vectors.h")][..], files].concat())
        .real::<T::Real>()
        .define("GROUP_SIZE", plan.group_size)
        .define("WIDTH", plan.width)
        .define("LOCKSTEP", device.nvidia_capability.is_some() && plan.group_size > 1)
}

/// The shared vector kernels, and those of conjugate gradient, which most solves need.
pub(super) fn general_source<T: Value>(device: &Properties, plan: &Plan) -> Source {
    source::<T>(device, plan, &[cl_file!("sparse/vectors.cl"), cl_file!("sparse/cg.cl")])
}

impl Layout {
    pub(super) fn new<T: Value>(device: &Device, plan: &Plan, rows: usize, vectors: usize) -> Result<Self> {
        plan.check()?;
        // Loads of up to 16 bytes must be aligned, and a later vector is aligned only if the width divides the length.
        let length = reals::<T>(rows);
        let is_aligned = vectors <= 1 || plan.width * size_of::<T::Real>() > 16 || length.is_multiple_of(plan.width);
        let width = if is_aligned { plan.width } else { 1 }.max(reals::<T>(1));
        // If a GPU holds the work-groups of all right-hand sides at once, all but one find the diagonal in the cache.
        let resident = plan.groups * if plan.needs_many_registers::<T>() { 2 } else { 1 };
        let groups = if vectors > 1 && plan.group_size > 1 { (resident / vectors).max(1) } else { plan.groups };
        let program = device.compile(&general_source::<T>(device.properties(), &Plan { width, ..*plan }))?;
        Ok(Self { device: device.clone(), plan: *plan, rows, length: length as u32, vectors, groups, width, program })
    }

    /// The program of a method's own files.
    pub(super) fn source<T: Value>(&self, files: &[SourceFile]) -> Source {
        source::<T>(self.device.properties(), &Plan { width: self.width, ..self.plan }, files)
    }

    /// The same for a method whose scalars are complex if the system is.
    pub(super) fn source_with_numbers<T: Value>(&self, files: &[SourceFile]) -> Source {
        let numbers = [
            cl_file!("sparse/number.h"),
            cl_file!("sparse/polar.h"),
            cl_file!("sparse/division.h"),
            cl_file!("sparse/simd_numbers.h"),
        ];
        self.source::<T>(&[&numbers, files].concat()).define("COMPLEX", T::IS_COMPLEX)
    }

    pub(super) fn kernels<const N: usize>(&self, source: Source, names: [&str; N]) -> Result<[Kernel; N]> {
        let program = self.device.compile(&source)?;
        let kernels: Vec<_> =
            names.iter().map(|name| program.kernel(name, self.plan.group_size)).collect::<Result<_>>()?;
        kernels.try_into().map_err(|_| invalid!("a kernel is missing"))
    }

    /// A kernel of the general program.
    pub(super) fn kernel(&self, name: &str) -> Result<Kernel> {
        self.program.kernel(name, self.plan.group_size)
    }

    /// # Safety
    /// The arguments have the sizes that this layout describes.
    pub(super) unsafe fn launch(&self, kernel: &mut Kernel, arguments: &[&dyn Argument]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { kernel.launch((self.groups, self.vectors), arguments) }
    }

    /// A vector of zeros for each right-hand side.
    pub(super) fn vector<T: Value>(&self) -> Result<DeviceArray<T>> {
        DeviceArray::zeros(&self.device, self.vectors * self.rows)
    }

    /// One element for each right-hand side.
    pub(super) fn scalars<E: Element>(&self) -> Result<DeviceArray<E>> {
        DeviceArray::zeros(&self.device, self.vectors)
    }

    /// Room for the partial sums of `groups` work-groups for each right-hand side.
    pub(super) fn partial_sums<T: Value>(&self, groups: usize) -> Result<DeviceArray<T::Real>> {
        DeviceArray::zeros(&self.device, 2 * groups * self.vectors)
    }
}
