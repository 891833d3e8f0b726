//! When Winograd's method suits a layer on a CPU, and how `cl/conv/winograd.cl` divides it.

use super::vectors::ITEMS_PER_CORE;
use crate::Properties;
use crate::conv::layer::geometry::Problem;
use crate::conv::layer::settings::Math;

pub(crate) const POINTS: usize = 36;
pub(crate) const AT_ONCE: usize = 6;
/// Channels at a time. Half as many cost a twentieth more, in loads and stores of the sums.
const CHUNK: usize = 64;
/// With fewer channels or filters than this, the transforms cost more than they save.
const FEWEST: usize = 16;
/// A job's filters share one transform of the input, and their sums stay in the second cache.
const JOB_FILTERS: usize = 128;
/// Transformed filters of more floats than this come from memory, and so more tiles share each reading.
const CACHED_WEIGHTS: usize = 1 << 20;

pub(crate) fn suits(problem: &Problem) -> bool {
    let is_dense = (problem.settings.strides, problem.settings.dilations) == ([1; 2], [1; 2]);
    let is_wide = problem.group_channels().min(problem.group_filters()) >= FEWEST;
    problem.formula.math != Math::Exact && problem.filter_size == [3; 2] && is_dense && is_wide
}

fn tiles(problem: &Problem) -> usize {
    problem.batch * problem.out_size[0].div_ceil(4) * problem.out_size[1].div_ceil(4)
}

pub(crate) struct Jobs {
    pub(crate) tiles: usize,
    pub(crate) panels: usize,
    pub(super) chunk: usize,
    pub(crate) items: usize,
    /// Floats for each work-item.
    pub(crate) scratch: usize,
    /// Whether the workspace has room for a job on each core that could have one.
    fill_cores: bool,
}

impl Jobs {
    /// The best size of job at which the workspace has room for all cores, or else the smallest.
    pub(crate) fn new(device: &Properties, problem: &Problem, width: usize, vectors: usize) -> Self {
        let (panel, all_tiles, units) = (width * vectors, tiles(problem), device.compute_units.max(1));
        let (all_panels, room) =
            (problem.group_filters().div_ceil(panel), problem.workspace_limit(device) / size_of::<f32>());
        let is_cached = POINTS * problem.group_channels() * problem.group_filters() <= CACHED_WEIGHTS;
        let (fewest_tiles, most_tiles) = if is_cached { (AT_ONCE, 3 * AT_ONCE) } else { (2 * AT_ONCE, 6 * AT_ONCE) };
        let blocks = all_tiles.div_ceil(most_tiles);
        let mut tiles = all_tiles.div_ceil(blocks).next_multiple_of(AT_ONCE);
        let parts = all_panels.div_ceil((JOB_FILTERS / panel).max(1)).max(units.div_ceil(blocks));
        let mut panels = all_panels.div_ceil(parts);
        let mut chunk = CHUNK.min(problem.group_channels().next_multiple_of(width));
        loop {
            let jobs = all_tiles.div_ceil(tiles) * all_panels.div_ceil(panels) * problem.settings.groups;
            let scratch = POINTS * (tiles * (chunk + panels * panel) + 2 * width);
            let fill_cores = room / scratch >= units.min(jobs);
            match fill_cores {
                false if chunk > CHUNK / 2 => chunk = CHUNK / 2,
                // Fewer tiles read the weights more often, and fewer panels transform the input more often.
                false if tiles > fewest_tiles && (is_cached || panels == 1) => tiles -= AT_ONCE,
                false if panels > 1 => panels = panels.div_ceil(2),
                _ => {
                    // More work-items than cores even out the load.
                    let items = (room / scratch).clamp(1, ITEMS_PER_CORE * units).min(jobs);
                    return Self { tiles, panels, chunk, items, scratch, fill_cores };
                }
            }
        }
    }

    pub(crate) fn fit(&self, device: &Properties, problem: &Problem) -> bool {
        self.items * self.scratch * size_of::<f32>() <= problem.workspace_limit(device)
    }

    /// Whether the tiles are also full enough, and enough to pay for reading four times the weights.
    pub(crate) fn pay(&self, problem: &Problem) -> bool {
        self.fill_cores && tiles(problem) >= 2 * AT_ONCE && 2 * problem.pixels() >= 16 * tiles(problem)
    }
}
