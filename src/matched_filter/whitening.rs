//! Divides templates and data by the noise's amplitude, which brings both near 1 whatever their units.

use std::any::Any;
use std::ops::Range;

use ndarray::ArrayView1;
use num_complex::{Complex, Complex32, Complex64};

use super::MatchedFilter;
use super::bank::{Bank, widened};
use crate::{ArrayInput, DeviceArray, Error, Real, Result, fft};

/// Rows are padded to a multiple of this, so that each begins on a cache line.
const ROW_ALIGNMENT: usize = 16;

/// A checked PSD.
#[derive(Clone)]
pub(super) struct Noise {
    delta_f: f64,
    /// N / 2 + 1.
    pub(super) bins: usize,
    pub(super) band: Range<usize>,
    /// One over the root of the PSD, up to the band's end; 0 below the band and in a notch.
    pub(super) weights: Vec<f64>,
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
        let weights = (0..band.end).map(|bin| if bin < band.start { 0.0 } else { psd[bin].sqrt().recip() }).collect();
        Ok(Self { delta_f: filter.delta_f, bins, band, weights })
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
            None if sigmasq.is_finite() => {
                invalid!("template {template} has no power inside the band, bins {:?}", self.band)
            }
            None => invalid!("the power of template {template} overflows; scale it"),
        })
    }

    /// What the whitened data are multiplied by.
    pub(super) fn normalise(&self, spectrum: &[Complex64], sigmasq: f64, row: &mut [Complex32]) {
        let norm = 4.0 * self.delta_f / sigmasq.sqrt();
        row.iter_mut().zip(spectrum).for_each(|(bin, value)| *bin = narrowed(value.conj() * norm));
    }

    pub(super) fn not_finite(&self, bin: usize) -> Error {
        let frequency = bin as f64 * self.delta_f;
        invalid!(
            "the data over the noise's amplitude must be finite inside the band, but is not in bin {bin} ({frequency} \
             Hz)"
        )
    }
}

fn narrowed(value: Complex64) -> Complex32 {
    Complex32::new(value.re as f32, value.im as f32)
}

/// One segment's spectrum.
pub enum Data<'a> {
    /// Up to the band's end.
    Whitened(Vec<Complex32>),
    Device(&'a DeviceArray<Complex32>),
}

impl<'a> Data<'a> {
    /// Only single precision is whitened on the device, which may have no other.
    pub(super) fn new<T: Real>(data: ArrayInput<'a, Complex<T>>, noise: &Noise) -> Result<Self> {
        let found = data.shape()[0];
        ensure_input!(
            found == noise.bins,
            "the PSD has {} bins, so the data need as many, but have {found}",
            noise.bins
        );
        let whiten = |spectrum: ArrayView1<'_, Complex<T>>| {
            let whitened =
                (0..noise.band.end).zip(spectrum).map(|(bin, value)| narrowed(noise.whitened(bin, widened(value))));
            let whitened: Vec<_> = whitened.collect();
            match whitened.iter().position(|value| !value.is_finite()) {
                Some(bin) => Err(noise.not_finite(bin)),
                None => Ok(Self::Whitened(whitened)),
            }
        };
        match data {
            ArrayInput::Host(view) => whiten(view),
            ArrayInput::Device(array) => match (array as &dyn Any).downcast_ref() {
                Some(single) => Ok(Self::Device(single)),
                None => whiten(array.to_host()?.view()),
            },
        }
    }
}
