//! `cl/conv/winograd.cl`: Winograd's F(4 x 4, 3 x 3) for CPUs.

use super::plan::Plan;
use super::recipe::{ITEMS_PER_CORE, KernelCall, Recipe, is_width, layer_source};
use super::{direct, vectors};
use crate::Properties;
use crate::conv::layer::formula::Math;
use crate::conv::layer::geometry::{MOST_PACKING_WASTE, Problem};

/// The values in a transformed tile of 6 x 6.
const POINTS: usize = 36;
/// The tiles whose sums are in registers together.
const REGISTER_TILES: usize = 6;
/// The channels in a block. Half as many are 5% slower, since the sums are loaded and stored more often.
const BLOCK_DEPTH: usize = 64;
/// With fewer channels or filters than this, the transforms cost more than they save.
const FEWEST_CHANNELS: usize = 16;
/// A job's filters share one transform of the input, and the sums of this many stay in the L2 cache.
const JOB_FILTERS: usize = 128;
/// Transformed filters of more floats than this do not stay in the cache, so a job takes more tiles to share them.
const CACHED_WEIGHTS: usize = 1 << 20;

/// The plan, and whether it should be the default: its tiles must be at least half full, and many enough to make up
/// for reading four times the weights.
pub(crate) fn plan(device: &Properties, problem: &Problem) -> Option<(Plan, bool)> {
    let Plan::Vectors { width, vectors, .. } = vectors::plan(device, problem)? else { return None };
    let takes_layer = suits(problem) && 3 * problem.filters * problem.depth() <= MOST_PACKING_WASTE;
    let jobs = takes_layer.then(|| Jobs::new(device, problem, width, vectors))?;
    let is_preferred =
        jobs.fill_cores && tiles(problem) >= 2 * REGISTER_TILES && problem.pixels() >= 8 * tiles(problem);
    let fits = jobs.items * jobs.item_floats * size_of::<f32>() <= problem.workspace_limit(device);
    fits.then_some((Plan::Winograd { width, vectors }, is_preferred))
}

pub(crate) fn recipe(device: &Properties, problem: &Problem, width: usize, vectors: usize) -> Option<Recipe> {
    let is_valid = suits(problem) && is_width(width) && (1..=8).contains(&vectors);
    let jobs = is_valid.then(|| Jobs::new(device, problem, width, vectors))?;
    let source = layer_source(&[cl_file!("conv/winograd.cl")], &problem.settings, &problem.formula)
        .define("WIDTH", width)
        .define("VECTORS", vectors)
        .define("REGISTER_TILES", REGISTER_TILES);
    let convolve = KernelCall { source, name: "convolve_winograd", items: jobs.items, sizes: jobs.size.into() };
    let pack =
        direct::pack(problem, [problem.group_filters(), width * vectors, POINTS * problem.group_channels()], true);
    Some(Recipe { scratch: Some(jobs.items * jobs.item_floats), ..Recipe::new(problem, convolve, Some(1), pack) })
}

fn suits(problem: &Problem) -> bool {
    let is_dense = (problem.settings.strides, problem.settings.dilations) == ([1; 2], [1; 2]);
    let is_wide = problem.group_channels().min(problem.group_filters()) >= FEWEST_CHANNELS;
    problem.formula.math != Math::Exact && problem.filter_size == [3; 2] && is_dense && is_wide
}

fn tiles(problem: &Problem) -> usize {
    problem.batch * problem.out_size[0].div_ceil(4) * problem.out_size[1].div_ceil(4)
}

/// How the layer is divided into jobs, and those among work-items.
struct Jobs {
    /// A job's tiles and panels of filters, and the channels that it takes at a time.
    size: [usize; 3],
    items: usize,
    /// The scratch of each work-item.
    item_floats: usize,
    /// Whether the scratch has room for a work-item on every core, or for every job if they are fewer.
    fill_cores: bool,
}

impl Jobs {
    /// Starts from the fastest size of job, and shrinks it until the scratch has room for all cores.
    fn new(device: &Properties, problem: &Problem, width: usize, vectors: usize) -> Self {
        let (panel, all_tiles, cores) = (width * vectors, tiles(problem), device.compute_units.max(1));
        let all_panels = problem.group_filters().div_ceil(panel);
        let most_floats = problem.workspace_limit(device) / size_of::<f32>();
        let is_cached = POINTS * problem.group_channels() * problem.group_filters() <= CACHED_WEIGHTS;
        let fewest_tiles = if is_cached { REGISTER_TILES } else { 2 * REGISTER_TILES };
        let blocks = all_tiles.div_ceil(3 * fewest_tiles);
        let mut tiles = all_tiles.div_ceil(blocks).next_multiple_of(REGISTER_TILES);
        let parts = all_panels.div_ceil((JOB_FILTERS / panel).max(1)).max(cores.div_ceil(blocks));
        let mut panels = all_panels.div_ceil(parts);
        let mut depth = BLOCK_DEPTH.min(problem.group_channels().next_multiple_of(width));
        loop {
            let jobs = all_tiles.div_ceil(tiles) * all_panels.div_ceil(panels) * problem.settings.groups;
            let item_floats = POINTS * (tiles * (depth + panels * panel) + 2 * width);
            let fill_cores = most_floats / item_floats >= cores.min(jobs);
            match fill_cores {
                false if depth > BLOCK_DEPTH / 2 => depth = BLOCK_DEPTH / 2,
                // Fewer tiles read the weights more often, and fewer panels transform the input more often.
                false if tiles > fewest_tiles && (is_cached || panels == 1) => tiles -= REGISTER_TILES,
                false if panels > 1 => panels = panels.div_ceil(2),
                _ => {
                    let items = (most_floats / item_floats).clamp(1, ITEMS_PER_CORE * cores).min(jobs);
                    return Self { size: [tiles, panels, depth], items, item_floats, fill_cores };
                }
            }
        }
    }
}
