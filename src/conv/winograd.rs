//! When Winograd's method suits a layer on a CPU, and how `cl/conv/winograd.cl` divides it.

use super::geometry::Problem;
use crate::Properties;

pub(super) const POINTS: usize = 36;
pub(super) const CHUNK: usize = 64;
pub(super) const AT_ONCE: usize = 6;
/// With fewer channels or filters than this, the transforms cost more than they save.
const FEWEST: usize = 16;
/// A job's filters share one transform of the input, and their sums stay in the second cache.
const JOB_FILTERS: usize = 128;
/// Transformed filters of more floats than this come from memory, and so more tiles share each reading.
const CACHED_WEIGHTS: usize = 1 << 20;

pub(super) fn suits(problem: &Problem) -> bool {
    let is_dense = (problem.settings.strides, problem.settings.dilations) == ([1; 2], [1; 2]);
    let is_wide = problem.group_channels().min(problem.group_filters()) >= FEWEST;
    problem.formula.is_float() && problem.filter_size == [3; 2] && is_dense && is_wide
}

/// Whether the tiles are full enough, and enough to pay for reading four times the weights.
pub(super) fn pays(problem: &Problem) -> bool {
    tiles(problem) >= 2 * AT_ONCE && 2 * problem.pixels() >= 16 * tiles(problem)
}

fn tiles(problem: &Problem) -> usize {
    problem.batch * problem.out_size[0].div_ceil(4) * problem.out_size[1].div_ceil(4)
}

pub(super) struct Jobs {
    pub(super) tiles: usize,
    pub(super) panels: usize,
    pub(super) items: usize,
    /// Floats for each work-item.
    pub(super) scratch: usize,
}

impl Jobs {
    pub(super) fn new(device: &Properties, problem: &Problem, width: usize, vectors: usize) -> Self {
        let (panel, all_tiles, units) = (width * vectors, tiles(problem), device.compute_units.max(1));
        let is_cached = POINTS * problem.group_channels() * problem.group_filters() <= CACHED_WEIGHTS;
        let blocks = all_tiles.div_ceil(AT_ONCE * if is_cached { 3 } else { 6 });
        let tiles = all_tiles.div_ceil(blocks).next_multiple_of(AT_ONCE);
        let all_panels = problem.group_filters().div_ceil(panel);
        let parts = all_panels.div_ceil((JOB_FILTERS / panel).max(1)).max(units.div_ceil(blocks)).min(all_panels);
        let panels = all_panels.div_ceil(parts);
        let jobs = all_tiles.div_ceil(tiles) * all_panels.div_ceil(panels) * problem.settings.groups;
        let scratch = POINTS * (tiles * (CHUNK + panels * panel) + 2 * width);
        // More work-items than cores even out the load, as far as the limit on workspace allows.
        let room = problem.workspace_limit() / size_of::<f32>();
        Self { tiles, panels, scratch, items: (room / scratch).clamp(units, 4 * units).min(jobs) }
    }
}
