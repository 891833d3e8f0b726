//! Convolution for CPUs where groups are narrow, as in ResNeXt: `cl/conv/narrow_groups.cl` in NHWC, and
//! `cl/conv/narrow_planes.cl` in NCHW.

use super::direct;
use super::dot::Dot;
use super::plan::Plan;
use super::recipe::{KernelCall, Recipe, is_width};
use crate::Properties;
use crate::conv::layer::geometry::Problem;

/// From 16 filters a group on, the kernels for dense layers are as fast.
const MOST_FILTERS: usize = 8;
/// Each output is one running sum, which in `f32` loses accuracy with its depth. A deeper layer also repays a copy.
const MOST_DEPTH: usize = 512;

fn suits(problem: &Problem, width: usize) -> bool {
    let (channels, filters) = (problem.group_channels(), problem.group_filters());
    let fills_vectors = channels == filters && width.is_multiple_of(channels) && problem.channels.is_multiple_of(width);
    let is_narrow =
        problem.settings.groups > 1 && channels > 1 && filters <= MOST_FILTERS && problem.depth() <= MOST_DEPTH;
    is_narrow && is_width(width) && if problem.channels_last() { fills_vectors } else { width >= 4 }
}

pub(crate) fn plan(device: &Properties, problem: &Problem) -> Option<Plan> {
    let native = device.vector_width::<f32>();
    let width =
        if problem.channels_last() { native.min(1 << problem.channels.trailing_zeros().min(4)) } else { native };
    // AVX-512 has registers for 24 sums, and other CPUs for 12.
    let vectors = (if native == 16 { 24 } else { 12 } / problem.group_filters()).clamp(1, 4);
    suits(problem, width).then_some(Plan::NarrowGroups { width, vectors })
}

/// Whether the layer gives each core a work-item and, in NCHW, fills half of a vector.
pub(crate) fn is_preferred(device: &Properties, problem: &Problem) -> bool {
    items(problem) >= device.compute_units
        && (problem.channels_last() || 2 * problem.out_size[1] + 2 >= device.vector_width::<f32>())
}

fn items(problem: &Problem) -> usize {
    problem.batch * if problem.channels_last() { problem.out_size[0] } else { problem.settings.groups }
}

pub(crate) fn recipe(device: &Properties, problem: &Problem, width: usize, vectors: usize) -> Option<Recipe> {
    if !(suits(problem, width) && (1..=8).contains(&vectors)) {
        return None;
    }
    let (dot, filters, sizes) =
        (Dot::for_whole_lanes(device, problem, width), problem.group_filters(), problem.filter_size.into());
    if !problem.channels_last() {
        let source =
            dot.source(device, problem, width, &[cl_file!("conv/strided.h"), cl_file!("conv/narrow_planes.cl")])?;
        let source = source
            .define("FILTERS", filters)
            .define("VECTORS", vectors)
            .define("STRIDE_X", problem.settings.strides[1]);
        let convolve = KernelCall { source, name: "convolve_narrow_planes", items: items(problem), sizes };
        return Some(Recipe::new(
            problem,
            convolve,
            Some(1),
            direct::pack(problem, [filters, filters, problem.depth()], false),
        ));
    }
    let source = dot.source(device, problem, width, &[cl_file!("conv/narrow_groups.cl")])?;
    let source = source.define("GROUP", filters).define("PIXELS", vectors);
    let weights = problem.filters * problem.depth();
    let pack =
        KernelCall { source: source.clone(), name: "pack_narrow_groups", items: weights, sizes: vec![problem.taps()] };
    let convolve = KernelCall { source, name: "convolve_narrow_groups", items: items(problem), sizes };
    Some(Recipe::new(problem, convolve, Some(1), Some(pack)))
}
