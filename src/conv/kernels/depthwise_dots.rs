//! `cl/conv/depthwise_dots.cl`: the plan [`Plan::DepthwiseDots`].

use super::depthwise::{pack, patch_fits, patches, with_patch};
use super::plan::{Instruction, Plan};
use super::recipe::{KernelCall, Recipe, layer_source};
use crate::Properties;
use crate::conv::layer::geometry::Problem;

const WIDTH: usize = 4;
/// The words of input and of shifted filters that a work-item keeps in registers.
const MOST_WORDS: usize = 96;

fn fits(device: &Properties, problem: &Problem, patch: [usize; 2], instruction: Instruction) -> bool {
    let (Problem { settings, formula, filter_size, .. }, [_, columns]) = (problem, patch);
    let side = |axis: usize| {
        (patch[axis] - 1) * settings.strides[axis] + (filter_size[axis] - 1) * settings.dilations[axis] + 1
    };
    (instruction == Instruction::Portable || instruction == Instruction::Dp4a && instruction.runs_on(device, problem))
        && !formula.is_float()
        && !formula.has_weight_zero_points()
        && formula.input_holds_zero_point()
        && problem.channels_last()
        && problem.group_filters() == 1
        && problem.filters.is_multiple_of(WIDTH)
        && patch_fits(problem, patch)
        && side(0) * side(1) + filter_size[0] * columns * side(1).next_multiple_of(WIDTH) <= MOST_WORDS
}

/// Tall patches load fewer lines twice, so they come first if they still fill the device.
pub(crate) fn plans(device: &Properties, problem: &Problem, instruction: Instruction) -> Vec<Plan> {
    let mut all = Vec::from([[8, 2], [4, 2], [2, 2]]);
    all.retain(|&patch| fits(device, problem, patch, instruction));
    let items = |patch| patches(problem, patch, problem.filters / WIDTH).unwrap_or(0);
    let is_few = |patch| items(patch) < 512 * device.compute_units;
    all.sort_by_key(|&patch| if is_few(patch) { patch[0] } else { 0 });
    all.into_iter().map(|patch| Plan::DepthwiseDots { patch, instruction }).collect()
}

pub(crate) fn recipe(
    device: &Properties,
    problem: &Problem,
    patch: [usize; 2],
    instruction: Instruction,
) -> Option<Recipe> {
    let items = patches(problem, fits(device, problem, patch, instruction).then_some(patch)?, problem.filters / WIDTH)?;
    let files = [cl_file!("conv/words.h"), cl_file!("conv/products.h"), cl_file!("conv/depthwise_dots.cl")];
    let source = with_patch(layer_source(&files, &problem.settings, &problem.formula), device, problem, patch[0])
        .define("WIDTH", WIDTH)
        .define("COLUMNS", patch[1])
        .define("INSTRUCTION", instruction as u32)
        .define("SIGNED_INPUT", problem.formula.has_signed_input());
    let convolve = KernelCall { source, name: "convolve_depthwise_dots", items, sizes: vec![] };
    Some(Recipe::new(problem, convolve, None, pack(problem)))
}
