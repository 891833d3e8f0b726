//! When vectors of pixels suit a layer on a CPU, and how `cl/conv/pixels.cl` divides it.

use super::vectors::ITEMS_PER_CORE;
use crate::Properties;
use crate::conv::kernels::plan::Plan;
use crate::conv::layer::geometry::Problem;

/// The values of one chunk should fill most of the first cache, and no more.
const CHUNK_BYTES: usize = 24 << 10;
/// The sums of the filters that share one copy of the input.
const TOTAL_BYTES: usize = 72 << 10;

pub(crate) fn plan(device: &Properties, problem: &Problem) -> Option<Plan> {
    let (width, count) = (device.vector_width::<f32>().max(4), problem.group_filters());
    // AVX-512 has registers for 24 sums, and others for 12.
    let shapes = if width == 16 { [(3, 8), (4, 6)] } else { [(2, 6), (3, 4)] };
    let work = |&(vectors, filters): &(usize, usize)| {
        problem.pixels().next_multiple_of(vectors * width).saturating_mul(count.next_multiple_of(filters))
    };
    let (vectors, filters) = shapes.into_iter().min_by_key(work)?;
    (!problem.channels_last() && problem.padding_fits(filters, problem.depth())).then_some(Plan::Pixels {
        width,
        vectors,
        filters,
    })
}

/// Whether the rows are long enough, and the pixels enough, to fill the vectors.
pub(crate) fn pays(problem: &Problem, width: usize) -> bool {
    4 * problem.flattened().out_size[1] >= width && problem.pixels() >= 2 * width
}

pub(crate) struct Items {
    /// Steps of the depth, and panels of filters, that local memory has room for.
    pub(super) chunk: usize,
    pub(super) most_panels: usize,
    pub(crate) panels: usize,
    pub(crate) count: usize,
}

impl Items {
    pub(crate) fn new(device: &Properties, problem: &Problem, width: usize, vectors: usize, filters: usize) -> Self {
        let (tile, room) = (vectors * width, device.local_memory_bytes / size_of::<f32>() * 7 / 8);
        let chunk = ((CHUNK_BYTES / size_of::<f32>()).min(room / 2) / (tile + width)).max(1);
        let total_words = (TOTAL_BYTES / size_of::<f32>()).min(room / 2);
        let most_panels = (total_words / (filters * tile)).max(1);
        let tiles = problem.pixels().div_ceil(tile) * problem.settings.groups;
        let all_panels = problem.group_filters().div_ceil(filters);
        let parts = all_panels.div_ceil(most_panels).max((ITEMS_PER_CORE * device.compute_units).div_ceil(tiles));
        let panels = all_panels.div_ceil(parts);
        Self { chunk, most_panels, panels, count: tiles.saturating_mul(all_panels.div_ceil(panels)) }
    }
}
