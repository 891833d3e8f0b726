//! What a caller chooses: the band, the clustering, the veto, the memory and the range.

use std::ops::Range;

use crate::Result;
use crate::peaks::{Mode, Peaks, Squaring};

/// The matched filter and its settings. Its operand is a [`Bank`](super::Bank), and it is pinned to a [`Search`].
///
/// `update` takes a bank of the same shape, for instance with a new PSD.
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
    pub fn new(delta_f: f64, f_low: f64) -> Self {
        Self { delta_f, f_low, f_high: f64::INFINITY, peaks: Peaks::new(), chisq_bins: None, memory_limit: None }
    }

    /// Ends the band below this frequency in Hz.
    #[must_use]
    pub fn f_high(self, f_high: f64) -> Self {
        Self { f_high, ..self }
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

    /// Takes the power chi-squared at the triggers, with this many bins of equal power for each template.
    #[must_use]
    pub fn chisq_bins(self, bins: usize) -> Self {
        Self { chisq_bins: Some(bins), ..self }
    }

    /// Bounds the device memory of the bank and one pinned search. A bank that would take over half of it stays on the
    /// host and streams through. The default is three quarters of what is free at `load`.
    #[must_use]
    pub fn memory_limit(self, bytes: usize) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    pub(super) fn check(&self) -> Result<()> {
        let Self { delta_f, f_low, f_high, .. } = *self;
        ensure_input!(
            delta_f > 0.0 && delta_f.is_finite(),
            "delta_f must be a positive number of Hz, but is {delta_f}"
        );
        ensure_input!(f_low >= 0.0, "the band must begin at 0 Hz or above, but f_low is {f_low}");
        ensure_input!(f_high > f_low, "the band must end above its start of {f_low} Hz, but f_high is {f_high}");
        ensure_input!(self.chisq_bins != Some(0), "the chi-squared needs at least 1 bin, but has 0");
        Ok(())
    }

    /// The bins that are summed, among `bins`. The last, at the Nyquist frequency, never is.
    pub(super) fn band(&self, bins: usize) -> Result<Range<usize>> {
        let bin = |frequency: f64| (frequency / self.delta_f) as usize;
        let band = bin(self.f_low)..bin(self.f_high).min(bins.saturating_sub(1));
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
    /// Searches the whole series, in blocks of `window` samples.
    pub fn new(window: usize) -> Self {
        Self { window, range: None }
    }

    /// Searches only these samples, which the filter's wrap-around leaves valid. Blocks begin at the range's start.
    #[must_use]
    pub fn range(self, range: Range<usize>) -> Self {
        Self { range: Some(range), ..self }
    }
}
