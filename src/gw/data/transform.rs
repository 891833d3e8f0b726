//! Real Fourier transforms of host arrays in `f64`, on a device of either precision.

use ndarray::{ArrayView2, ArrayViewMut, IxDyn};
use num_complex::{Complex32, Complex64};
use rayon::prelude::*;

use crate::driver::host_zeros;
use crate::fft::{Dft, LONGEST};
use crate::{Base, Device, Element, Pinned, Result};

/// The fewest values that are worth a thread's while in a simple loop.
pub(super) const GRAIN: usize = 1 << 14;

/// A batch of series and their spectra. The arrays serve call after call, since new memory is slow to touch.
pub(super) struct Transform {
    /// Rows of N samples.
    pub(super) series: Vec<f64>,
    /// Rows of N / 2 + 1 bins.
    pub(super) spectra: Vec<Complex64>,
    rows: usize,
    precision: Precision,
}

enum Precision {
    Double(Box<Base<Pinned<Dft<f64>>>>),
    Single { dft: Box<Base<Pinned<Dft<f32>>>>, series: Vec<f32>, spectra: Vec<Complex32> },
}

impl Transform {
    pub(super) fn new(device: &Device, rows: usize, length: usize) -> Result<Self> {
        let (samples, bins, what) = (rows * length, rows * (length / 2 + 1), "a Fourier transform");
        let precision = if device.properties().has_f64 {
            Precision::Double(Box::new(Base::new(device, Dft::new())?.pin((rows, length))?))
        } else {
            let dft = Box::new(Base::new(device, Dft::new())?.pin((rows, length))?);
            Precision::Single { dft, series: host_zeros(samples, what)?, spectra: host_zeros(bins, what)? }
        };
        Ok(Self { series: host_zeros(samples, what)?, spectra: host_zeros(bins, what)?, rows, precision })
    }

    /// Sets the spectra to the DFT of the series, times `scale`.
    pub(super) fn forward(&mut self, scale: f64) -> Result<()> {
        match &mut self.precision {
            Precision::Double(dft) => {
                let result = dft.real_to_complex(input(&self.series, self.rows)?, scale)?;
                result.read_into(output(&mut self.spectra, self.rows)?)
            }
            Precision::Single { dft, series, spectra } => {
                let unit = narrow(&self.series, series);
                dft.real_to_complex(input(series, self.rows)?, 1.0)?.read_into(output(spectra, self.rows)?)?;
                widen(bytemuck::cast_slice(spectra), bytemuck::cast_slice_mut(&mut self.spectra), unit * scale);
                Ok(())
            }
        }
    }

    /// Sets the series to the inverse DFT of the spectra, which undoes `forward(1.0)`.
    pub(super) fn inverse(&mut self) -> Result<()> {
        let scale = self.rows as f64 / self.series.len() as f64;
        match &mut self.precision {
            Precision::Double(dft) => {
                let result = dft.complex_to_real(input(&self.spectra, self.rows)?, scale)?;
                result.read_into(output(&mut self.series, self.rows)?)
            }
            Precision::Single { dft, series, spectra } => {
                let unit = narrow(bytemuck::cast_slice(&self.spectra), bytemuck::cast_slice_mut(spectra));
                dft.complex_to_real(input(spectra, self.rows)?, 1.0)?.read_into(output(series, self.rows)?)?;
                widen(series, &mut self.series, unit * scale);
                Ok(())
            }
        }
    }
}

/// The most samples to transform at once: a power of two. A transform holds up to five arrays of 16 bytes a sample, and
/// should leave most of the device free.
pub(super) fn most_samples(device: &Device) -> usize {
    let properties = device.properties();
    let fitting = (properties.global_memory_bytes / 256).min(properties.max_allocation_bytes / 16);
    1 << fitting.clamp(1, LONGEST as u64).ilog2()
}

fn input<T: Element>(values: &[T], rows: usize) -> Result<ArrayView2<'_, T>> {
    ArrayView2::from_shape((rows, values.len() / rows), values).map_err(|error| invalid!("{error}"))
}

fn output<T: Element>(values: &mut [T], rows: usize) -> Result<ArrayViewMut<'_, T, IxDyn>> {
    ArrayViewMut::from_shape(IxDyn(&[rows, values.len() / rows]), values).map_err(|error| invalid!("{error}"))
}

/// Rounds to `f32` in units of a power of two near the largest value, and returns that unit.
fn narrow(values: &[f64], narrowed: &mut [f32]) -> f64 {
    let largest = values.par_iter().with_min_len(GRAIN).map(|value| value.abs()).reduce(|| 0.0, f64::max);
    let unit = largest.log2().floor().clamp(-1000.0, 1000.0).exp2();
    narrowed.par_iter_mut().zip(values).with_min_len(GRAIN).for_each(|(to, from)| *to = (from / unit) as f32);
    unit
}

fn widen(values: &[f32], widened: &mut [f64], scale: f64) {
    widened.par_iter_mut().zip(values).with_min_len(GRAIN).for_each(|(to, &from)| *to = f64::from(from) * scale);
}

/// Sets each value from its index, on all cores.
pub(super) fn fill<T: Send>(values: &mut [T], value: impl Fn(usize) -> T + Sync) {
    values.par_chunks_mut(GRAIN).enumerate().for_each(|(number, chunk)| {
        chunk.iter_mut().zip(number * GRAIN..).for_each(|(to, index)| *to = value(index));
    });
}

/// A new vector with the value for each index. `what` names it if there is no room.
pub(super) fn tabulate(count: usize, what: &str, value: impl Fn(usize) -> f64 + Sync) -> Result<Vec<f64>> {
    let mut values = host_zeros(count, what)?;
    fill(&mut values, value);
    Ok(values)
}

/// Point `index` of the symmetric Hann window of `length` points, which is 0 at both ends.
pub(super) fn hann(index: usize, length: usize) -> f64 {
    (std::f64::consts::PI * index as f64 / (length - 1) as f64).sin().powi(2)
}
