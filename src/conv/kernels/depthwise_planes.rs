//! `cl/conv/depthwise_planes.cl`: depthwise convolution for GPUs in NCHW.

use super::depthwise::{pack, patch_fits, patch_source, patches};
use super::plan::Plan;
use super::recipe::{KernelCall, Recipe, is_width};
use crate::Properties;
use crate::conv::layer::geometry::Problem;

pub(crate) fn plan(problem: &Problem) -> Option<Plan> {
    // Vectors of eight make bytes a tenth faster. Halves gain nothing, and eight floats would exceed 16 bytes.
    let widths = [8, 4, 2].into_iter().skip(usize::from(problem.formula.output_bytes > 1));
    let mut sizes = widths.flat_map(|width| [8, 4, 2].map(|rows| (width, rows)));
    sizes.find(|&(width, rows)| suits(problem, width, rows)).map(|(width, rows)| Plan::DepthwisePlanes { width, rows })
}

fn suits(problem: &Problem, width: usize, rows: usize) -> bool {
    let divides_rows = problem.size[1].is_multiple_of(width) && problem.out_size[1].is_multiple_of(width);
    !problem.channels_last() && is_width(width) && divides_rows && patch_fits(problem, [rows, width])
}

pub(crate) fn recipe(device: &Properties, problem: &Problem, width: usize, rows: usize) -> Option<Recipe> {
    let items = suits(problem, width, rows).then(|| patches(problem, [rows, width], problem.filters))??;
    let source = patch_source(device, problem, cl_file!("conv/depthwise_planes.cl"), width, rows)?
        .define("LEFT_SKIP", problem.pads[1].wrapping_neg() % width);
    let convolve = KernelCall { source, name: "convolve_depthwise_planes", items, sizes: vec![] };
    Some(Recipe::new(problem, convolve, None, pack(problem)))
}
