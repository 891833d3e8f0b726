//! Transforms against the plain sum.

use std::f64::consts::TAU;

use clathra::fft::{Direction, Fft, RealFft3d};
use clathra::ndarray::{Array2, Array3, Axis, aview1, s};
use clathra::num_complex::Complex64;
use clathra::{Base, Real};

use super::super::accuracy::{complex_noise, noise, relative_error, widen};
use super::report::Report;

/// The sum of values[n] exp(sign 2 pi i k n / N), for each k.
pub fn plain_transform(values: &[Complex64], sign: f64) -> Vec<Complex64> {
    let length = values.len();
    let roots = Vec::from_iter((0..length).map(|n| Complex64::cis(sign * TAU * n as f64 / length as f64)));
    (0..length).map(|k| (0..length).map(|n| values[n] * roots[k * n % length]).sum()).collect()
}

pub fn check<T: Real>(report: &mut Report<'_>) {
    let (device, tolerance) = (report.device, 100.0 * T::epsilon().into());
    // One pass with every odd radix, and several passes.
    for (rows, length) in [(3, 420), (1, 8192)] {
        let input = Array2::from_shape_fn((rows, length), |(row, n)| complex_noise::<T>(row * length + n));
        let expected = Vec::from_iter(input.outer_iter().flat_map(|row| plain_transform(&widen(row.to_vec()), -1.0)));
        let resident = Base::new(device, Fft::<T>::new()).and_then(|base| base.load(()));
        report.each_plan(&format!("FFT of {rows} x {length}, f{}", T::BITS), resident, input.dim(), tolerance, |fft| {
            Ok(relative_error(&widen(fft.run(&input, Direction::Forward)?.to_vec()?), &expected))
        });
    }

    const SHAPE: [usize; 3] = [6, 14, 20];
    let grid = Array3::from_shape_fn(SHAPE, |(x, y, z)| T::from_f64(noise((x * SHAPE[1] + y) * SHAPE[2] + z)));
    let mut spectrum = grid.mapv(|value| Complex64::from(value.into()));
    for axis in 0..3 {
        for mut line in spectrum.lanes_mut(Axis(axis)) {
            let transformed = plain_transform(&line.to_vec(), -1.0);
            line.assign(&aview1(&transformed));
        }
    }
    let expected = Vec::from_iter(spectrum.slice(s![.., .., ..=SHAPE[2] / 2]).iter().copied());
    let resident = Base::new(device, RealFft3d::<T>::new()).and_then(|base| base.load(()));
    report.each_plan(&format!("real 3-D FFT, f{}", T::BITS), resident, SHAPE, tolerance, |fft| {
        Ok(relative_error(&widen(fft.real_to_complex(&grid)?.to_vec()?), &expected))
    });
}
