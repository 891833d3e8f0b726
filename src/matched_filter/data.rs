//! Whitens a segment's spectrum, on the host in `f64` or on the device in `f32`.

use bytemuck::{Pod, Zeroable};
use ndarray::{ArrayView1, s};
use num_complex::{Complex, Complex32, Complex64};
use rayon::prelude::*;

use super::correlator::{general_source, group_size};
use super::loaded::Loaded;
use super::noise::{Noise, checksum_term, describe_bin, to_double};
use super::scale::{Scale, UNSCALED};
use crate::driver::{DeviceStruct, Kernel, Readback, host_zeros};
use crate::{ArrayInput, Device, DeviceArray, DeviceView, Real, Result, Value};

/// A host thread takes this many bins at a time. It is fixed, so that sums do not depend on the number of threads.
const BINS_PER_TASK: usize = 1 << 15;
/// A work-group takes at least this many bins, and there are at most this many groups.
const BINS_PER_GROUP: usize = 512;
const MOST_GROUPS: usize = 1024;

/// One segment's spectrum.
pub enum Data<'a> {
    Whitened(Whitened),
    Device(DeviceView<'a, Complex32>),
}

impl<'a> Data<'a> {
    /// Only `f32` data are whitened on the device, since it may lack `f64`.
    pub(super) fn new<T: Real>(data: ArrayInput<'a, Complex<T>>, noise: &Noise) -> Result<Self> {
        let (found, bins) = (data.shape()[0], noise.bins);
        ensure_input!(found == bins, "the PSD has {bins} bins, so the data need as many, but have {found}");
        match data {
            ArrayInput::Host(view) => Whitened::new(view, noise).map(Self::Whitened),
            ArrayInput::Device(array) => match array.downcast() {
                Some(single) => Ok(Self::Device(single)),
                None => Whitened::new(array.to_host()?.view(), noise).map(Self::Whitened),
            },
        }
    }
}

/// Sums over a segment, which are taken while it is whitened.
#[derive(Clone, Copy)]
pub(super) struct Statistics {
    /// The mean squared SNR, which is twice the whitened data's variance.
    pub(super) mean_square: f64,
    /// Of the bins that are used, before whitening.
    #[cfg_attr(not(feature = "mpi"), allow(dead_code, reason = "only ranks compare it"))]
    pub(super) checksum: u32,
}

impl Statistics {
    /// From the whitened power and the checksum of each piece of the band.
    fn new(pieces: impl IntoIterator<Item = (f64, u32)>, noise: &Noise) -> Self {
        let add = |(power, checksum): (f64, u32), piece: (f64, u32)| (power + piece.0, checksum.wrapping_add(piece.1));
        let (power, checksum) = pieces.into_iter().fold((0.0, 0), add);
        Self { mean_square: noise.mean_square(power), checksum }
    }
}

/// A spectrum that the host has whitened and scaled, up to the band's end.
pub struct Whitened {
    values: Vec<Complex32>,
    statistics: Statistics,
    pub(super) scale: Scale,
}

impl Whitened {
    pub(super) fn new<T: Real>(spectrum: ArrayView1<'_, Complex<T>>, noise: &Noise) -> Result<Self> {
        let mut values = host_zeros(noise.band.end, "a segment")?;
        let statistics = whiten(spectrum, noise, 1.0, &mut values);
        if UNSCALED.contains(&statistics.mean_square) {
            return Ok(Self { values, statistics, scale: Scale::NONE });
        }
        let used = || noise.band.clone().filter(|&bin| noise.weights[bin] > 0.0);
        if let Some(bin) = used().find(|&bin| !to_double(&spectrum[bin]).is_finite()) {
            let place = describe_bin(bin, noise.delta_f);
            return Err(invalid!("the data must be finite inside the band, but are not in {place}"));
        }
        let is_zero = used().all(|bin| to_double(&spectrum[bin]) == Complex64::ZERO);
        let scale = if is_zero { Scale::NONE } else { Scale::new(statistics.mean_square)? };
        whiten(spectrum, noise, scale.factor, &mut values);
        Ok(Self { values, statistics, scale })
    }
}

/// Fills `values` with the whitened spectrum times the gains and `factor`. The statistics are those without either.
fn whiten<T: Real>(
    spectrum: ArrayView1<'_, Complex<T>>,
    noise: &Noise,
    factor: f64,
    values: &mut [Complex32],
) -> Statistics {
    let piece = |(number, values): (usize, &mut [Complex32])| {
        let (first, mut power, mut checksum) = (number * BINS_PER_TASK, 0.0, 0u32);
        let inputs = spectrum.slice(s![first..]).into_iter().zip(&noise.weights[first..]);
        for ((bin, value), (given, &weight)) in (first..).zip(values).zip(inputs) {
            if weight > 0.0 {
                let whitened = to_double(given) * weight;
                *value = Complex32::from_complex(whitened * (factor * noise.gain(bin)));
                power += whitened.norm_sqr();
                checksum = checksum.wrapping_add(checksum_term(bin, to_double(given)));
            }
        }
        (power, checksum)
    };
    Statistics::new(values.par_chunks_mut(BINS_PER_TASK).enumerate().map(piece).collect::<Vec<_>>(), noise)
}

/// `Sums` of `cl/matched_filter/whiten.cl`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Sums {
    power: f32,
    checksum: u32,
}

impl DeviceStruct for Sums {}

/// The whitened data on the device, and the kernel that whitens them there.
pub(super) struct Whitener {
    /// As long as a template's row, with zeros after the band.
    pub(super) whitened: DeviceArray<Complex32>,
    kernel: Kernel,
    sums: DeviceArray<Sums>,
    readback: Readback<Sums>,
    /// Of the last segment that was whitened.
    pub(super) statistics: Option<Statistics>,
}

impl Whitener {
    pub(super) fn new(device: &Device, noise: &Noise) -> Result<Self> {
        let program = device.compile(&general_source(device.properties()))?;
        let groups = (noise.band.end / BINS_PER_GROUP).clamp(1, MOST_GROUPS);
        Ok(Self {
            whitened: DeviceArray::zeros(device, noise.row_length())?,
            kernel: program.kernel("whiten", group_size(device.properties()))?,
            sums: DeviceArray::uninit(device, groups)?,
            readback: Readback::new(device, groups)?,
            statistics: None,
        })
    }

    pub(super) fn upload(&mut self, data: &Whitened) -> Result<()> {
        self.statistics = Some(data.statistics);
        self.whitened.memory_mut().write_at(0, &data.values)
    }

    /// Queues the kernel and the copy of its sums. `spectrum` has the PSD's length.
    pub(super) fn start(&mut self, spectrum: DeviceView<'_, Complex32>, loaded: &Loaded) -> Result<()> {
        self.whitened.device().ensure_same(spectrum.device(), "the data")?;
        let (groups, band_end) = (self.sums.len(), loaded.bank.noise.band.end as u32);
        let arguments = args![&mut self.whitened, &mut self.sums, spectrum, &loaded.weights, &loaded.gains, band_end];
        // SAFETY: all arrays reach the band's end, and `sums` has an entry for each work-group.
        unsafe { self.kernel.launch(groups, arguments) }?;
        self.readback.start(&self.sums)
    }

    /// Waits for the sums, but not for later work, and tells whether single precision was enough.
    pub(super) fn finish(&mut self, noise: &Noise) -> Result<bool> {
        let pieces = self.readback.wait()?.iter().map(|sums| (sums.power.into(), sums.checksum));
        let statistics = Statistics::new(pieces, noise);
        // A device may flush subnormal data to zero. That error must be below the rounding error of typical data.
        let flushed = noise.largest_weight * f64::from(f32::MIN_POSITIVE / f32::EPSILON);
        let is_enough = UNSCALED.contains(&statistics.mean_square)
            && statistics.mean_square > 4.0 * noise.delta_f * flushed.powi(2);
        if is_enough {
            self.statistics = Some(statistics);
        }
        Ok(is_enough)
    }
}
