//! Checks the PSD, and turns it into the weights that whiten templates and data: 1 / sqrt(psd).

use std::ops::Range;

use num_complex::{Complex, Complex32, Complex64};

use super::settings::MatchedFilter;
use crate::{Error, Real, Result, Value, fft};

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
    /// Up to the band's end. They are 0 below the band and in a notch.
    pub(super) weights: Vec<f64>,
    pub(super) largest_weight: f64,
    /// The number of weights that are not 0.
    pub(super) used_bins: usize,
    /// Of the PSD in the band.
    #[cfg_attr(not(feature = "mpi"), allow(dead_code, reason = "only ranks compare it"))]
    pub(super) checksum: u32,
}

impl Noise {
    /// `is_single` says that the caller gave the PSD as `f32`.
    pub(super) fn new(filter: &MatchedFilter, psd: &[f64], is_single: bool) -> Result<Self> {
        let (bins, band) = (psd.len(), filter.band(psd.len())?);
        fft::check_length(2 * (bins - 1)).map_err(|error| {
            Error::Unsupported(format!("spectra of {bins} bins correspond to 2 x ({bins} - 1) samples: {error}"))
        })?;
        if let Some(bin) = band.clone().find(|&bin| psd[bin].is_nan() || psd[bin] <= 0.0) {
            let (value, place) = (psd[bin], describe_bin(bin, filter.delta_f));
            let hint = "; infinity makes a notch, and unscaled strain needs double precision";
            let hint = if value == 0.0 { hint } else { "" };
            return Err(invalid!("the PSD must be positive inside the band, but is {value} in {place}{hint}"));
        }
        if let Some(bin) = band.clone().find(|&bin| is_single && psd[bin] < SMALLEST_SINGLE_PSD) {
            let (value, place) = (psd[bin], describe_bin(bin, filter.delta_f));
            return Err(invalid!(
                "the PSD underflows single precision: it is {value:.1e} in {place}; compute it in double precision, \
                 or from scaled data"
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

    /// The length of a whitened template or segment on the device. It ends with at least one zero.
    pub(super) fn row_length(&self) -> usize {
        (self.band.end + 1).next_multiple_of(ROW_ALIGNMENT)
    }

    /// The weights as `cl/matched_filter/whiten.cl` takes them, where only a bin that is not used has 0.
    pub(super) fn single_weights(&self) -> Vec<f32> {
        let single = |&weight: &f64| if weight > 0.0 { (weight as f32).max(f32::MIN_POSITIVE) } else { 0.0 };
        self.weights.iter().map(single).collect()
    }

    /// The mean squared SNR of whitened data whose total power is `power`. It is 2 for noise that the PSD describes.
    pub(super) fn mean_square(&self, power: f64) -> f64 {
        4.0 * self.delta_f * (power / self.used_bins.max(1) as f64)
    }
}

pub(super) fn describe_bin(bin: usize, delta_f: f64) -> String {
    format!("bin {bin} ({} Hz)", bin as f64 * delta_f)
}

pub(super) fn to_double<T: Real>(value: &Complex<T>) -> Complex64 {
    Complex64::new(value.re.into(), value.im.into())
}

/// A bin's hash. A checksum is the wrapping sum of these, so their order does not matter. A value that is exact in
/// `f32` has the same hash in either precision, and that of `checksum_term` in `cl/matched_filter/whiten.cl`.
pub(super) fn checksum_term(bin: usize, value: Complex64) -> u32 {
    let mix = |seed: u32, x: u32, y: u32| {
        let mixed = (x ^ seed.wrapping_mul(0x9e37_79b9)).wrapping_mul(0x85eb_ca6b);
        let mixed = (mixed ^ mixed >> 15 ^ y).wrapping_mul(0xc2b2_ae35);
        let mixed = (mixed ^ mixed >> 16).wrapping_mul(0x85eb_ca6b);
        mixed ^ mixed >> 13
    };
    let single = Complex32::from_complex(value);
    if to_double(&single) == value {
        return mix(bin as u32, single.re.to_bits(), single.im.to_bits());
    }
    let mix_double = |seed, part: f64| mix(seed, part.to_bits() as u32, (part.to_bits() >> 32) as u32);
    mix_double(mix_double(bin as u32, value.re), value.im)
}
