//! Convolution of integers for CPUs by dot products: `cl/conv/dots.cl` in NHWC, and `cl/conv/pixels.cl` in NCHW.

use super::dot::Dot;
use super::plan::{Instruction, Plan};
use super::recipe::{ITEMS_PER_CORE, KernelCall, Recipe, is_width};
use super::{pixels, vectors};
use crate::Properties;
use crate::conv::layer::geometry::Problem;

/// A work-item's copy of its input should leave most of the L2 cache to a panel of filters.
const LOCAL_BYTES: usize = 256 << 10;
/// This many pixels for each work-item amortise the loading of its filters.
const ITEM_PIXELS: usize = 96;
/// The words in a cache line, and in the widest vector.
const LINE: usize = 16;

/// A plan for each of the processor's dot products that the layer allows, fastest first, or else for each portable one.
/// The sums fill the registers as those of floats do.
pub(crate) fn plans(device: &Properties, problem: &Problem, is_native: bool) -> Vec<Plan> {
    let plain = if problem.channels_last() { vectors::plan(device, problem) } else { pixels::plan(device, problem) };
    let Some(Plan::Vectors { width, vectors, pixels: rows } | Plan::Pixels { width, vectors, filters: rows }) = plain
    else {
        return Vec::new();
    };
    let usable = Dot::all(device, problem, width)
        .into_iter()
        .filter(|dot| (dot.instruction != Instruction::Portable) == is_native)
        .filter(|&dot| recipe(device, problem, dot, [width, vectors, rows]).is_some());
    usable.map(|Dot { instruction, per_word }| Plan::Dots { instruction, per_word, width, vectors, rows }).collect()
}

pub(crate) fn recipe(device: &Properties, problem: &Problem, dot: Dot, sizes: [usize; 3]) -> Option<Recipe> {
    let [width, vectors, rows] = sizes;
    if !(dot.per_word > 1 && is_width(width) && width >= 4 && (1..=64).contains(&vectors.saturating_mul(rows))) {
        return None;
    }
    if !problem.channels_last() {
        return pixels::recipe(device, problem, dot, sizes);
    }
    let source = dot.source(device, problem, width, &[cl_file!("conv/dots.cl")])?;
    // With an odd number of lines, a tile's pixels lie in different sets of the cache.
    let pitch = (dot.words(problem, problem.group_channels()).div_ceil(LINE) | 1) * LINE;
    let local_words = (device.local_memory_bytes * 7 / 8).min(LOCAL_BYTES) / size_of::<i32>();
    let most_tiles = (local_words.saturating_sub(LINE) / pitch / rows).min(ITEM_PIXELS.div_ceil(rows));
    if most_tiles == 0 {
        return None;
    }
    // There must be work-items for all cores.
    let (wanted, groups) = (ITEMS_PER_CORE * device.compute_units, problem.settings.groups);
    let (tiles, panels) = (problem.pixels().div_ceil(rows), problem.group_filters().div_ceil(width * vectors));
    let least_blocks = tiles.div_ceil(most_tiles);
    let item_tiles = tiles.div_ceil(if panels > 1 { least_blocks } else { least_blocks.max(wanted.div_ceil(groups)) });
    let blocks = tiles.div_ceil(item_tiles) * groups;
    let item_panels = panels.div_ceil(wanted.div_ceil(blocks));

    let source = source.define("VECTORS", vectors).define("PIXELS", rows).define("LOCAL_WORDS", local_words);
    let sizes = vec![problem.filter_size[0], problem.filter_size[1], pitch, item_tiles * rows, item_panels];
    let items = blocks.saturating_mul(panels.div_ceil(item_panels));
    let pack = dot.pack(problem, width * vectors, problem.group_channels());
    Some(
        Recipe::new(problem, KernelCall { source, name: "convolve_dots", items, sizes }, Some(1), Some(pack))
            .storing_once(),
    )
}
