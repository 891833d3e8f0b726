//! Checks the PSD, and turns it into the weights that whiten templates and data: 1 / sqrt(psd).
//!
//! Templates are stored as one PSD has whitened them. With a later PSD, gains on the data make up the difference.

use std::ops::Range;
use std::sync::Arc;

use ndarray::{ArrayView1, s};
use num_complex::{Complex, Complex32, Complex64};
use rayon::prelude::*;

use super::rows::ROW_ALIGNMENT;
use super::settings::MatchedFilter;
use crate::driver::host_zeros;
use crate::{ArrayInput, Error, Real, Result, Value, fft};

/// A host thread takes this many bins at a time.
const BINS_PER_TASK: usize = 1 << 13;
/// Templates are stored with at least this share of the largest weight, so that a later PSD may lack this one's
/// notches.
const LEAST_STORED_WEIGHT: f64 = 1e-12;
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
    pub(super) weights: Arc<Vec<f64>>,
    pub(super) largest_weight: f64,
    /// The same two of the PSD that whitened the stored templates.
    stored: (Arc<Vec<f64>>, f64),
    /// The number of weights that are not 0.
    pub(super) used_bins: usize,
    /// Of the PSD in the band.
    #[cfg_attr(not(feature = "mpi"), allow(dead_code, reason = "only ranks compare it"))]
    pub(super) checksum: u32,
}

impl Noise {
    pub(super) fn new<P: Real>(filter: &MatchedFilter, psd: ArrayView1<'_, P>) -> Result<Self> {
        Self::reusing(Vec::new(), filter, psd)
    }

    /// Overwrites the `spare` weights of an earlier PSD with the same band, if there are any. New memory costs as much
    /// as all the rest.
    pub(super) fn reusing<P: Real>(spare: Vec<f64>, filter: &MatchedFilter, psd: ArrayView1<'_, P>) -> Result<Self> {
        let (bins, band) = (psd.len(), filter.band(psd.len())?);
        fft::check_length(2 * (bins - 1)).map_err(|error| {
            Error::Unsupported(format!("spectra of {bins} bins correspond to 2 x ({bins} - 1) samples: {error}"))
        })?;
        let mut weights = if spare.len() == band.end { spare } else { host_zeros(band.end, "a PSD")? };
        weights[..band.start].fill(0.0);
        // Gives the largest weight, the number of weights that are not 0, and the checksum.
        let piece = |(number, weights): (usize, &mut [f64])| {
            let (first, mut sums) = (band.start + number * BINS_PER_TASK, (0.0, 0, 0u32));
            for ((bin, weight), &value) in (first..).zip(weights).zip(psd.slice(s![first..])) {
                let value: f64 = value.into();
                if !(value > 0.0 && (P::BITS == 64 || value >= SMALLEST_SINGLE_PSD)) {
                    return Err(refusal(value, &describe_bin(bin, filter.delta_f)));
                }
                *weight = value.sqrt().recip();
                sums = join(sums, (*weight, usize::from(*weight > 0.0), checksum_term(bin, value.into())));
            }
            Ok(sums)
        };
        // Collected first, so that the error is always that of the first faulty bin.
        let pieces: Vec<_> = weights[band.start..].par_chunks_mut(BINS_PER_TASK).enumerate().map(piece).collect();
        let (largest_weight, used_bins, checksum) =
            pieces.into_iter().try_fold((0.0, 0, 0), |sums, piece| piece.map(|piece| join(sums, piece)))?;
        let (weights, delta_f) = (Arc::new(weights), filter.delta_f);
        let stored = (weights.clone(), largest_weight);
        Ok(Self { delta_f, bins, band, weights, largest_weight, stored, used_bins, checksum })
    }

    /// The same PSD, for the templates that are stored with `earlier`.
    pub(super) fn replacing(self, earlier: &Self) -> Self {
        Self { stored: earlier.stored.clone(), ..self }
    }

    /// What a stored template's bin was multiplied by.
    pub(super) fn stored_weight(&self, bin: usize) -> f64 {
        self.stored.0[bin].max(LEAST_STORED_WEIGHT * self.stored.1)
    }

    /// What turns a stored template's bin into one that this PSD has whitened, times [`gain_scale`](Self::gain_scale).
    pub(super) fn gain(&self, bin: usize) -> f64 {
        if self.weights[bin] > 0.0 { self.weights[bin] * self.gain_scale() / self.stored_weight(bin) } else { 0.0 }
    }

    /// Keeps the gains near 1, however the two PSDs are scaled.
    pub(super) fn gain_scale(&self) -> f64 {
        self.stored.1 / self.largest_weight
    }

    /// The samples in a series.
    pub(super) fn length(&self) -> usize {
        2 * (self.bins - 1)
    }

    /// The length of a whitened template or segment on the device. It ends with at least one zero.
    pub(super) fn row_length(&self) -> usize {
        (self.band.end + 1).next_multiple_of(ROW_ALIGNMENT)
    }

    /// Fills two rows with the weights and the gains as the kernels take them. Only a bin that is not used has weight
    /// 0.
    pub(super) fn round(&self, rows: &mut [f32]) {
        let (weights, gains) = rows.split_at_mut(self.row_length());
        let bins = weights.par_iter_mut().zip(gains).zip(&**self.weights).enumerate().with_min_len(BINS_PER_TASK);
        bins.for_each(|(bin, ((single, gain), &weight))| {
            *single = if weight > 0.0 { (weight as f32).max(f32::MIN_POSITIVE) } else { 0.0 };
            *gain = self.gain(bin) as f32;
        });
    }

    /// The mean squared SNR of whitened data whose total power is `power`. It is 2 for noise that the PSD describes.
    pub(super) fn mean_square(&self, power: f64) -> f64 {
        4.0 * self.delta_f * (power / self.used_bins.max(1) as f64)
    }
}

pub(super) fn ensure_psd_bins(found: usize, bins: usize) -> Result<()> {
    ensure_input!(found == bins, "the templates have {bins} bins, so the PSD needs as many, but it has {found}");
    Ok(())
}

fn join(a: (f64, usize, u32), b: (f64, usize, u32)) -> (f64, usize, u32) {
    (a.0.max(b.0), a.1 + b.1, a.2.wrapping_add(b.2))
}

#[cold]
fn refusal(value: f64, place: &str) -> Error {
    if value > 0.0 {
        return invalid!(
            "the PSD underflows single precision: it is {value:.1e} in {place}; compute it in double precision, or \
             from scaled data"
        );
    }
    let hint = if value == 0.0 { "; infinity makes a notch, and unscaled strain needs double precision" } else { "" };
    invalid!("the PSD must be positive inside the band, but is {value} in {place}{hint}")
}

pub(super) fn describe_bin(bin: usize, delta_f: f64) -> String {
    format!("bin {bin} ({} Hz)", bin as f64 * delta_f)
}

pub(super) fn to_double<T: Real>(value: &Complex<T>) -> Complex64 {
    Complex64::new(value.re.into(), value.im.into())
}

/// A bin's hash. A checksum is the wrapping sum of these, so their order does not matter. A value that is exact in
/// `f32` has the same hash in either precision, and that of `checksum_term` in `cl/matched_filter/whiten.cl`.
#[inline]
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

/// Calls `take` with a PSD on the host.
pub(super) fn on_host<P: Real, R>(
    psd: &ArrayInput<'_, P>,
    take: impl FnOnce(ArrayView1<'_, P>) -> Result<R>,
) -> Result<R> {
    match psd {
        ArrayInput::Host(view) => take(view.view()),
        ArrayInput::Device(view) => take(view.to_host()?.view()),
    }
}
