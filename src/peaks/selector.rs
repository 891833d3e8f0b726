//! The second pass: from the chunks' peaks to the triggers on the host.

use bytemuck::{Pod, Zeroable};
use num_complex::Complex32;

use super::settings::{Mode, Problem};
use super::trigger_list::{Trigger, TriggerList};
use crate::driver::{DeviceStruct, Kernel, Memory, Source, SourceFile, index_u32};
use crate::{Device, DeviceArray, Result};

pub(crate) const POWER: SourceFile = cl_file!("peaks/power.h");
pub(crate) const SERIES: SourceFile = cl_file!("peaks/series.h");
/// One work-item merges a block's chunks, so there must not be too many; this many still fill a GPU.
const MOST_CHUNKS_PER_BLOCK: usize = 1024;

/// `Layout` of `cl/peaks/series.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Layout {
    pub(crate) rows: u32,
    pub(super) row_length: u32,
    start: u32,
    length: u32,
    window: u32,
    blocks: u32,
    chunks_per_block: u32,
    chunk_length: u32,
}

impl DeviceStruct for Layout {}

impl Layout {
    /// Blocks are cut into even chunks of at most `chunk` samples.
    pub(crate) fn new(problem: &Problem, chunk: usize) -> Result<Self> {
        let (blocks, chunks_per_block) = (problem.range.len().div_ceil(problem.window), problem.window.div_ceil(chunk));
        index_u32((problem.rows * blocks).saturating_mul(chunks_per_block), "the number of windows in the batch")?;
        // `Problem` checked the sizes that these come from.
        Ok(Self {
            rows: problem.rows as u32,
            row_length: problem.row_length as u32,
            start: problem.range.start as u32,
            length: problem.range.len() as u32,
            window: problem.window as u32,
            blocks: blocks as u32,
            chunks_per_block: chunks_per_block as u32,
            chunk_length: problem.window.div_ceil(chunks_per_block) as u32,
        })
    }

    /// The same for fewer rows.
    pub(crate) fn first_rows(self, rows: usize) -> Self {
        Self { rows: self.rows.min(rows as u32), ..self }
    }

    pub(crate) fn range(&self) -> std::ops::Range<u32> {
        self.start..self.start + self.length
    }

    pub(crate) fn chunks(&self) -> usize {
        (self.rows * self.blocks * self.chunks_per_block) as usize
    }
}

/// `usual`, unless the window is shorter or would have too many such chunks.
pub(crate) fn chunk_length(problem: &Problem, usual: usize) -> usize {
    problem.window.min(usual.max(problem.window.div_ceil(MOST_CHUNKS_PER_BLOCK))).next_power_of_two()
}

pub(crate) struct Selector {
    kernel: Kernel,
    mode: Mode,
    /// The work-items that share a chunk when every loud sample is wanted.
    team: usize,
    /// A first pass resets its count.
    pub(crate) triggers: TriggerList,
}

pub(crate) fn select_source() -> Source {
    Source::built_in(&[POWER, SERIES, cl_file!("peaks/select.cl")])
}

/// As `cl/peaks/select.cl` counts the modes that choose among the blocks' peaks.
pub(super) fn mode_code(mode: Mode) -> Option<u32> {
    let modes = [Mode::Symmetric, Mode::SymmetricKeepTies, Mode::WindowMax, Mode::Distance, Mode::Findchirp];
    modes.iter().position(|&own| own == mode).map(|code| code as u32)
}

impl Selector {
    pub(crate) fn new(device: &Device, mode: Mode, team: usize) -> Result<Self> {
        let name = if mode == Mode::Threshold { "select_loud" } else { "select_peaks" };
        let kernel = device.compile(&select_source())?.loose_kernel(name)?;
        Ok(Self { kernel, mode, team, triggers: TriggerList::new(device)? })
    }

    /// `limits` has each row's squared threshold, or they all share `limit`.
    ///
    /// # Safety
    /// `series` and `limits` have the layout's rows, and `peaks` an entry for each of its chunks.
    pub(crate) unsafe fn collect(
        &mut self,
        layout: Layout,
        series: &Memory<Complex32>,
        peaks: Option<&DeviceArray<u64>>,
        (limits, limit): (Option<&DeviceArray<u32>>, u32),
    ) -> Result<Vec<Trigger>> {
        let blocks = (layout.rows * layout.blocks) as usize;
        // The last argument is the mode, or the team of `select_loud`.
        let (items, detail) =
            mode_code(self.mode).map_or((layout.chunks() * self.team, self.team as u32), |code| (blocks, code));
        self.triggers.collect(true, |list, capacity, _| {
            // SAFETY: the caller's promise, and the kernel stores no more than `capacity` records.
            unsafe {
                self.kernel.launch_items(items, args![list, capacity, peaks, series, layout, limits, limit, detail])
            }
        })
    }
}
