//! A one-sided power spectral density on evenly spaced frequencies.

use std::ops::Range;

use rayon::prelude::*;

use super::checks::{as_whole, ensure_positive, first_bin};
use super::psd_table;
use super::transform::{GRAIN, Transform, tabulate};
use super::truncation::{Truncation, Truncator};
use crate::fft::LONGEST;
use crate::{Device, Result};

/// A one-sided PSD in strain squared per Hz, from 0 Hz in steps of `delta_f`. Infinity removes a bin from a search.
#[derive(Clone, Debug, PartialEq)]
pub struct Psd {
    values: Vec<f64>,
    delta_f: f64,
}

impl Psd {
    /// The values may be zero where a search does not use them.
    pub fn new(values: impl Into<Vec<f64>>, delta_f: f64) -> Result<Self> {
        let values = values.into();
        ensure_positive(delta_f, "the PSD's delta_f")?;
        ensure_input!(values.len() >= 2, "a PSD needs at least 2 bins, but has {}", values.len());
        if let Some(bin) = values.iter().position(|value| value.is_nan() || *value < 0.0) {
            let (value, frequency) = (values[bin], bin as f64 * delta_f);
            return Err(invalid!("a PSD must not be negative or NaN, but is {value:e} at {frequency} Hz"));
        }
        Ok(Self { values, delta_f })
    }

    /// Interpolates a table linearly in the logarithms of both columns, as PyCBC does with `--psd-file`. Square an ASD
    /// first. The table must reach from `f_low` to the last bin but one. Bins below `f_low` repeat the value there.
    pub fn from_table(frequencies: &[f64], values: &[f64], bins: usize, delta_f: f64, f_low: f64) -> Result<Self> {
        ensure_positive(delta_f, "the PSD's delta_f")?;
        ensure_bins(bins as f64)?;
        Ok(Self { values: psd_table::interpolate(frequencies, values, bins, delta_f, f_low)?, delta_f })
    }

    /// The bins.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The Hz between bins.
    pub fn delta_f(&self) -> f64 {
        self.delta_f
    }

    /// Interpolates linearly to another spacing, up to the same highest frequency.
    pub fn interpolate(&self, delta_f: f64) -> Result<Self> {
        ensure_positive(delta_f, "the PSD's delta_f")?;
        let bins = (self.highest_frequency() / delta_f + 1.0).round_ties_even();
        ensure_bins(bins)?;
        self.on_bins(bins as usize, delta_f)
    }

    /// The PSD whose whitening filter is `inverse_length` seconds long and passes nothing below `f_low`. The last bin
    /// is taken for the Nyquist frequency.
    pub fn truncate(&self, device: &Device, inverse_length: f64, f_low: f64, window: Truncation) -> Result<Self> {
        let (bins, delta_f) = (self.values.len(), self.delta_f);
        let (length, first) = (2 * (bins - 1), first_bin(f_low, delta_f, bins)?);
        let truncator = Truncator::new(inverse_length, window, length as f64 * delta_f, length, first)?;
        self.ensure_usable(first..bins - 1)?;
        self.truncated(&mut Transform::new(device, 1, length)?, truncator, delta_f)
    }

    /// Interpolates to the transform's bins, which are `delta_f` apart, and truncates.
    pub(super) fn truncated(&self, transform: &mut Transform, truncator: Truncator, delta_f: f64) -> Result<Self> {
        truncator.run(transform, self.sampler(delta_f))?;
        let filter = &transform.spectra;
        Ok(Self { values: tabulate(filter.len(), "a PSD", |bin| filter[bin].norm_sqr().recip())?, delta_f })
    }

    pub(super) fn on_bins(&self, bins: usize, delta_f: f64) -> Result<Self> {
        Ok(Self { values: tabulate(bins, "a PSD", self.sampler(delta_f))?, delta_f })
    }

    /// Gives the interpolated value at a bin of this spacing. Past the end that is the last value.
    pub(super) fn sampler(&self, delta_f: f64) -> impl Fn(usize) -> f64 + Sync {
        let (ratio, last) = (delta_f / self.delta_f, self.values.len() - 1);
        move |bin| {
            let position = bin as f64 * ratio;
            let below = (position as usize).min(last);
            let share = position - below as f64;
            match share > 0.0 && below < last {
                true => (1.0 - share) * self.values[below] + share * self.values[below + 1],
                false => self.values[below],
            }
        }
    }

    /// Checks the bins that interpolation reads for this band of bins, which are `delta_f` apart.
    pub(super) fn ensure_covers(&self, band: Range<usize>, delta_f: f64) -> Result<()> {
        let position = |bin: usize| {
            let position = bin as f64 * (delta_f / self.delta_f);
            as_whole(position).unwrap_or(position)
        };
        let (first, last) = (position(band.start), position(band.end - 1));
        ensure_input!(
            last < self.values.len() as f64 - 0.5,
            "the PSD must reach the Nyquist frequency of {} Hz, but ends at {} Hz; lower the sample rate, or extend \
             the PSD with infinity",
            band.end as f64 * delta_f,
            self.highest_frequency()
        );
        self.ensure_usable(first as usize..last as usize + 1)
    }

    /// Requires the band to be positive, and not all notches.
    pub(super) fn ensure_usable(&self, band: Range<usize>) -> Result<()> {
        let (values, frequency) = (&self.values[band.clone()], |bin: usize| (band.start + bin) as f64 * self.delta_f);
        if let Some(bin) = values.par_iter().with_min_len(GRAIN).position_first(|&value| value < f64::MIN_POSITIVE) {
            return Err(invalid!(
                "the PSD must be positive from {} Hz to below the Nyquist frequency, but is {:?} at {} Hz; raise the \
                 low-frequency cutoff, or use infinity to leave a bin out",
                frequency(0),
                values[bin],
                frequency(bin)
            ));
        }
        ensure_input!(
            values.iter().any(|value| value.is_finite()),
            "the PSD must be finite somewhere from {} Hz to the Nyquist frequency, but is infinite throughout",
            frequency(0)
        );
        Ok(())
    }

    fn highest_frequency(&self) -> f64 {
        (self.values.len() - 1) as f64 * self.delta_f
    }
}

/// No transform could use a longer PSD.
fn ensure_bins(bins: f64) -> Result<()> {
    let most = LONGEST + 1;
    ensure_input!((2.0..=most as f64).contains(&bins), "a PSD has 2 to {most} bins, but this would have {bins:?}");
    Ok(())
}
