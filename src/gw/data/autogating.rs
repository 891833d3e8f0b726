//! Finds loud glitches as peaks of the whitened strain.

use std::borrow::Cow;

use rayon::prelude::*;

use super::checks::{ensure_not_negative, ensure_positive, first_bin};
use super::gate::Gate;
use super::strain::Strain;
use super::transform::{GRAIN, Transform, fill, most_samples, tabulate};
use super::truncation::{Truncation, Truncator};
use super::welch::{Estimator, Welch};
use crate::gw::cluster::findchirp;
use crate::{Device, Result};

/// The length of the PSD's pieces, and of the whitening filter.
const PSD_SECONDS: f64 = 4.0;

/// The settings for finding glitches. The defaults are PyCBC's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Autogating {
    threshold: f64,
    cluster: f64,
    width: f64,
    taper: f64,
    pad: f64,
    max_iterations: usize,
}

impl Autogating {
    /// Gates where the whitened strain exceeds `threshold` standard deviations.
    pub fn new(threshold: f64) -> Self {
        Self { threshold, cluster: 5.0, width: 0.25, taper: 0.25, pad: 16.0, max_iterations: 1 }
    }

    /// Sets the seconds over which loud samples count as one glitch. The default is 5.
    #[must_use]
    pub fn cluster(self, cluster: f64) -> Self {
        Self { cluster, ..self }
    }

    /// Sets each gate's [`width`](Gate::width). The default is 0.25 s.
    #[must_use]
    pub fn width(self, width: f64) -> Self {
        Self { width, ..self }
    }

    /// Sets each gate's [`taper`](Gate::taper). The default is 0.25 s.
    #[must_use]
    pub fn taper(self, taper: f64) -> Self {
        Self { taper, ..self }
    }

    /// Sets the seconds at each end, inside the strain's own padding, where no glitch is sought. The default is 16.
    #[must_use]
    pub fn pad(self, pad: f64) -> Self {
        Self { pad, ..self }
    }

    /// Sets how often to look, each time with the gates so far applied. The default is 1.
    #[must_use]
    pub fn max_iterations(self, max_iterations: usize) -> Self {
        Self { max_iterations, ..self }
    }

    /// The gates for strain that is high-passed at `f_low`, and has `pad_data` seconds of padding at each end.
    pub fn find(&self, device: &Device, strain: &Strain, f_low: f64, pad_data: f64) -> Result<Vec<Gate>> {
        self.apply(device, &mut Cow::Borrowed(strain), f_low, pad_data)
    }

    /// Finds the gates and applies them.
    pub(super) fn apply(
        &self,
        device: &Device,
        strain: &mut Cow<Strain>,
        f_low: f64,
        pad_data: f64,
    ) -> Result<Vec<Gate>> {
        ensure_positive(self.threshold, "the autogating threshold")?;
        ensure_not_negative(self.cluster, "the autogating cluster window")?;
        ensure_not_negative(self.pad, "the autogating pad")?;
        ensure_not_negative(pad_data, "the strain's padding")?;
        Gate::new(0.0, self.width, self.taper).check()?;
        let mut whitener = Whitener::new(device, strain, f_low, pad_data + self.pad)?;

        let (window, mut gates) = ((self.cluster * strain.sample_rate()) as usize, Vec::new());
        for _ in 0..self.max_iterations {
            let mut peaks = whitener.loud_samples(strain, self.threshold)?;
            findchirp(&mut peaks, |kept, next| next.0 - kept.0 <= window, |peak| peak.1);
            if peaks.is_empty() {
                break;
            }
            let known = gates.len();
            gates.extend(peaks.iter().map(|peak| Gate::new(strain.time_of(peak.0), self.width, self.taper)));
            strain.to_mut().gate_in_place(&gates[known..])?;
        }
        Ok(gates)
    }
}

struct Whitener {
    f_low: f64,
    first_bin: usize,
    /// The samples at each end that fade in or out, and are not searched.
    ramp: usize,
    estimator: Estimator,
    truncator: Truncator,
    transform: Transform,
}

impl Whitener {
    fn new(device: &Device, strain: &Strain, f_low: f64, ramp_seconds: f64) -> Result<Self> {
        let (samples, rate) = (strain.samples().len(), strain.sample_rate());
        let (ramp, piece) = ((ramp_seconds * rate) as usize, (PSD_SECONDS * rate) as usize);
        let inner = samples.saturating_sub(ramp.saturating_mul(2));
        ensure_input!(
            inner >= piece,
            "autogating needs {PSD_SECONDS} s of strain between its pads of {ramp_seconds:?} s (the strain's padding \
             and its own), but the strain has {} s in all; shorten the autogating pad",
            strain.seconds(samples)
        );
        let longest = most_samples(device).max((16 * piece).next_power_of_two());
        let length = (samples + 1).next_power_of_two().min(longest);

        let first_bin = first_bin(f_low, rate / length as f64, length / 2 + 1)?;
        let welch = Welch::new(strain.seconds(piece), strain.seconds(piece / 2));
        Ok(Self {
            f_low,
            first_bin,
            ramp,
            estimator: Estimator::new(device, &welch, strain, inner)?,
            truncator: Truncator::new(PSD_SECONDS, Truncation::Hann, rate, length, first_bin)?,
            transform: Transform::new(device, 1, length)?,
        })
    }

    /// The samples whose whitened magnitude is above the threshold, in order, with that magnitude.
    fn loud_samples(&mut self, strain: &Strain, threshold: f64) -> Result<Vec<(usize, f64)>> {
        let Self { f_low, first_bin, ramp, .. } = *self;
        let (samples, length, transform) = (strain.samples(), self.transform.series.len(), &mut self.transform);
        let (psd, delta_f) = (self.estimator.run(strain, ramp)?, strain.sample_rate() / length as f64);
        psd.ensure_covers(first_bin..length / 2, delta_f)?;
        self.truncator.run(transform, psd.sampler(delta_f))?;
        // Dividing by the bandwidth gives noise a variance of 1.
        let bandwidth = strain.sample_rate() / 2.0 - f_low;
        let gains = tabulate(length / 2 + 1, "the whitening filter", |bin| {
            if bin < first_bin { 0.0 } else { (transform.spectra[bin].norm_sqr() / bandwidth).sqrt() }
        })?;

        let ramped = |index: usize| match samples.len().checked_sub(index + 1).map(|rest| rest.min(index)) {
            Some(from_end) if from_end < ramp => samples[index] * (from_end as f64 / ramp as f64),
            Some(_) => samples[index],
            None => 0.0,
        };
        // Strain too long for one transform goes in blocks, with margins of at least twice the filter's length.
        let margin = if samples.len() < length { 0 } else { length / 8 };
        let (step, end, mut loud) = (length - 2 * margin, samples.len() - ramp, Vec::new());
        for start in (ramp..end).step_by(step) {
            let origin = if margin == 0 { 0 } else { start.saturating_sub(margin) };
            fill(&mut transform.series, |index| ramped(origin + index));
            transform.forward(1.0)?;
            transform.spectra.par_iter_mut().zip(&gains).with_min_len(GRAIN).for_each(|(bin, gain)| *bin *= gain);
            transform.inverse()?;
            let whitened = &transform.series[start - origin..end.min(start + step) - origin];
            let magnitudes = whitened.par_iter().enumerate().map(|(index, value)| (start + index, value.abs()));
            loud.par_extend(magnitudes.with_min_len(GRAIN).filter(|&(_, magnitude)| magnitude > threshold));
        }
        Ok(loud)
    }
}
