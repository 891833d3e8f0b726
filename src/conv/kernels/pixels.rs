//! `cl/conv/pixels.cl`: convolution for CPUs in NCHW, vectorised over pixels.

use super::direct;
use super::dot::Dot;
use super::plan::Plan;
use super::recipe::{ITEMS_PER_CORE, KernelCall, Recipe, is_width};
use crate::Properties;
use crate::conv::layer::geometry::Problem;

/// The copied input of one block should fill most of the L1 cache, and no more.
const BLOCK_FLOATS: usize = 6 << 10;
/// The limit on a work-item's sums, and so on the filters that share one copy of the input.
const TOTALS_FLOATS: usize = 18 << 10;

pub(crate) fn plan(device: &Properties, problem: &Problem) -> Option<Plan> {
    let (width, count) = (device.vector_width::<f32>(), problem.group_filters());
    // AVX-512 has registers for 24 sums. Other CPUs have 12 left beside two vectors of input, and spill with three.
    let shapes: &[_] = match (width, count) {
        (16, _) => &[(3, 8), (4, 6)],
        (_, ..=16) => &[(2, 6), (2, 4)],
        _ => &[(2, 6)],
    };
    let work = |&(vectors, filters): &(usize, usize)| {
        problem.pixels().next_multiple_of(vectors * width).saturating_mul(count.next_multiple_of(filters))
    };
    let (vectors, filters) = shapes.iter().copied().min_by_key(work)?;
    let suits = !problem.channels_last() && problem.packing_fits(filters, problem.depth());
    suits.then_some(Plan::Pixels { width, vectors, filters })
}

/// Whether the rows are long enough, and the pixels many enough, to beat the kernel that is vectorised over filters.
pub(crate) fn is_preferred(problem: &Problem, width: usize) -> bool {
    4 * flattened(problem).out_size[1] >= width && problem.pixels() >= 2 * width
}

/// A pointwise layer with each image as one long row. Any other layer is unchanged.
fn flattened(problem: &Problem) -> Problem {
    let row = [1, problem.size[0] * problem.size[1]];
    let is_pointwise = (problem.filter_size, problem.settings.strides, problem.pads) == ([1; 2], [1; 2], [0; 4]);
    if is_pointwise && row[1] < 1 << 30 {
        Problem { size: row, out_size: row, ..problem.clone() }
    } else {
        problem.clone()
    }
}

pub(crate) fn recipe(
    device: &Properties,
    problem: &Problem,
    dot: Dot,
    [width, vectors, filters]: [usize; 3],
) -> Option<Recipe> {
    if problem.channels_last()
        || !(is_width(width) && width >= 4 && (1..=64).contains(&vectors.saturating_mul(filters)))
    {
        return None;
    }
    // The input and the sums each get up to half of local memory, and there must be work-items for all cores.
    let (tile, half) = (vectors * width, device.local_memory_bytes / size_of::<f32>() * 7 / 8 / 2);
    let block_depth = (BLOCK_FLOATS.min(half) / (tile + width)).max(1);
    let most_panels = (TOTALS_FLOATS.min(half) / (filters * tile)).max(1);
    let tiles = problem.pixels().div_ceil(tile) * problem.settings.groups;
    let panels = problem.group_filters().div_ceil(filters);
    let items_per_tile = panels.div_ceil(most_panels).max((ITEMS_PER_CORE * device.compute_units).div_ceil(tiles));
    let item_panels = panels.div_ceil(items_per_tile);

    let files = [cl_file!("conv/strided.h"), cl_file!("conv/prefetch_planes.h"), cl_file!("conv/pixels.cl")];
    let source = dot
        .source(device, problem, width, &files)?
        .define("STRIDE_X", problem.settings.strides[1])
        .define("VECTORS", vectors)
        .define("FILTERS", filters)
        .define("BLOCK_DEPTH", block_depth)
        .define("ITEM_PANELS", most_panels);
    let (items, [rows, columns]) = (tiles.saturating_mul(panels.div_ceil(item_panels)), problem.filter_size);
    let convolve = KernelCall { source, name: "convolve_pixels", items, sizes: vec![rows, columns, item_panels] };
    let pack = match dot.per_word {
        1 => direct::pack(problem, [problem.group_filters(), filters, problem.depth()], false),
        per_word => Some(dot.pack(problem, filters, problem.group_channels().next_multiple_of(per_word))),
    };
    Some(Recipe::new(&flattened(problem), convolve, Some(1), pack))
}
