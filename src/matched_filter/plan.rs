//! Chooses the transform and how many templates are filtered at once.

use std::fmt;

use super::chisq;
use super::loaded::{Loaded, Storage};
use super::settings::Search;
use crate::peaks::{self, Layout, Mode};
use crate::{Error, Properties, Result, fft};

/// The samples that one work-item of `cl/matched_filter/bitmap.cl` scans.
const CHUNK: usize = 256;
/// Covers the stages' twiddles, the partial sums of whitening and the initial list of triggers.
const SMALL_ARRAYS_BYTES: usize = 256 << 10;
/// The size of a batch's SNR series: what a CPU's cache holds, and on a GPU enough to hide the wait for the triggers.
const CPU_BATCH_BYTES: usize = 8 << 20;
const GPU_BATCH_BYTES: std::ops::Range<usize> = 160 << 20..1 << 30;
/// Streamed batches are smaller, since no work overlaps with the upload of the first.
const STREAMED_BATCH_BYTES: usize = 128 << 20;

/// How the bank is filtered. All plans agree to single precision.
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
    /// Of one template's SNR series.
    pub(super) layout: Layout,
    length: usize,
    row_length: usize,
    templates: usize,
    pub(super) is_streamed: bool,
    chisq_bins: usize,
    free_bytes: usize,
}

impl Problem {
    pub(super) fn new(mode: Mode, loaded: &Loaded, Search { window, range }: Search) -> Result<Self> {
        let length = loaded.bank.noise.length();
        let range = range.ok_or_else(|| {
            invalid!(
                "a search needs the range of valid samples, because the filter wraps round and the samples that mix \
                 the segment's two ends give loud false triggers; set `Search::range` to leave out the longest \
                 template and the PSD's impulse response, or to 0..{length} for periodic data"
            )
        })?;
        let peaks = peaks::Problem::new(mode, peaks::Shape::new(length, window).range(range))?;
        Ok(Self {
            mode,
            layout: peaks.layout(peaks.chunk_length(CHUNK))?,
            length,
            row_length: loaded.bank.noise.row_length(),
            templates: loaded.bank.sigmasq.len(),
            is_streamed: matches!(loaded.storage, Storage::Host(_)),
            chisq_bins: loaded.bank.chisq_bins,
            free_bytes: loaded.free_bytes,
        })
    }

    /// The device memory of a search: a fixed part, and a part for each template in a batch.
    fn bytes(&self, transform: &fft::Plan) -> (usize, usize) {
        let (series, row) = (8 * self.length, 8 * self.row_length);
        let tables = transform.table_bytes::<f32>(self.length);
        // The first two are the whitened data and the series that `snr` returns.
        let fixed = row + series + tables + chisq::bytes(self.chisq_bins) + SMALL_ARRAYS_BYTES;
        let copies = if transform.passes(self.length).len() > 2 { 2 } else { 1 };
        // Two batches are in flight, each with a page-locked copy.
        let streamed = if self.is_streamed { 4 * row } else { 0 };
        let (bitmap, peaks) = (4 * self.length.div_ceil(32), 8 * self.layout.chunks());
        (fixed, copies * series + bitmap + peaks + streamed)
    }

    pub(super) fn check(&self, plan: &Plan) -> Result<()> {
        plan.transform.check()?;
        ensure_supported!(plan.batch > 0, "plan `{plan}` needs a batch of at least 1 template");
        let (fixed, each) = self.bytes(&plan.transform);
        let needed = plan.batch.saturating_mul(each).saturating_add(fixed);
        if needed > self.free_bytes {
            return Err(Error::OutOfMemory(format!(
                "filtering {} templates of {} samples at once needs {needed} bytes, but the memory limit leaves {}; \
                 raise the limit",
                plan.batch, self.length, self.free_bytes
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
            // Within these bounds, as much as the bank itself takes.
            false => (8 * problem.row_length * problem.templates).clamp(GPU_BATCH_BYTES.start, GPU_BATCH_BYTES.end),
        };
        let most = (wanted.min(device.max_allocation_bytes as usize) / (8 * problem.length))
            .min(problem.free_bytes.saturating_sub(fixed) / each)
            .max(1);
        let batches = problem.templates.div_ceil(most).max(1);
        Plan { transform, batch: problem.templates.div_ceil(batches).max(1) }
    };
    fft::candidates::<f32>(device, problem.length).into_iter().map(plan).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DeviceKind;

    /// Series of 2^20 samples, which take 8 MiB each, and no shortage of memory.
    fn problem(templates: usize) -> Problem {
        let (mode, length) = (Mode::Symmetric, 1 << 20);
        let layout = peaks::Problem::new(mode, peaks::Shape::new(length, 4096)).unwrap().layout(CHUNK).unwrap();
        let (row_length, free_bytes) = (length / 2 + 16, 1 << 36);
        Problem { mode, layout, length, row_length, templates, is_streamed: false, chisq_bins: 0, free_bytes }
    }

    fn batch(device: &Properties, problem: &Problem) -> usize {
        candidates(device, problem)[0].batch
    }

    #[test]
    fn batches_are_equal_and_suit_the_device() {
        let gpu = Properties::default();
        assert_eq!([0, 20, 21, 256, 1000].map(|count| batch(&gpu, &problem(count))), [1, 20, 11, 128, 125]);
        assert_eq!(batch(&gpu, &Problem { is_streamed: true, ..problem(256) }), 16);
        assert_eq!(batch(&Properties { max_allocation_bytes: 64 << 20, ..gpu.clone() }, &problem(256)), 8);
        assert_eq!(batch(&Properties { kind: DeviceKind::Cpu, ..gpu }, &problem(256)), 1);
    }

    #[test]
    fn a_batch_shrinks_to_the_memory_limit_until_one_template_does_not_fit() {
        let tight = Problem { free_bytes: 50 << 20, ..problem(256) };
        let plan = candidates(&Properties::default(), &tight)[0];
        assert!(plan.batch == 4 && tight.check(&plan).is_ok(), "{plan}");
        assert!(matches!(tight.check(&Plan { batch: 5, ..plan }), Err(Error::OutOfMemory(_))));

        let starved = Problem { free_bytes: 16 << 20, ..tight };
        let plan = candidates(&Properties::default(), &starved)[0];
        assert!(plan.batch == 1 && matches!(starved.check(&plan), Err(Error::OutOfMemory(_))), "{plan}");
    }
}
