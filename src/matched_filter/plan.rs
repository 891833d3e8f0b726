//! Chooses the transform and how many templates go through it at once.

use std::fmt;

use super::chisq;
use super::loaded::{Loaded, Storage};
use super::settings::Search;
use crate::peaks::selector::{Layout, chunk_length};
use crate::peaks::{self, Mode};
use crate::{Error, Properties, Result, fft};

/// One work-item scans a chunk's marks, and fills it in if it is loud.
const CHUNK: usize = 256;
/// For the transform's short tables, the sums over the data and the first list of triggers.
const SMALL_ARRAYS_BYTES: usize = 256 << 10;
/// The series of a batch: what a CPU's cache holds, and on a GPU enough to hide the wait for the triggers.
const CPU_BATCH_BYTES: usize = 8 << 20;
const GPU_BATCH_BYTES: std::ops::Range<usize> = 160 << 20..1 << 30;
/// A streamed batch is short, since the first one's upload overlaps with nothing.
const STREAMED_BATCH_BYTES: usize = 128 << 20;

/// How the bank goes through the filter. All plans agree to single precision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plan {
    /// The inverse transform, whose first pass correlates and whose last thresholds.
    pub transform: fft::Plan,
    /// The templates that are filtered at once.
    pub batch: usize,
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "batches of {}, {}", self.batch, self.transform)
    }
}

/// A checked search.
pub struct Problem {
    pub(super) mode: Mode,
    shape: peaks::Shape,
    length: usize,
    row_length: usize,
    chunks_per_row: usize,
    templates: usize,
    is_streamed: bool,
    chisq_bins: usize,
    room: usize,
}

impl Problem {
    pub(super) fn new(mode: Mode, loaded: &Loaded, Search { window, range }: Search) -> Result<Self> {
        let length = loaded.noise.length();
        let range = range.ok_or_else(|| {
            invalid!(
                "a search needs the range of valid samples, because the filter wraps round and the samples that mix \
                 the segment's two ends give loud false triggers; set `Search::range` to leave out the longest \
                 template and the PSD's impulse response, or to 0..{length} for periodic data"
            )
        })?;
        let mut problem = Self {
            mode,
            shape: peaks::Shape::new(length, window).range(range),
            length,
            row_length: loaded.noise.row_length(),
            chunks_per_row: 0,
            templates: loaded.sigmasq.len(),
            is_streamed: matches!(loaded.storage, Storage::Host(_)),
            chisq_bins: loaded.chisq_bins,
            room: loaded.room,
        };
        problem.chunks_per_row = problem.layout(1)?.chunks();
        Ok(problem)
    }

    pub(super) fn layout(&self, rows: usize) -> Result<Layout> {
        let peaks = peaks::Problem::new(self.mode, self.shape.clone().rows(rows))?;
        Layout::new(&peaks, chunk_length(&peaks, CHUNK))
    }

    /// The bytes that any batch needs, and those for each of its templates.
    fn bytes(&self, transform: &fft::Plan) -> (usize, usize) {
        let (series, row) = (8 * self.length, 8 * self.row_length);
        // The whitened data, the series that `snr` gives, and the tables.
        let fixed = row
            + series
            + transform.table_bytes::<f32>(self.length)
            + chisq::bytes(self.chisq_bins)
            + SMALL_ARRAYS_BYTES;
        let copies = if transform.passes(self.length).len() > 2 { 2 } else { 1 };
        // Two batches are in flight, each with a page-locked copy.
        let streamed = if self.is_streamed { 4 * row } else { 0 };
        (fixed, copies * series + 4 * self.length.div_ceil(32) + 8 * self.chunks_per_row + streamed)
    }

    pub(super) fn check(&self, plan: &Plan) -> Result<()> {
        plan.transform.check()?;
        ensure_supported!(plan.batch > 0, "plan `{plan}` has no room for a template");
        let (fixed, each) = self.bytes(&plan.transform);
        let needed = plan.batch.saturating_mul(each).saturating_add(fixed);
        if needed > self.room {
            return Err(Error::OutOfMemory(format!(
                "filtering {} templates of {} samples at once needs {needed} bytes, but the memory limit leaves {}; \
                 raise it",
                plan.batch, self.length, self.room
            )));
        }
        Ok(())
    }
}

pub(super) fn candidates(device: &Properties, problem: &Problem) -> Vec<Plan> {
    let plan = |transform| {
        let (fixed, each) = problem.bytes(&transform);
        let wanted = match device.is_cpu() {
            true => CPU_BATCH_BYTES,
            false if problem.is_streamed => STREAMED_BATCH_BYTES,
            // No more than the bank itself takes.
            false => (8 * problem.row_length * problem.templates).clamp(GPU_BATCH_BYTES.start, GPU_BATCH_BYTES.end),
        };
        let most = (wanted.min(device.max_allocation_bytes as usize) / (8 * problem.length))
            .min(problem.room.saturating_sub(fixed) / each)
            .max(1);
        Plan { transform, batch: problem.templates.div_ceil(problem.templates.div_ceil(most).max(1)).max(1) }
    };
    fft::candidates::<f32>(device, problem.length).into_iter().map(plan).collect()
}
