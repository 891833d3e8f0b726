//! Chooses the transform and how many templates are filtered at once.

use std::fmt;

use super::chisq;
use super::correlator::{Correlator, series_layout};
use super::loaded::Loaded;
use super::settings::Search;
use crate::peaks::{Layout, Mode};
use crate::{Error, Properties, Result, fft};

/// The partial sums of whitening.
const SUMS_BYTES: usize = 8 << 10;
/// The size of a batch's SNR series: what a CPU's cache holds, and on a GPU enough to hide the wait for the triggers.
pub(crate) const CPU_BATCH_BYTES: usize = 8 << 20;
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

impl Plan {
    pub(crate) fn check(&self) -> Result<()> {
        ensure_supported!(self.batch > 0, "plan `{self}` needs a batch of at least 1 template");
        self.transform.check()
    }

    /// Divides the templates into equal batches of at most `most`.
    pub(crate) fn in_equal_batches(transform: fft::Plan, templates: usize, most: usize) -> Self {
        Self { transform, batch: templates.div_ceil(templates.div_ceil(most.max(1)).max(1)).max(1) }
    }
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
        Ok(Self {
            mode,
            layout: series_layout(mode, length, window, range)?,
            length,
            row_length: loaded.bank.noise.row_length(),
            templates: loaded.bank.sigmasq.len(),
            is_streamed: loaded.is_streamed(),
            chisq_bins: loaded.bank.chisq_bins,
            free_bytes: loaded.free_bytes,
        })
    }

    /// The device memory of a search: a fixed part, and a part for each template in a batch.
    fn bytes(&self, transform: &fft::Plan) -> (usize, usize) {
        let (series, row) = (8 * self.length, 8 * self.row_length);
        let (fixed, each) = Correlator::bytes(self.length, self.layout, transform);
        // Two batches are in flight, each with a page-locked copy.
        let streamed = if self.is_streamed { 4 * row } else { 0 };
        // The row is the whitened data, and the series is the one that `snr` returns.
        (fixed + row + series + chisq::bytes(self.chisq_bins) + SUMS_BYTES, each + streamed)
    }

    pub(super) fn check(&self, plan: &Plan) -> Result<()> {
        plan.check()?;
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
            .min(problem.free_bytes.saturating_sub(fixed) / each);
        Plan::in_equal_batches(transform, problem.templates, most)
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
        let layout = series_layout(mode, length, 4096, 0..length).unwrap();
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
