//! The programs in `cl/xray`, and the sizes that they are built for.

use super::plan::{Method, Plan};
use super::problem::Problem;
use crate::driver::{Source, SourceFile};
use crate::{Properties, Real};

const HEADERS: [SourceFile; 5] = [
    cl_file!("common/vector.h"),
    cl_file!("common/elementary.h"),
    cl_file!("common/product_error.h"),
    cl_file!("xray/phase.h"),
    cl_file!("xray/layout.h"),
];

/// The kernels that no plan changes, for atoms with `operations` images each.
pub(crate) fn general<T: Real>(operations: usize) -> Source {
    let files = [
        cl_file!("common/compensated.h"),
        cl_file!("xray/atom.h"),
        cl_file!("xray/expand.cl"),
        cl_file!("xray/mates.cl"),
        cl_file!("xray/gradients.cl"),
    ];
    Source::built_in(&[&HEADERS[..], &files].concat()).real::<T>().define("WIDTH", 1).define("SYM_ORDER", operations)
}

/// How a kernel takes its runs.
#[derive(Clone, Copy)]
pub(crate) struct Tiling {
    pub(crate) plan: Plan,
    /// Runs in a tile.
    pub(super) tile: usize,
    /// Work-items in a group: 1 for the CPU's shape.
    pub(super) group_size: usize,
    /// Lanes in a work-item.
    pub(super) width: usize,
}

impl Tiling {
    /// The length of an arm is a multiple of this.
    pub(super) fn grain(&self) -> usize {
        match self.plan.method {
            Method::Plain => 1,
            _ if self.group_size > 1 => self.plan.arm() / 4,
            Method::Recurrence => 2,
            Method::Product => 1,
        }
    }

    pub(crate) fn source<T: Real>(&self, device: &Properties, problem: &Problem, files: &[SourceFile]) -> Source {
        Source::built_in(&[&HEADERS[..], &[cl_file!("common/copy.h"), cl_file!("xray/terms.h")], files].concat())
            .real::<T>()
            .define("ASYNC_COPY", device.has_async_copy())
            .define("METHOD", self.plan.method as u32)
            .define("ARM", self.plan.arm())
            .define("GRAIN", self.grain())
            .define("TILE", self.tile)
            .define("GROUP_SIZE", self.group_size)
            .define("WIDTH", self.width)
            .define("ANISOTROPIC", problem.is_anisotropic)
            .define("SPLIT_INDICES", splits_indices::<T>(problem))
    }
}

/// Whether centres carry their rounding errors.
pub(super) fn splits_indices<T: Real>(problem: &Problem) -> bool {
    T::BITS == 32 && !problem.is_on_lattice()
}
