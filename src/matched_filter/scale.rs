//! Keeps the SNR and its square within single precision while the kernels work on them.
//!
//! Data whose SNR is far from 1 are multiplied by a power of two, which changes no rounding. The threshold is scaled
//! with them, and the results are scaled back.

use std::ops::RangeInclusive;

use num_complex::Complex32;

use super::trigger::Trigger;
use crate::{DeviceArray, Error, Result, Value};

/// Mean squared SNRs that need no scaling. A squared SNR is at most the mean times the number of frequency bins, and a
/// chi-squared at most that times the number of its own bins. Both numbers are under 2^24, so `f32` holds the result.
pub(super) const UNSCALED: RangeInclusive<f64> = 1e-18..=1e18;
const NORMAL_F32: RangeInclusive<f64> = f32::MIN_POSITIVE as f64..=f32::MAX as f64;
/// A threshold within these multiples of the typical SNR shows that the caller expects the SNR's scale.
const MATCHING_THRESHOLDS: RangeInclusive<f64> = 1e-6..=1e6;

#[derive(Clone, Copy)]
pub(super) struct Scale {
    /// What the whitened data are multiplied by.
    pub(super) factor: f64,
    /// The mean squared SNR before scaling.
    mean_square: f64,
}

impl Scale {
    pub(super) const NONE: Self = Self { factor: 1.0, mean_square: 1.0 };

    /// For data that are not all zero, and whose mean squared SNR is outside [`UNSCALED`].
    pub(super) fn new(mean_square: f64) -> Result<Self> {
        let typical = mean_square.sqrt();
        let scale = Self { factor: 2f64.powi(-typical.log2() as i32), mean_square };
        if NORMAL_F32.contains(&typical) { Ok(scale) } else { Err(scale.error("the SNR", "")) }
    }

    /// Refuses an ordinary threshold on an extreme SNR. It would pass every sample or none, and so hide that the data
    /// and the PSD are scaled differently.
    pub(super) fn check_threshold(self, threshold: f64) -> Result<()> {
        let is_expected = threshold == 0.0 || MATCHING_THRESHOLDS.contains(&(threshold / self.mean_square.sqrt()));
        match is_expected || NORMAL_F32.contains(&self.mean_square) {
            true => Ok(()),
            false => Err(self.error("the squared SNR", ", or scale the threshold with the SNR")),
        }
    }

    pub(super) fn restore_triggers(self, triggers: &mut [Trigger]) -> Result<()> {
        if self.factor == 1.0 {
            return Ok(());
        }
        for Trigger { snr, chisq, .. } in triggers {
            *snr = self.restored(*snr)?;
            if let Some(chisq) = chisq {
                *chisq = (f64::from(*chisq) / self.factor.powi(2)) as f32;
                if chisq.is_infinite() || self.mean_square < *NORMAL_F32.start() {
                    return Err(self.error("the chi-squared", ""));
                }
            }
        }
        Ok(())
    }

    pub(super) fn restore_series(self, series: &mut DeviceArray<Complex32>) -> Result<()> {
        if self.factor == 1.0 {
            return Ok(());
        }
        series.assign(&series.to_vec()?.into_iter().map(|snr| self.restored(snr)).collect::<Result<Vec<_>>>()?)
    }

    fn restored(self, snr: Complex32) -> Result<Complex32> {
        let snr = Complex32::from_complex(snr.to_complex() / self.factor);
        if snr.is_finite() { Ok(snr) } else { Err(self.error("the SNR", "")) }
    }

    fn error(self, what: &str, other_remedy: &str) -> Error {
        invalid!(
            "{what} {} single precision: the whitened data have a variance of {:.1e}, where noise that the PSD \
             describes has 1; scale the data and the PSD alike (data times 2^69 need the PSD times \
             2^138){other_remedy}",
            if self.mean_square > 1.0 { "overflows" } else { "underflows" },
            self.mean_square / 2.0
        )
    }
}
