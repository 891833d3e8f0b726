//! `cl/conv/depthwise_rows.cl`: depthwise convolution for CPUs in NCHW.

use super::depthwise::{pack, suits};
use super::dot::Dot;
use super::plan::Plan;
use super::recipe::{KernelCall, Recipe, is_width, with_filter_size};
use crate::Properties;
use crate::conv::layer::geometry::Problem;

pub(crate) fn plan(problem: &Problem, width: usize) -> Option<Plan> {
    (suits(problem) && !problem.channels_last() && is_width(width) && width >= 4)
        .then_some(Plan::DepthwiseRows { width })
}

pub(crate) fn recipe(device: &Properties, problem: &Problem, width: usize) -> Option<Recipe> {
    plan(problem, width)?;
    let files = [cl_file!("conv/strided.h"), cl_file!("conv/depthwise_rows.cl")];
    let source = Dot::for_whole_lanes(device, problem, width).source(device, problem, width, &files)?;
    let source = with_filter_size(source, problem.filter_size).define("STRIDE_X", problem.settings.strides[1]);
    let items = problem.batch * problem.filters;
    let convolve = KernelCall { source, name: "convolve_depthwise_rows", items, sizes: vec![] };
    Some(Recipe::new(problem, convolve, Some(1), pack(problem)))
}
