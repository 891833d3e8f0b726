//! Inverse spectrum truncation, which bounds how long the whitening filter rings (Allen et al., Phys. Rev. D 85,
//! 122006).

use num_complex::Complex64;
use strum::{Display, VariantArray};

use super::checks::ensure_positive;
use super::transform::{Transform, fill, hann};
use crate::Result;

/// The window that cuts the whitening filter to length.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Hash, VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Truncation {
    /// A Hann window, as with `--invpsd-trunc-method hann`.
    Hann,
    /// A rectangular window, as in PyCBC without that option.
    Hard,
}

from_str_by_name!(Truncation, "truncation");

/// A truncation that has been checked for one length of series.
#[derive(Clone, Copy)]
pub(super) struct Truncator {
    window: Truncation,
    lags: usize,
    first_bin: usize,
}

impl Truncator {
    /// For series of an even `length`, and a filter that is zero below `first_bin`.
    pub(super) fn new(seconds: f64, window: Truncation, rate: f64, length: usize, first_bin: usize) -> Result<Self> {
        ensure_positive(seconds, "the PSD's inverse length")?;
        // A rate that was computed from a PSD's bins may be a rounding too low.
        let lags = (seconds * rate * (1.0 + 4.0 * f64::EPSILON)) as usize;
        ensure_input!(
            (4..=length).contains(&lags),
            "the PSD's inverse length must be from 4 samples to the segment length of {} s, but is {seconds:?} s",
            length as f64 / rate
        );
        Ok(Self { window, lags, first_bin })
    }

    /// Leaves the truncated filter's spectrum in the transform. The new PSD is its inverse squared magnitude.
    /// `psd` gives the old one's bins, which are positive from the first bin to below the last.
    pub(super) fn run(&self, transform: &mut Transform, psd: impl Fn(usize) -> f64 + Sync) -> Result<()> {
        let (length, half) = (transform.series.len(), self.lags / 2);
        let band = self.first_bin..length / 2;
        let inverse_asd = |bin| if band.contains(&bin) { psd(bin).sqrt().recip() } else { 0.0 };
        fill(&mut transform.spectra, |bin| Complex64::from(inverse_asd(bin)));
        transform.inverse()?;

        let (positive, rest) = transform.series.split_at_mut(half);
        let (beyond, negative) = rest.split_at_mut(length - 2 * half);
        fill(beyond, |_| 0.0);
        if self.window == Truncation::Hann {
            // The window's halves meet between the lags -1 and 0.
            for (index, (before, after)) in negative.iter_mut().zip(positive.iter_mut().rev()).enumerate() {
                let weight = hann(index, self.lags);
                (*before, *after) = (*before * weight, *after * weight);
            }
        }
        transform.forward(1.0)
    }
}
