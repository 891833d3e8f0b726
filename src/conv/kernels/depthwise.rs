//! `cl/conv/depthwise.cl`, and what the other two depthwise kernels share with it.

use super::direct;
use super::dot::Dot;
use super::plan::Plan;
use super::recipe::{KernelCall, Recipe, is_width, with_filter_size, with_sm80};
use crate::Properties;
use crate::conv::layer::geometry::Problem;
use crate::driver::{Source, SourceFile};

/// The kernels are unrolled over the input under a patch of outputs, and keep the filter in registers.
const MOST_UNROLLED_INPUTS: usize = 256;
const MOST_UNROLLED_TAPS: usize = 49;

/// With vectors of up to `widest` channels, and `patch` or a smaller one.
pub(crate) fn plan(problem: &Problem, widest: usize, patch: [usize; 2]) -> Option<Plan> {
    let width = if takes_vectors(problem) { widest.min(1 << problem.filters.trailing_zeros()) } else { 1 };
    let patch = [patch, [2, 2], [1, 1]].into_iter().find(|&patch| patch_fits(problem, patch))?;
    Some(Plan::Depthwise { width, patch })
}

pub(crate) fn recipe(device: &Properties, problem: &Problem, width: usize, patch: [usize; 2]) -> Option<Recipe> {
    let has_vectors = takes_vectors(problem) && is_width(width) && problem.filters.is_multiple_of(width);
    if !(patch_fits(problem, patch) && (width == 1 || has_vectors)) {
        return None;
    }
    let source =
        patch_source(device, problem, cl_file!("conv/depthwise.cl"), width, patch[0])?.define("COLUMNS", patch[1]);
    let items = patches(problem, patch, problem.filters / width)?;
    Some(Recipe::new(
        problem,
        KernelCall { source, name: "convolve_depthwise", items, sizes: vec![] },
        None,
        pack(problem),
    ))
}

fn takes_vectors(problem: &Problem) -> bool {
    problem.channels_last() && problem.group_filters() == 1
}

pub(super) fn suits(problem: &Problem) -> bool {
    problem.group_channels() == 1 && problem.taps() <= MOST_UNROLLED_TAPS
}

pub(super) fn patch_fits(problem: &Problem, patch: [usize; 2]) -> bool {
    let (strides, dilations) = (problem.settings.strides, problem.settings.dilations);
    let side = |axis: usize| (patch[axis] - 1) * strides[axis] + (problem.filter_size[axis] - 1) * dilations[axis] + 1;
    suits(problem)
        && patch.iter().all(|length| (1..=MOST_UNROLLED_INPUTS).contains(length))
        && side(0).saturating_mul(side(1)) <= MOST_UNROLLED_INPUTS
}

/// The patches that cover `planes` planes of each output image; `None` if an `int` cannot count them.
pub(super) fn patches(problem: &Problem, [rows, columns]: [usize; 2], planes: usize) -> Option<usize> {
    let per_plane = problem.out_size[0].div_ceil(rows) * problem.out_size[1].div_ceil(columns);
    Some(problem.batch * per_plane * planes).filter(|&count| count < 1 << 31)
}

pub(super) fn patch_source(
    device: &Properties,
    problem: &Problem,
    file: SourceFile,
    width: usize,
    rows: usize,
) -> Option<Source> {
    let source = Dot::for_whole_lanes(device, problem, width).source(device, problem, width, &[file])?;
    Some(with_patch(source, device, problem, rows))
}

pub(super) fn with_patch(source: Source, device: &Properties, problem: &Problem, rows: usize) -> Source {
    let settings = &problem.settings;
    with_sm80(with_filter_size(source, problem.filter_size), device, problem)
        .define("IS_ALIGNED", true)
        .define("ROWS", rows)
        .define("STRIDE_Y", settings.strides[0])
        .define("STRIDE_X", settings.strides[1])
        .define("DILATION_Y", settings.dilations[0])
        .define("DILATION_X", settings.dilations[1])
}

/// Packs all filters in one panel, tap by tap.
pub(super) fn pack(problem: &Problem) -> Option<KernelCall> {
    direct::pack(problem, [problem.filters, problem.filters, problem.taps()], false)
}
