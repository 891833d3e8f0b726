//! `cl/conv/direct.cl`: the kernel that takes any layer, and the packing of filters in panels.

use super::recipe::{KernelCall, Recipe, layer_source, with_filter_size, without_activation};
use crate::conv::layer::formula::Formula;
use crate::conv::layer::geometry::Problem;
use crate::conv::layer::settings::Settings;
use crate::driver::Source;

/// The program that is built before the filters are known. 3 x 3 is the size most likely to be needed again.
pub(crate) fn general_source(settings: &Settings, formula: &Formula) -> Source {
    with_filter_size(layer_source(&[cl_file!("conv/direct.cl")], settings, formula), [3, 3])
}

fn source(problem: &Problem) -> Source {
    with_filter_size(general_source(&problem.settings, &problem.formula), problem.filter_size)
        .define("HAS_LONG_SUMS", problem.has_long_sums())
}

pub(crate) fn recipe(problem: &Problem) -> Recipe {
    let items = problem.pixels() * problem.filters;
    Recipe::new(
        problem,
        KernelCall { source: source(problem), name: "convolve_direct", items, sizes: vec![] },
        None,
        None,
    )
}

/// Packs each `set` of filters in panels of `panel` filters, with their depth padded to `depth`.
pub(super) fn pack(problem: &Problem, [set, panel, depth]: [usize; 3], is_winograd: bool) -> Option<KernelCall> {
    let items = (problem.filters / set * set.next_multiple_of(panel)).saturating_mul(depth);
    let sizes = vec![set, panel, depth, is_winograd.into()];
    Some(KernelCall { source: without_activation(source(problem)), name: "pack_filters", items, sizes })
}
