//! Checks a shape, and divides it into the blocks and chunks that `cl/peaks/series.h` draws.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::settings::{Mode, Shape};
use crate::Result;
use crate::driver::{DeviceStruct, index_u32};

/// The length of a block in [`Mode::Threshold`], where blocks only divide the work.
const THRESHOLD_BLOCK: usize = 4096;
/// One work-item merges a block's chunks, so they must be few. This many still fill a GPU.
const MOST_CHUNKS_PER_BLOCK: usize = 1024;

/// A checked shape. Its window is from 1 to the range's length, since a longer one gives the same triggers.
pub struct Problem {
    pub(super) mode: Mode,
    pub(super) shape: Shape,
}

impl Problem {
    pub(crate) fn new(mode: Mode, Shape { rows, length, window, range }: Shape) -> Result<Self> {
        let window = if mode == Mode::Threshold { THRESHOLD_BLOCK } else { window };
        ensure_input!(window > 0, "mode {mode} needs a window of at least 1 sample, but it is 0");
        ensure_input!(
            range.start <= range.end && range.end <= length,
            "the range {range:?} does not lie in a series of {length} samples"
        );
        index_u32(length, "the length of a series")?;
        index_u32(rows, "the number of rows")?;
        Ok(Self { mode, shape: Shape { rows, length, window: window.min(range.len()).max(1), range } })
    }

    /// A power of two: `usual`, unless the window is shorter or would have too many such chunks.
    pub(crate) fn chunk_length(&self, usual: usize) -> usize {
        self.shape.window.min(usual.max(self.shape.window.div_ceil(MOST_CHUNKS_PER_BLOCK))).next_power_of_two()
    }

    /// Divides each block into equal chunks of at most `chunk` samples.
    pub(crate) fn layout(&self, chunk: usize) -> Result<Layout> {
        let Shape { rows, length, window, ref range } = self.shape;
        let chunks_per_block = window.div_ceil(chunk);
        let one_row = Layout {
            rows: 1,
            row_length: length as u32,
            start: range.start as u32,
            length: range.len() as u32,
            window: window as u32,
            blocks: range.len().div_ceil(window) as u32,
            chunks_per_block: chunks_per_block as u32,
            chunk_length: window.div_ceil(chunks_per_block) as u32,
        };
        one_row.with_rows(rows)
    }
}

/// `Layout` of `cl/peaks/series.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Layout {
    pub(crate) rows: u32,
    pub(super) row_length: u32,
    start: u32,
    length: u32,
    window: u32,
    pub(super) blocks: u32,
    pub(super) chunks_per_block: u32,
    pub(super) chunk_length: u32,
}

impl DeviceStruct for Layout {}

impl Layout {
    pub(crate) fn with_rows(self, rows: usize) -> Result<Self> {
        let chunks_per_row = self.blocks as usize * self.chunks_per_block as usize;
        index_u32(rows.saturating_mul(chunks_per_row), "the number of windows in the batch")?;
        Ok(Self { rows: rows as u32, ..self })
    }

    pub(crate) fn range(&self) -> Range<u32> {
        self.start..self.start + self.length
    }

    pub(crate) fn chunks(&self) -> usize {
        (self.rows * self.blocks * self.chunks_per_block) as usize
    }
}
