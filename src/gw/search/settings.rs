//! What a caller chooses: the thresholds, the clustering and the chi-squared.

use crate::Result;
use crate::peaks::{Mode, Peaks};

/// A search and its settings. Its operand is the [`Segments`](crate::gw::Segments) of some strain, and a run takes any
/// number of [`Template`](crate::gw::Template)s. It is pinned to their usual number, which only sizes its batches.
///
/// `update` takes segments with the same layout, of other strain or with other PSDs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Search {
    pub(super) snr_threshold: f64,
    mode: Mode,
    window: f64,
    pub(super) chisq_bins: usize,
    pub(super) newsnr_threshold: Option<f64>,
}

impl Search {
    /// For triggers whose SNR has a magnitude above this. They are clustered by [`Mode::Symmetric`] over one second.
    pub fn new(snr_threshold: f64) -> Self {
        Self { snr_threshold, mode: Mode::Symmetric, window: 1.0, chisq_bins: 0, newsnr_threshold: None }
    }

    /// Sets how loud samples are clustered within a segment. Across segments it is always by [`Mode::Findchirp`].
    #[must_use]
    pub fn mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// Sets the window for clustering, in seconds. With 0, every loud sample is a trigger.
    #[must_use]
    pub fn window(self, seconds: f64) -> Self {
        Self { window: seconds, ..self }
    }

    /// Computes the power chi-squared at the triggers, with this many bins of equal power. With 0 there is none.
    #[must_use]
    pub fn chisq_bins(self, bins: usize) -> Self {
        Self { chisq_bins: bins, ..self }
    }

    /// Keeps only the triggers whose re-weighted SNR is at least this. It needs a chi-squared.
    #[must_use]
    pub fn newsnr_threshold(self, threshold: f64) -> Self {
        Self { newsnr_threshold: Some(threshold), ..self }
    }

    #[cfg(feature = "mpi")]
    pub(crate) fn has_chisq(&self) -> bool {
        self.chisq_bins > 0
    }

    pub(super) fn check(&self) -> Result<()> {
        let Self { snr_threshold, window, chisq_bins, .. } = *self;
        ensure_input!(snr_threshold >= 0.0, "the SNR threshold must be 0 or more, but is {snr_threshold}");
        ensure_input!(window >= 0.0, "the window for clustering must be 0 s or more, but is {window} s");
        ensure_input!(
            chisq_bins != 1,
            "a chi-squared of 1 bin has no degrees of freedom; take 2 or more, or 0 for none"
        );
        if let Some(threshold) = self.newsnr_threshold {
            ensure_input!(threshold >= 0.0, "the threshold on re-weighted SNR must be 0 or more, but is {threshold}");
            ensure_input!(chisq_bins > 0, "a threshold on re-weighted SNR needs a chi-squared, but that has 0 bins");
        }
        Ok(())
    }

    /// The peak finder within a segment, and the window in samples, which is 0 without clustering.
    pub(super) fn clustering(&self, sample_rate: f64) -> (Peaks, usize) {
        let window = if self.mode == Mode::Threshold { 0 } else { (self.window * sample_rate) as usize };
        (Peaks::new().mode(if window == 0 { Mode::Threshold } else { self.mode }), window)
    }
}

/// What a search is pinned to: the usual number of templates in a run. `pin` takes the plain number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BankSize(pub(super) usize);

impl From<usize> for BankSize {
    fn from(templates: usize) -> Self {
        Self(templates)
    }
}
