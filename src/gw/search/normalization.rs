//! Each template's power and chi-squared bins with each PSD.
//!
//! All `SPAtmplt` templates have one amplitude up to a factor, so the host looks theirs up in a running sum. The device
//! measures the others.

use std::ops::Range;

use super::loaded::{Loaded, Noise};
use crate::gw::waveform::template::{Approximant, Template};
use crate::matched_filter::{Measured, PowerSums, Rows, SMALLEST_POWER};
use crate::{Device, DeviceArray, Result, fft};

/// The part of an `SPAtmplt` template's running power that lies before its bin `end`.
fn running_power<'a>(noise: &'a Noise, band: &Range<usize>, end: usize) -> &'a [f64] {
    &noise.spa_power[..end - band.start]
}

pub(super) struct Normalization {
    sums: PowerSums,
    bins: usize,
    /// Of the batch's rows, for each PSD. The edges are missing if all templates are `SPAtmplt`.
    measured: Vec<Measured>,
    /// One over the root of each power, for each PSD in turn.
    pub(super) norms: DeviceArray<f32>,
}

impl Normalization {
    pub(super) fn new(
        device: &Device,
        (rows, row_length): (usize, usize),
        psds: usize,
        bins: usize,
        transform: &fft::Plan,
    ) -> Result<Self> {
        Ok(Self {
            sums: PowerSums::new(device, rows, row_length, bins, transform)?,
            bins,
            measured: (0..psds).map(|_| Measured::default()).collect(),
            norms: DeviceArray::uninit(device, rows.saturating_mul(psds))?,
        })
    }

    /// Measures a batch whose templates end at these bins. Returns a template without power, if there is one.
    ///
    /// # Safety
    /// `rows` holds the templates, and is within what `new` was told.
    pub(super) unsafe fn measure(
        &mut self,
        loaded: &Loaded,
        (templates, ends): (&[Template], &[usize]),
        rows: &Rows<'_>,
    ) -> Result<Option<usize>> {
        let (band, delta_f) = (loaded.layout.band(), loaded.layout.delta_f());
        let is_spa = |template: &Template| template.approximant == Approximant::SpaTmplt;
        let mut norms = Vec::with_capacity(templates.len() * loaded.noise.len());
        for (measured, noise) in self.measured.iter_mut().zip(&loaded.noise) {
            *measured = Measured::default();
            if !templates.iter().all(is_spa) {
                // SAFETY: the caller's promise, and the gains are as long as any row.
                unsafe { self.sums.measure(rows.clone(), (&noise.gains, 1.0), band.end, measured) }?;
            }
            measured.powers.resize(templates.len(), 0.0);
            for ((power, template), &end) in measured.powers.iter_mut().zip(templates).zip(ends) {
                if is_spa(template) {
                    // PyCBC leaves the first bin out of this sum, though not out of the filter.
                    let running = running_power(noise, &band, end);
                    *power = running[running.len() - 1] - running[0];
                } else if template.approximant == Approximant::TaylorF2 && template.end_bin(delta_f, end + 1) == end {
                    // Here it leaves out the last bin, unless the band ends first. The running sum is a bin late.
                    let running = running_power(noise, &band, end);
                    let late = running[running.len() - 1] - running[running.len() - 2];
                    *power -= late * (end as f64 / (end - 1) as f64).powf(7.0 / 3.0);
                }
            }
            if let Some(row) = measured.powers.iter().position(|power| !(SMALLEST_POWER..f64::INFINITY).contains(power))
            {
                return Ok(Some(row));
            }
            norms.extend(measured.powers.iter().map(|power| power.sqrt().recip() as f32));
        }
        self.norms.memory_mut().write_at(0, &norms).map(|()| None)
    }

    pub(super) fn sigmasq(&self, loaded: &Loaded, psd: usize, row: usize, template: &Template) -> f64 {
        let factor = template.amplitude() * loaded.noise[psd].scale;
        4.0 * loaded.layout.delta_f() * factor * factor * self.measured[psd].powers[row]
    }

    /// Appends the edges of the chi-squared bins of a row, whose template ends at bin `end`.
    pub(super) fn edges(
        &self,
        loaded: &Loaded,
        (psd, row): (usize, usize),
        (template, end): (&Template, usize),
        edges: &mut Vec<u32>,
    ) {
        if template.approximant == Approximant::SpaTmplt {
            let band = loaded.layout.band();
            let running = running_power(&loaded.noise[psd], &band, end);
            let share = running[running.len() - 1] / self.bins as f64;
            let start = |bin| band.start + running.partition_point(|&power| power <= bin as f64 * share);
            edges.extend((0..self.bins).map(start).chain([end]).map(|edge| edge as u32));
        } else {
            let measured = &self.measured[psd].edges[row * (self.bins + 1)..][..self.bins + 1];
            edges.extend(measured.iter().map(|&edge| edge.min(end as u32)));
        }
    }
}
