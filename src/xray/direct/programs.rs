//! The programs in `cl/xray`, and the sizes that they are built for.

use super::method::Method;
use super::plan::{GROUP_SIZE, Plan};
use super::problem::Problem;
use crate::driver::{Source, SourceFile};
use crate::{Properties, Real};

const HEADERS: [SourceFile; 6] = [
    cl_file!("common/vector.h"),
    cl_file!("common/elementary.h"),
    cl_file!("common/product_error.h"),
    cl_file!("common/turns.h"),
    cl_file!("xray/axial_factor.h"),
    cl_file!("xray/layout.h"),
];

/// The kernels that no plan changes, for atoms with `operations` images each.
pub(in crate::xray) fn general<T: Real>(operations: usize) -> Source {
    let files = [
        cl_file!("common/compensated.h"),
        cl_file!("xray/atom.h"),
        cl_file!("xray/parameters.cl"),
        cl_file!("xray/expand.cl"),
        cl_file!("xray/mates.cl"),
        cl_file!("xray/gradients.cl"),
    ];
    Source::built_in(&[&HEADERS[..], &files].concat()).real::<T>().define("WIDTH", 1).define("SYM_ORDER", operations)
}

/// The sizes for which the kernels that loop over runs are built.
#[derive(Clone, Copy)]
pub(super) struct Tiling {
    pub(super) plan: Plan,
    /// Runs in a tile.
    pub(super) tile: usize,
    /// Work-items in a work-group; 1 selects the code for CPUs.
    pub(super) group_size: usize,
    /// Lanes in a work-item's vector.
    pub(super) width: usize,
}

impl Tiling {
    /// For the sum, which has a run in each lane.
    pub(super) fn for_sum(device: &Properties, plan: Plan) -> Self {
        let group_size = if plan.width > 1 { 1 } else { device.group_size(GROUP_SIZE) };
        Self { plan, tile: group_size * plan.width, group_size, width: plan.width }
    }

    /// For the gradients, which have an image in each lane. `images` counts those of each species.
    pub(super) fn for_gradients(device: &Properties, plan: Plan, images: &[usize]) -> Self {
        if plan.width > 1 {
            let width = if plan.method == Method::Plain { plan.width / 2 } else { plan.width };
            return Self { plan, tile: 1, group_size: 1, width };
        }
        // With two images a work-item, each weight is used twice, and local memory is not the bottleneck. But a
        // work-group takes only one species, so small models need small groups, or most lanes would be padding.
        let padded = |block: usize| -> usize { images.iter().map(|count| count.next_multiple_of(block)).sum() };
        let (group_size, width) = match [32, 128, 256].map(padded) {
            [narrow, usual, _] if 7 * usual > 8 * narrow => (32, 1),
            // Sharing the weights among 128 work-items is about 5% faster.
            [_, usual, wide] if 32 * wide <= 33 * usual => (128, 2),
            _ => (64, 2),
        };
        let tile = match plan.method {
            Method::Plain => 16,
            Method::Product if group_size == 128 && device.local_memory_bytes >= 32 << 10 => 8,
            _ => 4,
        };
        Self { plan: Plan { run: plan.run.min(32), ..plan }, tile, group_size: device.group_size(group_size), width }
    }

    /// Whether each of the gradients' work-groups computes its own weights. With few images, that is faster than
    /// passing them through global memory.
    pub(super) fn has_local_weights(&self) -> bool {
        self.group_size > 1 && self.width == 1
    }

    /// A tile's steps are padded to a multiple of this.
    pub(super) fn step_multiple(&self) -> usize {
        match self.plan.method {
            Method::Plain => 1,
            _ if self.group_size > 1 => self.plan.max_steps() / 4,
            Method::Recurrence => 2,
            Method::Product | Method::Density => 1,
        }
    }

    pub(super) fn source<T: Real>(
        &self,
        device: &Properties,
        problem: &Problem,
        is_anisotropic: bool,
        files: &[SourceFile],
    ) -> Source {
        Source::built_in(&[&HEADERS[..], &[cl_file!("common/copy.h"), cl_file!("xray/terms.h")], files].concat())
            .real::<T>()
            .define("ASYNC_COPY", device.has_async_copy())
            .define("METHOD", self.plan.method as u32)
            .define("MAX_STEPS", self.plan.max_steps())
            .define("STEP_MULTIPLE", self.step_multiple())
            .define("TILE", self.tile)
            .define("GROUP_SIZE", self.group_size)
            .define("WIDTH", self.width)
            .define("ANISOTROPIC", is_anisotropic)
            .define("SPLIT_INDICES", splits_indices::<T>(problem))
    }
}

/// Whether the runs' centres carry their rounding errors, which non-integer indices need in `f32`.
pub(super) fn splits_indices<T: Real>(problem: &Problem) -> bool {
    T::BITS == 32 && !problem.is_on_lattice()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gradients_take_larger_work_groups_for_larger_models() {
        let plan =
            Plan { method: Method::Product, axis: 1, run: 32, width: 1, segment: 512, images: false, grid: [0; 3] };
        let sizes = |device: &Properties, images: &[usize]| {
            let tiling = Tiling::for_gradients(device, plan, images);
            (tiling.group_size, tiling.width, tiling.tile, tiling.has_local_weights())
        };
        let gpu = Properties::default();
        assert_eq!(sizes(&gpu, &[60, 20, 20]), (32, 1, 4, true));
        assert_eq!(sizes(&gpu, &[640, 128, 128]), (64, 2, 4, false));
        assert_eq!(sizes(&gpu, &[12_000, 3000, 3000]), (128, 2, 8, false));
        let small = Properties { max_group_size: 64, local_memory_bytes: 16 << 10, ..gpu };
        assert_eq!(sizes(&small, &[12_000, 3000, 3000]), (64, 2, 4, false));
    }
}
