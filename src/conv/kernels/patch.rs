//! `cl/conv/patch.h`: the sizes of the input that `cl/conv/warpgroups.cl` keeps in local memory.

use super::arrange::{CHUNK_BYTES, LARGEST_FILTER, PLANE_RUN};
use crate::conv::layer::geometry::Problem;

/// `wgmma` reads rows of filters of this many chunks.
pub(super) const STEP_CHUNKS: usize = 8;
/// The chunks in a slice. Each divides the 96 work-items that copy.
pub(super) const SLICES: [usize; 6] = [8, 6, 4, 3, 2, 1];
/// The steps that a shared patch serves are unrolled.
const MOST_SHARING_TAPS: usize = 49;

pub(super) struct Patch {
    /// Of a thin layer: the size of its padded images, and the padding before a row.
    pub(super) padded: Option<([usize; 2], usize)>,
    pub(super) is_pointwise: bool,
    pub(super) plane_run: usize,
    pub(super) rows: usize,
    pub(super) words: usize,
    /// The rows and columns of taps that it serves.
    pub(super) taps: [usize; 2],
    pub(super) slices: usize,
}

pub(super) fn pixel_bytes(problem: &Problem) -> usize {
    problem.group_channels() * problem.formula.input_bytes
}

/// The most pixels from the first corner under a tile to its last tap, in images of this size. `None` if a later output
/// may have an earlier corner.
fn pixels_under(problem: &Problem, [height, width]: [usize; 2], outputs: usize) -> Option<usize> {
    let Problem { out_size: [out_height, out_width], filter_size, settings, .. } = *problem;
    let [down, across] = [settings.strides[0] * width, settings.strides[1]];
    // From one output to the next the corner moves by a stride, or by these at the end of a row or of an image.
    let to_next_row = down.checked_sub((out_width - 1) * across)?;
    let to_next_image = (height * width).checked_sub((out_height - 1) * down + (out_width - 1) * across)?;
    let (moves, row_move) = (outputs - 1, to_next_row.max(across));
    let span = moves * across
        + moves.div_ceil(out_width) * (row_move - across)
        + moves.div_ceil(out_height * out_width) * to_next_image.saturating_sub(row_move);
    Some(span + (filter_size[0] - 1) * settings.dilations[0] * width + (filter_size[1] - 1) * settings.dilations[1] + 1)
}

impl Patch {
    /// For a tile of this many outputs and slices of this many chunks. `None` if the layer allows no such patch.
    pub(super) fn new(problem: &Problem, outputs: usize, chunks: usize, shares_patch: bool) -> Option<Self> {
        let Problem { size: [height, width], pads: [top, left, bottom, right], filter_size, settings, .. } = *problem;
        let bytes = pixel_bytes(problem);
        let (is_thin, is_nhwc) = (bytes < CHUNK_BYTES, problem.channels_last());
        let is_pointwise = !is_thin && problem.taps() == 1 && settings.strides == [1; 2] && problem.pads == [0; 4];
        // A run must not cross the end of a thin layer's row, or of another's image.
        let has_runs = if is_thin { width } else { height * width }.is_multiple_of(PLANE_RUN);
        let plane_run = if has_runs && (is_thin || !is_nhwc) { PLANE_RUN } else { 1 };
        let padded_left = left.next_multiple_of(plane_run);
        let size = match is_thin {
            true => [height + top.max(bottom), width + padded_left.max(right.next_multiple_of(plane_run))],
            false => problem.size,
        };
        let has_slices = match is_thin {
            true => settings.groups == 1 && settings.dilations[1] == 1 && chunks == 1,
            false => bytes.is_multiple_of(CHUNK_BYTES) && SLICES.contains(&chunks),
        };
        let values = [problem.batch + 1, size[0], size[1], if is_thin { problem.channels } else { 1 }];
        let is_valid = has_slices
            && if shares_patch { problem.taps() <= MOST_SHARING_TAPS } else { is_nhwc && !is_thin && !is_pointwise }
            && filter_size.iter().all(|&size| size <= LARGEST_FILTER)
            && values.into_iter().fold(1, usize::saturating_mul) < 1 << 30;
        let rows = match is_valid.then_some(shares_patch && !is_pointwise)? {
            // A patch may begin a run early, and a thin one has a run to spare. Similar layers share a program.
            true => (pixels_under(problem, size, outputs)? + 2 * PLANE_RUN - 1).next_multiple_of(32),
            false => outputs,
        };
        let words = if is_thin { bytes.div_ceil(4) } else { 4 * chunks };
        let (taps, slices) = (if shares_patch { filter_size } else { [1; 2] }, bytes.div_ceil(4 * words));
        let padded = is_thin.then_some((size, padded_left));
        Some(Self { padded, is_pointwise, plane_run, rows, words, taps, slices })
    }

    pub(super) fn bytes(&self) -> usize {
        4 * self.rows * self.words
    }

    /// The chunks of depth that one patch serves.
    pub(super) fn depth(&self) -> usize {
        self.taps[0] * (self.taps[1] * self.words).div_ceil(4)
    }

    pub(super) fn steps(&self) -> usize {
        self.depth().div_ceil(STEP_CHUNKS)
    }

    /// The patches under one tile.
    pub(super) fn count(&self, problem: &Problem) -> usize {
        self.slices * problem.taps() / (self.taps[0] * self.taps[1])
    }

    pub(super) fn is_copied_asynchronously(&self, problem: &Problem) -> bool {
        problem.channels_last() && self.padded.is_none()
    }
}
