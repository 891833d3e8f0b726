//! What a caller chooses: the band, the clustering, the chi-squared, the memory limit and the range.

use std::ops::Range;

use crate::Result;
use crate::peaks::{Mode, Peaks, Squaring};

/// The matched filter and its settings. Its operand is a [`Bank`](super::bank::Bank), and it is pinned to a [`Search`].
///
/// `update` takes a bank of the same shape, and `update_psd` a new PSD for the same templates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MatchedFilter {
    pub(super) delta_f: f64,
    f_low: f64,
    f_high: f64,
    pub(super) peaks: Peaks,
    pub(super) chisq_bins: Option<usize>,
    pub(super) memory_limit: Option<usize>,
}

impl MatchedFilter {
    /// For spectra with bins `delta_f` Hz apart, from `f_low` Hz up to the last bin, with [`Mode::Symmetric`].
    /// As in PyCBC, an `f_low` of 0 means bin 1.
    pub fn new(delta_f: f64, f_low: f64) -> Self {
        Self { delta_f, f_low, f_high: f64::INFINITY, peaks: Peaks::new(), chisq_bins: None, memory_limit: None }
    }

    /// Ends the band below this frequency in Hz. As in PyCBC, 0 means no cutoff.
    #[must_use]
    pub fn f_high(self, f_high: f64) -> Self {
        Self { f_high: if f_high == 0.0 { f64::INFINITY } else { f_high }, ..self }
    }

    /// Sets how loud samples are clustered.
    #[must_use]
    pub fn mode(self, mode: Mode) -> Self {
        Self { peaks: self.peaks.mode(mode), ..self }
    }

    /// Sets how the threshold is squared.
    #[must_use]
    pub fn squaring(self, squaring: Squaring) -> Self {
        Self { peaks: self.peaks.squaring(squaring), ..self }
    }

    /// Computes the power chi-squared at the triggers, with this many bins of equal power for each template.
    #[must_use]
    pub fn chisq_bins(self, bins: usize) -> Self {
        Self { chisq_bins: Some(bins), ..self }
    }

    /// Bounds the device memory of the bank and one pinned search. A bank that would take over half of it stays on the
    /// host and is uploaded in batches. The default is three quarters of the memory that is free at `load`.
    #[must_use]
    pub fn memory_limit(self, bytes: usize) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    pub(super) fn check(&self) -> Result<()> {
        let Self { delta_f, f_low, f_high, .. } = *self;
        ensure_input!(
            // The whitened data and the templates are `f32`, and their size goes with the square root of delta_f.
            (1e-30..=1e30).contains(&delta_f),
            "delta_f must be a positive number of Hz, from 1e-30 to 1e30, but is {delta_f:?}"
        );
        ensure_input!(f_low >= 0.0, "the band must begin at 0 Hz or above, but f_low is {f_low}");
        ensure_input!(f_high > f_low, "the band must end above its start of {f_low} Hz, but f_high is {f_high}");
        ensure_input!(self.chisq_bins != Some(0), "the chi-squared needs at least 1 bin, but has 0");
        Ok(())
    }

    /// The bins that the filter sums, of a spectrum with `bins`. The last, at the Nyquist frequency, is never included.
    pub(super) fn band(&self, bins: usize) -> Result<Range<usize>> {
        let bin = |frequency: f64| (frequency / self.delta_f) as usize;
        let first = if self.f_low == 0.0 { 1 } else { bin(self.f_low) };
        let band = first..bin(self.f_high).min(bins.saturating_sub(1));
        ensure_input!(
            !band.is_empty(),
            "the band from {} Hz has no bins: it ends at {} Hz, with {bins} bins of {} Hz",
            self.f_low,
            band.end as f64 * self.delta_f,
            self.delta_f
        );
        Ok(band)
    }
}

/// What the filter is pinned to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Search {
    pub(super) window: usize,
    pub(super) range: Option<Range<usize>>,
}

impl Search {
    /// Clusters in blocks of `window` samples, which [`Mode::Threshold`] does not use. A search also needs its
    /// [`range`](Self::range).
    pub fn new(window: usize) -> Self {
        Self { window, range: None }
    }

    /// The samples to search. Blocks begin at the range's start.
    ///
    /// The filter wraps round, and the samples that mix the segment's two ends give loud false triggers. For templates
    /// that end at time 0, start after the longest template plus the PSD's impulse response, and end one impulse
    /// response before the last sample. `0..N` suits only periodic data.
    #[must_use]
    pub fn range(self, range: Range<usize>) -> Self {
        Self { range: Some(range), ..self }
    }
}
