//! The segments on the device, each divided by its PSD.
//!
//! A PSD's gains are 1 / sqrt(psd), divided by their largest value so that single precision holds them. A segment is
//! whitened, scaled so that the SNR needs no further factor but a template's norm, and multiplied by the gains.

use std::ops::Range;

use num_complex::{Complex32, Complex64};
use rayon::prelude::*;

use crate::gw::data::psd::Psd;
use crate::gw::data::segments::{Segment, Segments};
use crate::matched_filter::ROW_ALIGNMENT;
use crate::{Device, DeviceArray, Result, Value};

/// A host thread takes this many bins at a time.
const BINS_PER_TASK: usize = 1 << 14;
/// Outside these bounds on the loudest segment's whitened variance, the PSD is not in the units of the strain.
const PLAUSIBLE_VARIANCES: Range<f64> = 1e-16..1e16;

/// What a search keeps of a PSD.
pub(super) struct Noise {
    pub(super) gains: DeviceArray<f32>,
    /// The largest 1 / sqrt(psd).
    pub(super) scale: f64,
    /// The running sum of |h gains|^2 from the band's start, for the h = (f + df)^(-7/6) of every `SPAtmplt` template.
    pub(super) spa_power: Vec<f64>,
}

/// All that an update must keep.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Layout {
    pub(super) segments: Vec<Segment>,
    pub(super) psds: usize,
    pub(super) length: usize,
    pub(super) sample_rate: f64,
    pub(super) f_low: f64,
    pub(super) start_pad: f64,
}

impl Layout {
    fn of(data: &Segments) -> Self {
        Self {
            segments: data.segments().to_vec(),
            psds: data.psds().len(),
            length: data.length(),
            sample_rate: data.sample_rate(),
            f_low: data.f_low(),
            start_pad: data.start_pad(),
        }
    }

    pub(super) fn delta_f(&self) -> f64 {
        self.sample_rate / self.length as f64
    }

    pub(super) fn band(&self) -> Range<usize> {
        (self.f_low / self.delta_f()) as usize..self.length / 2
    }
}

/// The length of a row whose bins end at `end`. It has a whole vector of zeros, so that a CPU takes the same
/// instructions for each bin, and so rounds alike, whatever the other templates of a batch are.
pub(super) fn row_length(end: usize) -> usize {
    (end + ROW_ALIGNMENT).next_multiple_of(ROW_ALIGNMENT)
}

/// Segments that are ready for any bank.
pub struct Loaded {
    pub(super) layout: Layout,
    pub(super) start_time: f64,
    pub(super) spectra: Vec<DeviceArray<Complex32>>,
    pub(super) noise: Vec<Noise>,
    /// The device memory that was free once these were loaded.
    pub(super) free_bytes: usize,
}

impl Loaded {
    pub(super) fn new(device: &Device, data: &Segments) -> Result<Self> {
        let mut loaded = Self::allocate(device, Layout::of(data))?;
        loaded.overwrite(data).map(|()| loaded)
    }

    /// Arrays without values.
    pub(super) fn allocate(device: &Device, layout: Layout) -> Result<Self> {
        let row = row_length(layout.band().end);
        let noise = |_| Ok(Noise { gains: DeviceArray::uninit(device, row)?, scale: 0.0, spa_power: Vec::new() });
        Ok(Self {
            spectra: layout.segments.iter().map(|_| DeviceArray::uninit(device, row)).collect::<Result<_>>()?,
            noise: (0..layout.psds).map(noise).collect::<Result<_>>()?,
            free_bytes: device.properties().global_memory_bytes.saturating_sub(device.usage().bytes_in_use) as usize,
            start_time: 0.0,
            layout,
        })
    }

    pub(super) fn overwrite(&mut self, data: &Segments) -> Result<()> {
        ensure_input!(
            Layout::of(data) == self.layout,
            "an update keeps the segments, the sample rate, the cutoff and which segments share a PSD; use `load`"
        );
        let (band, delta_f) = (self.layout.band(), self.layout.delta_f());
        check_variance(data, band.clone())?;
        let spa: Vec<f64> = band.clone().into_par_iter().map(|k| ((k + 1) as f64 * delta_f).powf(-7.0 / 3.0)).collect();
        let (mut gains, mut row) = (vec![0.0; row_length(band.end)], vec![Complex32::ZERO; row_length(band.end)]);
        for (number, (noise, psd)) in self.noise.iter_mut().zip(data.psds()).enumerate() {
            let psd = &psd.values()[band.clone()];
            let least = psd.iter().copied().fold(f64::INFINITY, f64::min);
            let bins = gains[band.clone()].par_iter_mut().zip(psd).with_min_len(BINS_PER_TASK);
            bins.for_each(|(gain, psd)| *gain = (least / psd).sqrt() as f32);
            noise.gains.assign(&gains)?;
            noise.scale = least.sqrt().recip();
            noise.spa_power.clear();
            noise.spa_power.extend(spa.iter().zip(psd).scan(0.0, |sum, (spa, psd)| {
                *sum += spa * (least / psd);
                Some(*sum)
            }));

            let factor = (4.0 * delta_f).sqrt() * noise.scale;
            for (segment, spectrum) in self.spectra.iter_mut().enumerate() {
                if self.layout.segments[segment].psd == number {
                    let bins = row[band.clone()].par_iter_mut().zip(&data.spectrum(segment)[band.clone()]).zip(psd);
                    bins.with_min_len(BINS_PER_TASK).for_each(|((bin, value), psd)| {
                        *bin = Complex32::from_complex(value * factor * (least / psd));
                    });
                    spectrum.assign(&row)?;
                }
            }
        }
        self.start_time = data.start_time();
        Ok(())
    }
}

/// Refuses a PSD in other units than the strain, with which every sample would be loud, or none.
fn check_variance(data: &Segments, band: Range<usize>) -> Result<()> {
    let variance = |(number, segment): (usize, &Segment)| {
        let psd: &Psd = &data.psds()[segment.psd];
        let bins = data.spectrum(number)[band.clone()].iter().zip(&psd.values()[band.clone()]);
        let power: f64 = bins.map(|(value, psd)| Complex64::norm_sqr(value) / psd).sum();
        2.0 * data.delta_f() * power / band.len() as f64
    };
    let loudest = data.segments().par_iter().enumerate().map(variance).reduce(|| 0.0, f64::max);
    ensure_input!(
        PLAUSIBLE_VARIANCES.contains(&loudest),
        "the whitened strain has a variance of {loudest:.1e}, where noise that the PSD describes has 1; the strain \
         may be zero, the PSD may be an amplitude spectral density or the reverse, or only one of them may be scaled"
    );
    Ok(())
}
