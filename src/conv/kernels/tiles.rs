//! `cl/conv/tiles.cl`: the implicit matrix product for GPUs without matrix units.

use super::direct;
use super::plan::Plan;
use super::recipe::{KernelCall, Recipe, layer_source};
use crate::Properties;
use crate::conv::layer::geometry::{LARGEST_EXTENT, Problem};

/// The `tile`, `item` and `depth` of each plan, and the fraction of the peak rate that it reached on a full H100.
const TILINGS: [([usize; 2], [usize; 2], usize, f64); 5] = [
    ([64, 64], [8, 8], 16, 0.62),
    ([128, 64], [8, 8], 8, 0.55),
    ([64, 64], [8, 4], 16, 0.52),
    ([128, 32], [8, 4], 8, 0.44),
    ([64, 16], [4, 4], 8, 0.34),
];
/// The fraction of their speed that the deeper tiles lose when channels are gathered singly and not in fours.
const UNPACKED_LOSS: f64 = 0.15;
/// With fewer work-items than this, a compute unit cannot hide their latencies.
const FULL_OCCUPANCY: f64 = 384.0;

/// The tilings that the device can run, fastest first by an estimate.
pub(crate) fn plans(device: &Properties, problem: &Problem) -> Vec<Plan> {
    let mut timed = Vec::new();
    for (tile @ [pixels, filters], item, depth, efficiency) in TILINGS {
        let group_size = pixels / item[0] * (filters / item[1]);
        let local_bytes = 2 * depth * (pixels + 4 + filters) * size_of::<f32>();
        if group_size > device.max_group_size
            || local_bytes > device.local_memory_bytes
            || !problem.packing_fits(filters, problem.depth().next_multiple_of(depth))
        {
            continue;
        }
        let waves = problem.work_groups(tile).div_ceil(device.compute_units.max(1));
        let occupancy = ((waves * group_size) as f64 / FULL_OCCUPANCY).sqrt().min(1.0);
        let gather = if depth > 8 && !problem.group_channels().is_multiple_of(4) { 1.0 - UNPACKED_LOSS } else { 1.0 };
        let products = (waves * pixels * filters) as f64 * problem.depth().next_multiple_of(depth) as f64;
        timed.push((products / (efficiency * occupancy * gather), Plan::Tiles { tile, item, depth }));
    }
    timed.sort_by(|a, b| a.0.total_cmp(&b.0));
    timed.into_iter().map(|(_, plan)| plan).collect()
}

pub(crate) fn recipe(problem: &Problem, tile: [usize; 2], item: [usize; 2], depth: usize) -> Option<Recipe> {
    TILINGS.iter().find(|known| (known.0, known.1, known.2) == (tile, item, depth))?;
    let pack = if problem.group_channels().is_multiple_of(4) { 4 } else { 1 };
    let (steps, group_size) = (problem.depth().div_ceil(depth), tile[0] / item[0] * (tile[1] / item[1]));
    // The table of taps describes the filter, so one program serves all filter sizes.
    let source = layer_source(&[cl_file!("conv/tiles.cl")], &problem.settings, &problem.formula)
        .define("WIDTH", 4)
        .define("IS_ALIGNED", true)
        .define("TILE_PIXELS", tile[0])
        .define("TILE_FILTERS", tile[1])
        .define("TILE_DEPTH", depth)
        .define("ITEM_PIXELS", item[0])
        .define("ITEM_FILTERS", item[1])
        .define("PACK", pack);
    let items = problem.work_groups(tile).saturating_mul(group_size);
    let convolve = KernelCall { source, name: "convolve_tiles", items, sizes: vec![steps] };
    let pack_filters = direct::pack(problem, [problem.group_filters(), tile[1], steps * depth], false);
    // The kernel reads the table one step ahead.
    let taps = (0..(steps + 1) * depth).step_by(pack).flat_map(|index| tap_entry(problem, index));
    let taps = Some(taps.map(|value| value as i32).collect());
    Some(Recipe { taps, ..Recipe::new(problem, convolve, Some(group_size), pack_filters) })
}

/// (input offset, dy, dx, 0) for an index along the depth. Past the last tap, it lies outside every image.
fn tap_entry(problem: &Problem, index: usize) -> [usize; 4] {
    let (tap, channel) = (index / problem.group_channels(), index % problem.group_channels());
    if tap >= problem.taps() {
        return [0, 2 * LARGEST_EXTENT, 0, 0];
    }
    let ([height, width], columns, dilations) = (problem.size, problem.filter_size[1], problem.settings.dilations);
    let (channel_step, pixel_step) = if problem.channels_last() { (1, problem.channels) } else { (height * width, 1) };
    let (dy, dx) = (tap / columns * dilations[0], tap % columns * dilations[1]);
    [channel * channel_step + (dy * width + dx) * pixel_step, dy, dx, 0]
}
