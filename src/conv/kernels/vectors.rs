//! The sizes of `cl/conv/vectors.cl`, and how it divides a layer.

use crate::Properties;
use crate::conv::kernels::plan::Plan;
use crate::conv::layer::geometry::Problem;

/// Steps of the depth at a time. Their weights stay in any second cache, and twice as many run no faster.
pub(crate) const CHUNK: usize = 256;
/// Tiles of pixels for each work-item: enough to pay for fetching its filters.
const ITEM_TILES: usize = 16;
/// With fewer work-items than this for each core, one core finishes long after the others.
pub(crate) const ITEMS_PER_CORE: usize = 4;

pub(crate) fn plan(device: &Properties, problem: &Problem) -> Option<Plan> {
    let filters = problem.group_filters();
    let width = device.vector_width::<f32>().min(filters.next_power_of_two().max(4));
    // Twelve sums, two vectors of weights and a broadcast fill 16 registers; AVX-512 has 32.
    let most = if width == 16 && filters.is_multiple_of(64) { 4 } else { 2 };
    let vectors = filters.div_ceil(width).min(most);
    problem.padding_fits(width * vectors, problem.depth()).then_some(Plan::Vectors { width, vectors, pixels: 6 })
}

pub(crate) struct Items {
    /// The tiles whose sums local memory has room for.
    pub(super) most_tiles: usize,
    pub(crate) tiles: usize,
    pub(crate) count: usize,
}

impl Items {
    pub(crate) fn new(device: &Properties, problem: &Problem, panel: usize, pixels: usize) -> Self {
        let panel_bytes = panel * size_of::<f32>();
        let most_tiles = (device.local_memory_bytes * 7 / 8 / (pixels * panel_bytes)).clamp(1, ITEM_TILES);
        let all_tiles = problem.pixels().div_ceil(pixels);
        let panels = problem.group_filters().div_ceil(panel) * problem.settings.groups;
        let blocks = all_tiles.div_ceil(most_tiles).max((ITEMS_PER_CORE * device.compute_units).div_ceil(panels));
        let tiles = all_tiles.div_ceil(blocks);
        Self { most_tiles, tiles, count: all_tiles.div_ceil(tiles).saturating_mul(panels) }
    }
}
