//! How the matrix plan sees a layer's input.

use crate::Properties;
use crate::conv::layer::geometry::Problem;

pub(crate) const CHUNK_BYTES: usize = 16;
/// Those of one step.
pub(crate) const MOST_CHUNKS: usize = 32;
/// A row or a column of the filter is a bit in one word, beside the bit for chunks past its end.
const LARGEST_FILTER: usize = 15;
/// The work-item that folds a pixel is unrolled over its values.
const MOST_FOLDED_VALUES: usize = 64;
/// Gathering from NCHW's planes is slow, and beats an arranged copy only if each value is gathered once or twice. Runs
/// of narrow values are twice as cheap.
const MOST_GATHERING_FILTERS: usize = 128;
const PLANE_RUN: usize = 4;

/// The input in chunks of 16 bytes; see `cl/conv/chunks.h`.
#[derive(Clone, Copy)]
pub(crate) struct Chunks {
    /// Those of one group in one pixel.
    pub(super) per_pixel: usize,
    /// The filter's columns in a pixel.
    pub(crate) fold: usize,
    pub(super) is_arranged: bool,
    /// The neighbouring pixels that are gathered at once from NCHW's planes.
    pub(super) plane_run: usize,
    /// Those under one output.
    pub(crate) depth: usize,
    /// Those of the whole batch.
    pub(super) total: usize,
}

impl Chunks {
    /// `None` if the kernel cannot take the layer.
    pub(crate) fn of(device: &Properties, problem: &Problem) -> Option<Self> {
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
            let cheapness = if has_runs && per_chunk > PLANE_RUN { 2 } else { 1 };
            let gathers = problem.taps() == 1
                && problem.group_filters() <= cheapness * MOST_GATHERING_FILTERS
                && total < (1 << 31) / per_chunk;
            let is_arranged = fold > 1 || !(problem.channels_last() || gathers) || !channels.is_multiple_of(per_chunk);
            let depth = height * columns / fold * per_pixel;
            let is_countable = total.max((depth + MOST_CHUNKS).saturating_mul(per_pixel.max(columns))) < 1 << 31;
            let fits = is_countable && (!is_arranged || total * CHUNK_BYTES <= problem.workspace_limit(device));
            let plane_run = if has_runs && !is_arranged && !problem.channels_last() { PLANE_RUN } else { 1 };
            fits.then_some(Self { per_pixel, fold, is_arranged, plane_run, depth, total })
        };
        // The padding holds the input's zero point.
        if height.max(columns) > LARGEST_FILTER || !problem.formula.has_zero_point() {
            return None;
        }
        // A first layer's three channels would leave most of each chunk empty.
        let saves = 3 * (columns * channels).div_ceil(per_chunk) <= 2 * columns * channels.div_ceil(per_chunk);
        let folded = (saves && columns * channels <= MOST_FOLDED_VALUES).then(|| with_fold(columns));
        folded.flatten().or_else(|| with_fold(1))
    }
}
