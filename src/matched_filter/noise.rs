//! The noise's amplitude, and the templates divided by it, which brings them near 1 whatever their units.

use std::ops::Range;

use num_complex::{Complex, Complex32, Complex64};

use super::bank::{Bank, widened};
use super::settings::MatchedFilter;
use crate::{Error, Result, fft};

/// Rows are padded to a multiple of this, so that each begins on a cache line.
const ROW_ALIGNMENT: usize = 16;
/// A smaller `f32` is subnormal and has under four digits left.
const SMALLEST_SINGLE_PSD: f64 = 1e-41;

/// A checked PSD.
#[derive(Clone)]
pub(super) struct Noise {
    pub(super) delta_f: f64,
    /// N / 2 + 1.
    pub(super) bins: usize,
    pub(super) band: Range<usize>,
    /// One over the root of the PSD, up to the band's end; 0 below the band and in a notch.
    pub(super) weights: Vec<f64>,
    pub(super) largest_weight: f64,
    /// Those in the band and in no notch.
    pub(super) used_bins: usize,
    /// Of the PSD in the band.
    #[cfg_attr(not(feature = "mpi"), allow(dead_code, reason = "only ranks compare it"))]
    pub(super) checksum: u32,
}

impl Noise {
    pub(super) fn new(filter: &MatchedFilter, bank: &Bank<'_>) -> Result<Self> {
        let (psd, bins) = ((bank.psd)()?, bank.templates.size().1);
        ensure_input!(
            psd.len() == bins,
            "the templates have {bins} bins, so the PSD needs as many, but it has {}",
            psd.len()
        );
        let band = filter.band(bins)?;
        fft::check_length(2 * (bins - 1)).map_err(|error| {
            Error::Unsupported(format!("spectra of {bins} bins stand for 2 x ({bins} - 1) samples: {error}"))
        })?;
        if let Some(bin) = band.clone().find(|&bin| psd[bin].is_nan() || psd[bin] <= 0.0) {
            let hint = if psd[bin] == 0.0 {
                "; infinity makes a notch, and unscaled strain needs double precision"
            } else {
                ""
            };
            return Err(invalid!(
                "the PSD must be positive inside the band, but is {} in bin {bin} ({} Hz){hint}",
                psd[bin],
                bin as f64 * filter.delta_f
            ));
        }
        if let Some(bin) = band.clone().find(|&bin| bank.is_psd_single && psd[bin] < SMALLEST_SINGLE_PSD) {
            return Err(invalid!(
                "the PSD underflows single precision: it is {:.1e} in bin {bin} ({} Hz); compute it in double \
                 precision, or from scaled data",
                psd[bin],
                bin as f64 * filter.delta_f
            ));
        }
        let weights: Vec<f64> =
            (0..band.end).map(|bin| if bin < band.start { 0.0 } else { psd[bin].sqrt().recip() }).collect();
        Ok(Self {
            delta_f: filter.delta_f,
            bins,
            largest_weight: weights.iter().copied().fold(0.0, f64::max),
            used_bins: weights.iter().filter(|&&weight| weight > 0.0).count(),
            checksum: band.clone().map(|bin| checksum_term(bin, psd[bin].into())).fold(0, u32::wrapping_add),
            band,
            weights,
        })
    }

    /// The samples in a series.
    pub(super) fn length(&self) -> usize {
        2 * (self.bins - 1)
    }

    /// The length of a whitened spectrum, which ends with at least one zero.
    pub(super) fn row_length(&self) -> usize {
        (self.band.end + 1).next_multiple_of(ROW_ALIGNMENT)
    }

    fn whitened(&self, bin: usize, value: Complex64) -> Complex64 {
        if self.weights[bin] > 0.0 { value * self.weights[bin] } else { Complex64::ZERO }
    }

    /// Whitens a template into `spectrum`, which ends with the band, and returns its sigmasq.
    pub(super) fn whiten_template(&self, bank: &Bank<'_>, template: usize, spectrum: &mut [Complex64]) -> Result<f64> {
        bank.templates.read(template, spectrum)?;
        (0..).zip(spectrum.iter_mut()).for_each(|(bin, value)| *value = self.whitened(bin, *value));
        let sigmasq = 4.0 * self.delta_f * spectrum.iter().map(Complex::norm_sqr).sum::<f64>();
        if sigmasq.is_normal() {
            return Ok(sigmasq);
        }
        Err(match spectrum.iter().position(|value| !value.is_finite()) {
            Some(bin) => invalid!("template {template} must be finite inside the band, but is not in bin {bin}"),
            None if spectrum.iter().all(|&value| value == Complex64::ZERO) => {
                invalid!("template {template} has no power inside the band, bins {:?}", self.band)
            }
            None if sigmasq.is_finite() => invalid!("the power of template {template} underflows; scale it"),
            None => invalid!("the power of template {template} overflows; scale it"),
        })
    }

    /// What the whitened data are multiplied by.
    pub(super) fn normalise(&self, spectrum: &[Complex64], sigmasq: f64, row: &mut [Complex32]) {
        let norm = 4.0 * self.delta_f / sigmasq.sqrt();
        row.iter_mut().zip(spectrum).for_each(|(bin, value)| *bin = narrowed(value.conj() * norm));
    }

    /// The weights as `cl/matched_filter/whiten.cl` takes them.
    pub(super) fn single_weights(&self) -> Vec<f32> {
        let single = |&weight: &f64| if weight > 0.0 { (weight as f32).max(f32::MIN_POSITIVE) } else { 0.0 };
        self.weights.iter().map(single).collect()
    }

    /// The mean squared SNR, 2 in noise, for whitened data whose powers add up to `power`.
    pub(super) fn mean_square(&self, power: f64) -> f64 {
        4.0 * self.delta_f * (power / self.used_bins.max(1) as f64)
    }
}

pub(super) fn narrowed(value: Complex64) -> Complex32 {
    Complex32::new(value.re as f32, value.im as f32)
}

/// A bin's term in a checksum, which is their wrapping sum in any order. `cl/matched_filter/whiten.cl` has the same function.
/// Values that single precision holds give the same term in either precision.
pub(super) fn checksum_term(bin: usize, value: Complex64) -> u32 {
    let mix = |seed: u32, x: u32, y: u32| {
        let mixed = (x ^ seed.wrapping_mul(0x9e37_79b9)).wrapping_mul(0x85eb_ca6b);
        let mixed = (mixed ^ mixed >> 15 ^ y).wrapping_mul(0xc2b2_ae35);
        let mixed = (mixed ^ mixed >> 16).wrapping_mul(0x85eb_ca6b);
        mixed ^ mixed >> 13
    };
    let single = narrowed(value);
    if widened(&single) == value {
        return mix(bin as u32, single.re.to_bits(), single.im.to_bits());
    }
    [value.re, value.im]
        .map(f64::to_bits)
        .iter()
        .fold(bin as u32, |seed, &bits| mix(seed, bits as u32, (bits >> 32) as u32))
}
