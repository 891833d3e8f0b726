//! `cl/conv/layers.cl`: several layers with one [`Plan::Matrix`] in one launch.

use super::implicit_gemm::{self, Tiling};
use super::plan::Plan;
use super::recipe::Recipe;
use crate::Properties;
use crate::conv::layer::geometry::Problem;

/// One layer's part of the launch. `None` if its input would have to be copied first.
pub(crate) fn recipe(device: &Properties, problem: &Problem, plan: Plan) -> Option<Recipe> {
    let Plan::Matrix { tile, team, chunks, stages, split, instruction } = plan else { return None };
    let (tiling, kernel) =
        (Tiling { tile, team, chunks, stages, split }, (cl_file!("conv/layers.cl"), "convolve_layers"));
    let mut recipe = implicit_gemm::with_kernel(device, problem, tiling, instruction, kernel)?;
    // These cost little, and let layers with and without bounds, a residual or a zero point share the program.
    recipe.convolve.source = (recipe.convolve.source)
        .define("HAS_BOUNDS", problem.settings.activation.gate() == 0)
        .define("TAKES_RESIDUAL", true)
        .define("HAS_ZERO_POINT", true);
    recipe.arrange.is_none().then_some(recipe)
}
