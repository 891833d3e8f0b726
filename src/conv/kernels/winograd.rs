//! `cl/conv/winograd.cl`: Winograd's F(4 x 4, 3 x 3) for CPUs.

use super::plan::Plan;
use super::recipe::{KernelCall, Recipe, is_width, layer_source};
use super::{direct, vectors};
use crate::Properties;
use crate::conv::layer::formula::Math;
use crate::conv::layer::geometry::{MOST_PACKING_WASTE, Problem};

/// The values in a transformed tile of 6 x 6.
const POINTS: usize = 36;
/// The tiles whose sums are in registers together.
const REGISTER_TILES: usize = 6;
/// With fewer channels or filters than this, the transforms cost more than they save.
const FEWEST_CHANNELS: usize = 16;
/// A work-item's filters share one transform of the input, and more than this gain nothing.
const MOST_FILTERS: usize = 128;
/// Transformed filters of more floats than this do not stay in the cache, and are no faster to read than to compute.
const CACHED_WEIGHTS: usize = 1 << 20;
/// The largest block needs no more.
const MOST_SCRATCH_FLOATS: usize = 288 << 10;

/// The plans, the better one first, each with whether it should beat the plain sum.
pub(crate) fn plans(device: &Properties, problem: &Problem) -> Vec<(Plan, bool)> {
    let Some(Plan::Vectors { width, vectors, .. }) = vectors::plan(device, problem).filter(|_| suits(problem)) else {
        return Vec::new();
    };
    let products = problem.pixels() as f64 * (problem.depth() * problem.filters.div_ceil(width)) as f64;
    let plain_cycles = products / 2.0 / device.compute_units.max(1) as f64;
    let plan = |is_fused: bool| {
        let fits = is_fused || 3 * problem.filters * problem.depth() <= MOST_PACKING_WASTE;
        let block = Block::fastest(device, problem, [width, vectors], is_fused).filter(|_| fits)?;
        Some((Plan::Winograd { width, vectors, is_fused }, block.cycles < 0.85 * plain_cycles))
    };
    [!is_cached(problem), is_cached(problem)].into_iter().filter_map(plan).collect()
}

pub(crate) fn recipe(
    device: &Properties,
    problem: &Problem,
    [width, vectors]: [usize; 2],
    is_fused: bool,
) -> Option<Recipe> {
    let is_valid = suits(problem) && is_width(width) && (1..=8).contains(&vectors);
    let block = is_valid.then(|| Block::fastest(device, problem, [width, vectors], is_fused))??;
    let source = layer_source(&[cl_file!("conv/winograd.cl")], &problem.settings, &problem.formula)
        .define("WIDTH", width)
        .define("VECTORS", vectors)
        .define("REGISTER_TILES", REGISTER_TILES)
        .define("BLOCK_DEPTH", block.depth)
        .define("IS_FUSED", is_fused)
        .define("SCRATCH_FLOATS", scratch_floats(device));
    let sizes = vec![block.tiles, block.panels];
    let convolve = KernelCall { source, name: "convolve_winograd", items: block.items, sizes };
    let depth = if is_fused { problem.depth() } else { POINTS * problem.group_channels() };
    let pack = direct::pack(problem, [problem.group_filters(), width * vectors, depth], !is_fused);
    Some(Recipe::new(problem, convolve, Some(1), pack).storing_once())
}

fn suits(problem: &Problem) -> bool {
    let is_dense = (problem.settings.strides, problem.settings.dilations) == ([1; 2], [1; 2]);
    let is_wide = problem.group_channels().min(problem.group_filters()) >= FEWEST_CHANNELS;
    problem.formula.math != Math::Exact && problem.filter_size == [3; 2] && is_dense && is_wide
}

fn is_cached(problem: &Problem) -> bool {
    POINTS * problem.group_channels() * problem.group_filters() <= CACHED_WEIGHTS
}

fn scratch_floats(device: &Properties) -> usize {
    MOST_SCRATCH_FLOATS.min(device.local_memory_bytes * 7 / 8 / size_of::<f32>())
}

/// What one work-item takes.
struct Block {
    tiles: usize,
    /// Of filters.
    panels: usize,
    /// The channels at a time.
    depth: usize,
    items: usize,
    /// A rough count, for the core that ends last.
    cycles: f64,
}

impl Block {
    /// Of those that fit the scratch.
    fn fastest(device: &Properties, problem: &Problem, [width, vectors]: [usize; 2], is_fused: bool) -> Option<Self> {
        let all_tiles = problem.batch * problem.out_size[0].div_ceil(4) * problem.out_size[1].div_ceil(4);
        let (panel, channels) = (width * vectors, problem.group_channels() as f64);
        let all_panels = problem.group_filters().div_ceil(panel);
        // The cycles to have a vector of transformed filters at hand. Where they are many, more tiles share them.
        let (fetch, most_tiles) = if is_fused || !is_cached(problem) { (170.0, 36) } else { (40.0, 18) };
        let block = |tiles: usize, panels: usize, depth: usize| {
            let filters = if is_fused { 6 * (depth * panel + width) } else { 0 };
            let fits = POINTS * (tiles * (depth + panels * panel) + 2 * width) + filters <= scratch_floats(device);
            let items = all_tiles.div_ceil(tiles) * all_panels.div_ceil(panels) * problem.settings.groups;
            // Two products a cycle, and a load and a store of the sums for each block of channels.
            let products = (POINTS / 2) as f64 * (1.0 + 4.0 / depth as f64);
            let (own_tiles, own_vectors) = (tiles as f64, (panels * vectors) as f64);
            let transforms = own_tiles * (160.0 * channels / width as f64 + 200.0 * own_vectors);
            let each = channels * own_vectors * (own_tiles * products + fetch) + transforms;
            let cycles = each * items.div_ceil(device.compute_units.max(1)) as f64;
            fits.then_some(Self { tiles, panels, depth, items, cycles })
        };
        let sizes = (REGISTER_TILES..=most_tiles)
            .step_by(REGISTER_TILES)
            .flat_map(|tiles| (1..=(MOST_FILTERS / panel).clamp(1, all_panels)).map(move |panels| (tiles, panels)));
        let blocks = sizes.flat_map(|(tiles, panels)| [64, 32, 16, width].map(|depth| block(tiles, panels, depth)));
        blocks.flatten().min_by(|a, b| a.cycles.total_cmp(&b.cycles))
    }
}
