//! Gives a loaded bank a new PSD. The stored templates do not change: the data get new gains, and each template a norm.

use std::mem::{replace, swap, take};
use std::sync::Arc;

use ndarray::ArrayView1;
use num_complex::Complex64;
use rayon::prelude::*;

use super::chisq::equal_power_edges;
use super::loaded::{Loaded, Reweigher, Storage};
use super::noise::{Noise, ensure_psd_bins, to_double};
use super::power::{Measured, PowerSums, SMALLEST_POWER};
use super::rows::Rows;
use super::settings::MatchedFilter;
use crate::driver::HostArray;
use crate::{DeviceArray, Real, Result, fft};

/// A new PSD that has passed all checks, and what it makes of each template.
pub(crate) struct Reweighted {
    pub(super) noise: Noise,
    measured: Measured,
}

impl Loaded {
    /// Measures the templates against `psd`, and changes nothing that a search reads.
    pub(super) fn reweigh<P: Real>(&mut self, filter: &MatchedFilter, psd: ArrayView1<'_, P>) -> Result<Reweighted> {
        ensure_psd_bins(psd.len(), self.bank.noise.bins)?;
        let spare = self.reweigher.as_mut().map(|reweigher| take(&mut reweigher.spare)).unwrap_or_default();
        let noise = Noise::reusing(spare, filter, psd)?.replacing(&self.bank.noise);
        let measured = self.measure(&noise)?;
        for (template, &power) in measured.powers.iter().enumerate() {
            ensure_input!(
                power.is_finite(),
                "template {template} must be finite inside the band, but is not where the last PSD had a notch"
            );
            ensure_input!(
                power >= SMALLEST_POWER,
                "template {template} has next to no power with this PSD; if that is meant, pass both to `update`"
            );
            ensure_input!(
                self.sigmasq_with(&noise, template, power).is_normal(),
                "the power of template {template} overflows or underflows; scale the PSD"
            );
        }
        Ok(Reweighted { noise, measured })
    }

    /// Makes searches use the PSD of the last call to `reweigh`.
    pub(super) fn adopt(
        &mut self,
        Reweighted { noise, measured: Measured { powers, edges } }: Reweighted,
    ) -> Result<()> {
        match &mut self.reweigher {
            Some(Reweigher { staging, gains, .. }) => {
                self.weights.assign(&staging.as_slice()[..gains.len()])?;
                swap(&mut self.gains, gains);
            }
            None => self.upload_weights(&noise)?,
        }
        self.norms.assign(&powers.iter().map(|power| power.sqrt().recip() as f32).collect::<Vec<_>>())?;
        self.bank.sigmasq =
            (0..).zip(powers).map(|(template, power)| self.sigmasq_with(&noise, template, power)).collect();
        if !self.bank.has_given_edges {
            self.bank.edges = edges;
        }
        let earlier = replace(&mut self.bank.noise, noise).weights;
        if let Some(reweigher) = &mut self.reweigher {
            reweigher.spare = Arc::into_inner(earlier).unwrap_or_default();
        }
        Ok(())
    }

    fn sigmasq_with(&self, noise: &Noise, template: usize, power: f64) -> f64 {
        self.stored_sigmasq[template] / noise.gain_scale() * power / noise.gain_scale()
    }

    /// Each stored template's power with these gains. With those of the PSD that whitened it, that is 1.
    fn measure(&mut self, noise: &Noise) -> Result<Measured> {
        let (row_length, scale) = (noise.row_length(), (4.0 * noise.delta_f).sqrt().recip());
        let (count, bins) = (self.bank.sigmasq.len(), self.bank.chisq_bins);
        let pages = match &*self.storage {
            Storage::Device { pages, .. } => pages,
            // The host reads its own memory faster than the bus carries it.
            Storage::Host(templates) => {
                let gains: Vec<f64> = (0..noise.band.end).map(|bin| scale * noise.gain(bin)).collect();
                let measure = |row: &[_]| {
                    let row: Vec<Complex64> = row.iter().zip(&gains).map(|(bin, gain)| to_double(bin) * gain).collect();
                    // As on the device, a power beyond single precision counts as infinite.
                    let power = f64::from(row.iter().map(Complex64::norm_sqr).sum::<f64>() as f32);
                    (power, equal_power_edges(&row, noise, bins))
                };
                let (powers, edges): (_, Vec<_>) = templates.par_chunks(row_length).map(measure).unzip();
                return Ok(Measured { powers, edges: edges.concat() });
            }
        };
        let device = self.gains.device();
        let Reweigher { sums, staging, gains, .. } = match &mut self.reweigher {
            Some(reweigher) => reweigher,
            empty => {
                let plan = fft::candidates::<f32>(device.properties(), noise.length())[0];
                empty.insert(Reweigher {
                    sums: PowerSums::new(device, count, row_length, bins, &plan)?,
                    staging: HostArray::zeros(device, 2 * row_length)?,
                    gains: DeviceArray::uninit(device, row_length)?,
                    spare: Vec::new(),
                })
            }
        };
        noise.round(staging.as_mut_slice());
        gains.assign(&staging.as_slice()[row_length..])?;
        let mut measured = Measured::default();
        for templates in pages {
            let rows = Rows { templates, row_length, range: 0..templates.len() / row_length };
            // SAFETY: the page has these rows, and the gains are a row long.
            unsafe { sums.measure(rows, (gains, scale as f32), noise.band.end, &mut measured) }?;
        }
        Ok(measured)
    }
}
