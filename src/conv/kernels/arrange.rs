//! `cl/conv/arrange.cl`: the matrix kernel's input in chunks of 16 bytes, as `cl/conv/chunks.h` draws them.

use super::recipe::{KernelCall, without_activation};
use crate::Properties;
use crate::conv::layer::geometry::Problem;
use crate::driver::Source;

pub(super) const CHUNK_BYTES: usize = 16;
pub(super) const MOST_STEP_CHUNKS: usize = 32;
/// The kernel keeps a bit for each row and each column of the filter in one word, beside one more flag.
pub(super) const LARGEST_FILTER: usize = 15;
/// The work-item that folds a pixel is unrolled over its values.
const MOST_FOLDED_VALUES: usize = 64;
/// Gathering from NCHW's planes is slow. It beats an arranged copy only if each value is gathered once or twice, which
/// holds up to this many filters. Halves and bytes that are gathered in runs of pixels cost half as much.
const MOST_GATHERING_FILTERS: usize = 128;
pub(super) const PLANE_RUN: usize = 4;
/// Each work-item copies this many values, which amortises its index arithmetic.
const ITEM_VALUES: usize = 16;

pub(super) struct Chunks {
    /// The chunks of one group in one pixel.
    pub(super) per_pixel: usize,
    /// The filter's columns that are folded into a pixel.
    pub(super) fold: usize,
    /// Whether the input must be copied first.
    pub(super) is_arranged: bool,
    /// The adjacent pixels that are gathered together from NCHW's planes.
    pub(super) plane_run: usize,
    /// The chunks under one output.
    pub(super) depth: usize,
    /// The chunks of the whole batch.
    pub(super) total: usize,
}

impl Chunks {
    /// `None` if the kernel cannot take the layer.
    pub(super) fn of(device: &Properties, problem: &Problem) -> Option<Self> {
        let ([height, columns], channels) = (problem.filter_size, problem.group_channels());
        let per_chunk = CHUNK_BYTES / problem.formula.input_bytes;
        let with_fold = |fold: usize| {
            let (per_pixel, width) =
                ((fold * channels).div_ceil(per_chunk), if fold > 1 { problem.out_size[1] } else { problem.size[1] });
            let sizes = [problem.batch, problem.settings.groups, per_pixel, problem.size[0], width];
            let total = sizes.into_iter().fold(1, usize::saturating_mul);
            let has_runs = problem.pads == [0; 4]
                && problem.settings.strides == [1; 2]
                && (problem.size[0] * problem.size[1]).is_multiple_of(PLANE_RUN);
            let speedup = if has_runs && per_chunk > PLANE_RUN { 2 } else { 1 };
            let gathers = problem.taps() == 1
                && problem.group_filters() <= speedup * MOST_GATHERING_FILTERS
                && total < (1 << 31) / per_chunk;
            let is_arranged = fold > 1 || !(problem.channels_last() || gathers) || !channels.is_multiple_of(per_chunk);
            let depth = height * columns / fold * per_pixel;
            let fits_int = total.max((depth + MOST_STEP_CHUNKS).saturating_mul(per_pixel.max(columns))) < 1 << 31;
            let fits = fits_int && (!is_arranged || total * CHUNK_BYTES <= problem.workspace_limit(device));
            let plane_run = if has_runs && !is_arranged && !problem.channels_last() { PLANE_RUN } else { 1 };
            fits.then_some(Self { per_pixel, fold, is_arranged, plane_run, depth, total })
        };
        // The kernel fills the padding with the input's zero point.
        if height.max(columns) > LARGEST_FILTER || !problem.formula.input_holds_zero_point() {
            return None;
        }
        // A first layer's three channels would leave most of each chunk empty. Folding must save a third of the chunks.
        let saves = 3 * (columns * channels).div_ceil(per_chunk) <= 2 * columns * channels.div_ceil(per_chunk);
        let folded = (saves && columns * channels <= MOST_FOLDED_VALUES).then(|| with_fold(columns));
        folded.flatten().or_else(|| with_fold(1))
    }

    /// The call that copies the input.
    pub(super) fn arrange(&self, problem: &Problem, source: Source) -> KernelCall {
        let Self { per_pixel, fold, total, .. } = *self;
        let item_chunks = if fold > 1 { per_pixel } else { ITEM_VALUES * problem.formula.input_bytes / CHUNK_BYTES };
        let source = without_activation(source)
            .define("FOLD", fold)
            .define("FOLDED_CHANNELS", if fold > 1 { problem.group_channels() } else { 1 })
            .define("ITEM_CHUNKS", item_chunks);
        let items = total / per_pixel * per_pixel.div_ceil(item_chunks);
        KernelCall { source, name: "arrange_input", items, sizes: vec![per_pixel] }
    }
}
