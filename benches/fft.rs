//! Transforms of grids and of real series. `filter.rs` has the complex series.

mod common;

use std::f64::consts::TAU;

use anyhow::{Result, ensure};
use clathra::fft::{Dft, Direction, Fft3d, RealFft3d};
use clathra::ndarray::{Array, Array3, ArrayView3, Axis};
use clathra::num_complex::{Complex, Complex64};
use clathra::{Base, DeviceArray, Real};
use common::random::Random;
use common::{Bench, Floor};
use serde_json::json;

const GRIDS: [[usize; 3]; 6] =
    [[90, 8, 25], [64, 64, 96], [100, 135, 180], [120, 150, 200], [192, 240, 320], [256, 256, 256]];

fn noise<T: Real>(shape: [usize; 3], seed: u64) -> Array3<T> {
    let mut random = Random(seed);
    Array::from_shape_simple_fn(shape, || T::from_f64(random.uniform(-1.0, 1.0)))
}

/// Checks one bin of a forward transform against the plain sum.
fn check_bin<T: Real>(
    grid: ArrayView3<'_, impl Into<Complex<T>> + Copy>,
    bin: [usize; 3],
    found: Complex<T>,
) -> Result<()> {
    let double = |value: Complex<T>| Complex64::new(value.re.into(), value.im.into());
    let [a, b, c] = [0, 1, 2].map(|axis| {
        let length = grid.shape()[axis];
        Vec::from_iter((0..length).map(|n| Complex64::cis(-TAU * (n * bin[axis] % length) as f64 / length as f64)))
    });
    let sum: Complex64 = grid.indexed_iter().map(|((x, y, z), &value)| double(value.into()) * a[x] * b[y] * c[z]).sum();
    let error = (double(found) - sum).norm() / (grid.len() as f64).sqrt();
    ensure!(error < 1e-12 + 50.0 * T::epsilon().into(), "{:?}: off by {error:.1e}", grid.shape());
    Ok(())
}

fn check_round_trip<T: Real>(given: &Array3<T>, back: Vec<T>, factor: usize) -> Result<()> {
    let is_close =
        |(&given, back): (&T, T)| (given - back / T::from_f64(factor as f64)).abs() < T::from_f64(50.0) * T::epsilon();
    ensure!(given.iter().zip(back).all(is_close), "{:?}: the round trip is wrong", given.shape());
    Ok(())
}

/// One read and one write of each real, and the conventional 2.5 log2 N operations.
fn floor<T: Real>(reals: usize, points: usize) -> Floor {
    Floor {
        bytes: 2 * size_of::<T>() * reals,
        flops: (2.5 * reals as f64 * (points as f64).log2()) as usize,
        bits: T::BITS,
    }
}

fn real_grid<T: Real>(bench: &Bench, shape: [usize; 3]) -> Result<()> {
    let name = format!("real grid {shape:?}, f{}", T::BITS);
    if !bench.wants(&name) {
        return Ok(());
    }
    let (values, bin) = (noise::<T>(shape, 0), shape.map(|length| length / 3));
    let grid = DeviceArray::from_host(&bench.device, &values)?;
    let compiled = Base::new(&bench.device, RealFft3d::<T>::new())?;
    for plan in bench.select(compiled.plans(shape)?) {
        let mut fft = compiled.pin_with(shape, plan)?;
        let forward = bench.median(|| Ok(()), || Ok(fft.real_to_complex(&grid).map(drop)?))?;
        let spectrum = fft.real_to_complex(&grid)?.to_host()?;
        check_bin(values.view(), bin, spectrum[bin])?;
        let spectrum = DeviceArray::from_host(&bench.device, &spectrum)?;
        let inverse = bench.median(|| Ok(()), || Ok(fft.complex_to_real(&spectrum).map(drop)?))?;
        check_round_trip(&values, fft.complex_to_real(&spectrum)?.to_vec()?, values.len())?;
        for (form, seconds) in [("rfftn", forward), ("irfftn", inverse)] {
            let problem = json!({"set": "real grids", "form": form, "shape": shape});
            bench.report(&format!("{name}, {form}"), plan, seconds, floor::<T>(values.len(), values.len()), problem);
        }
    }
    Ok(())
}

fn complex_grid<T: Real>(bench: &Bench, shape: [usize; 3]) -> Result<()> {
    let name = format!("complex grid {shape:?}, f{}", T::BITS);
    if !bench.wants(&name) {
        return Ok(());
    }
    let (mut values, bin) = (noise::<T>(shape, 0).mapv(Complex::from), shape.map(|length| length / 3));
    values.zip_mut_with(&noise::<T>(shape, 1), |value, &im| value.im = im);
    let grid = DeviceArray::from_host(&bench.device, &values)?;
    let compiled = Base::new(&bench.device, Fft3d::<T>::new())?;
    for plan in bench.select(compiled.plans(shape)?) {
        let mut fft = compiled.pin_with(shape, plan)?;
        let seconds = bench.median(|| Ok(()), || Ok(fft.run(&grid, Direction::Forward).map(drop)?))?;
        check_bin(values.view(), bin, fft.run(&grid, Direction::Forward)?.to_host()?[bin])?;
        let problem = json!({"set": "complex grids", "form": "fftn", "shape": shape});
        bench.report(&name, plan, seconds, floor::<T>(2 * values.len(), values.len()), problem);
    }
    Ok(())
}

fn real_series<T: Real>(bench: &Bench, rows: usize, length: usize) -> Result<()> {
    let name = format!("real series {rows} x {length}, f{}", T::BITS);
    if !bench.wants(&name) {
        return Ok(());
    }
    let values = noise::<T>([1, rows, length], 0);
    let series = DeviceArray::from_host(&bench.device, values.index_axis(Axis(0), 0))?;
    let compiled = Base::new(&bench.device, Dft::<T>::new())?;
    for plan in bench.select(compiled.plans((rows, length))?) {
        let mut dft = compiled.pin_with((rows, length), plan)?;
        let forward = bench.median(|| Ok(()), || Ok(dft.real_to_complex(&series, 1.0).map(drop)?))?;
        let spectra = dft.real_to_complex(&series, 1.0)?.to_host()?;
        check_bin(values.view().split_at(Axis(1), 1).0, [0, 0, length / 3], spectra[[0, length / 3]])?;
        let spectra = DeviceArray::from_host(&bench.device, &spectra)?;
        let inverse = bench.median(|| Ok(()), || Ok(dft.complex_to_real(&spectra, 1.0).map(drop)?))?;
        check_round_trip(&values, dft.complex_to_real(&spectra, 1.0)?.to_vec()?, length)?;
        for (form, seconds) in [("rfft", forward), ("irfft", inverse)] {
            let problem = json!({"set": "real series", "form": form, "shape": [rows, length]});
            bench.report(&format!("{name}, {form}"), plan, seconds, floor::<T>(values.len(), length), problem);
        }
    }
    Ok(())
}

fn main() -> Result<()> {
    let bench = Bench::new()?;
    for shape in GRIDS {
        real_grid::<f32>(&bench, shape)?;
    }
    for shape in [GRIDS[2], GRIDS[5]] {
        complex_grid::<f32>(&bench, shape)?;
        if bench.device.properties().has_f64 {
            real_grid::<f64>(&bench, shape)?;
        }
    }
    let samples = if bench.is_gpu() { 1 << 25 } else { 1 << 22 };
    [1000, 4096, 1 << 20].into_iter().try_for_each(|length| real_series::<f32>(&bench, samples / length, length))
}
