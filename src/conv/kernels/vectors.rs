//! `cl/conv/vectors.cl`: convolution for CPUs, vectorised over filters.

use super::direct;
use super::plan::Plan;
use super::recipe::{ITEMS_PER_CORE, KernelCall, Recipe, is_width, layer_source};
use crate::Properties;
use crate::conv::layer::geometry::Problem;

/// The weights of a block this deep fit any L2 cache, and twice the depth runs no faster.
pub(crate) const BLOCK_DEPTH: usize = 256;
/// This many tiles of pixels for each work-item amortise the loading of its filters.
const ITEM_TILES: usize = 16;

pub(crate) fn plan(device: &Properties, problem: &Problem) -> Option<Plan> {
    let filters = problem.group_filters();
    let width = device.vector_width::<f32>().min(filters.next_power_of_two().max(4));
    // Twelve sums, two vectors of weights and a broadcast fill 16 registers; AVX-512 has 32.
    let most = if width == 16 && filters.is_multiple_of(64) { 4 } else { 2 };
    let vectors = filters.div_ceil(width).min(most);
    problem.packing_fits(width * vectors, problem.depth()).then_some(Plan::Vectors { width, vectors, pixels: 6 })
}

/// The plan with tiles of five pixels, if those of six would leave a twentieth more of their sums unused, as in an
/// image of 7 x 7. Fewer than ten sums would wait for each other.
pub(crate) fn with_fewer_pixels(plan: Plan, problem: &Problem) -> Option<Plan> {
    let Plan::Vectors { width, vectors, pixels } = plan else { return None };
    let [own, fewer] = [pixels, 5].map(|tile| problem.pixels().next_multiple_of(tile));
    (vectors >= 2 && problem.pixels() > 2 * pixels && 21 * fewer <= 20 * own).then_some(Plan::Vectors {
        width,
        vectors,
        pixels: 5,
    })
}

pub(crate) fn recipe(device: &Properties, problem: &Problem, [width, vectors, pixels]: [usize; 3]) -> Option<Recipe> {
    if !(is_width(width) && (1..=64).contains(&vectors.saturating_mul(pixels))) {
        return None;
    }
    // A work-item's sums must fit local memory, and there must be work-items for all cores.
    let panel = width * vectors;
    let most_tiles = (device.local_memory_bytes * 7 / 8 / (pixels * panel * size_of::<f32>())).clamp(1, ITEM_TILES);
    let tiles = problem.pixels().div_ceil(pixels);
    let panels = problem.group_filters().div_ceil(panel) * problem.settings.groups;
    let items_per_panel = tiles.div_ceil(most_tiles).max((ITEMS_PER_CORE * device.compute_units).div_ceil(panels));
    let item_tiles = tiles.div_ceil(items_per_panel);

    let source = layer_source(&[cl_file!("conv/vectors.cl")], &problem.settings, &problem.formula)
        .define("WIDTH", width)
        .define("VECTORS", vectors)
        .define("PIXELS", pixels)
        .define("BLOCK_DEPTH", BLOCK_DEPTH)
        .define("ITEM_TILES", most_tiles);
    let (items, [rows, columns]) = (tiles.div_ceil(item_tiles).saturating_mul(panels), problem.filter_size);
    let convolve = KernelCall { source, name: "convolve_vectors", items, sizes: vec![rows, columns, item_tiles] };
    let pack = direct::pack(problem, [problem.group_filters(), panel, problem.depth()], false);
    Some(Recipe::new(problem, convolve, Some(1), pack).storing_once())
}
