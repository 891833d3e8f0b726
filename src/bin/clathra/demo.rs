//! `clathra demo`: each algorithm on a problem whose answer is known.

use std::f64::consts::PI;
use std::time::Duration;

use anyhow::{Result, anyhow};
use clathra::conv::Convolution;
use clathra::ndarray::Array4;
use clathra::num_complex::Complex32;
use clathra::peaks::{self, Peaks};
use clathra::sparse::{self, ConjugateGradient, CsrMatrix, Options};
use clathra::xray::{Atom, Crystal, Scattering, StructureFactors, UnitCell};
use clathra::{Base, Device, DeviceArray, Real, Value};

use super::accuracy::{relative_error, widen};
use super::output::Outcome;
use super::{Common, Progress};

/// The first run compiles, so the median needs two more.
const LEAST_RUNS: usize = 3;

struct Trial {
    problem: String,
    time: Duration,
    /// Relative to the largest expected value.
    error: f64,
    tolerance: f64,
}

type Demonstration = fn(&Device, usize) -> Result<Trial>;

pub fn run(common: &Common, progress: &Progress) -> Result<Outcome> {
    let device = common.device()?;
    let (xray, solve): (Demonstration, Demonstration) = if device.properties().has_f64 {
        (rock_salt::<f64>, poisson::<f64>)
    } else {
        (rock_salt::<f32>, poisson::<f32>)
    };
    let (mut rows, mut wrong, mut total) = (Vec::new(), Vec::new(), Duration::ZERO);
    for (name, demonstration) in [("xray", xray), ("peaks", hidden_peaks), ("sparse", solve), ("conv", box_filters)] {
        progress.stage(format!("running {name}"));
        let Trial { problem, time, error, tolerance } = demonstration(&device, common.repeat.get().max(LEAST_RUNS))?;
        let is_right = error <= tolerance;
        let verdict = if is_right { "ok" } else { "WRONG" };
        rows.push(format!("{name}\t{verdict}\t{:.3}\t{error:.1e}\t{problem}", time.as_secs_f64() * 1e3));
        wrong.extend((!is_right).then_some(name));
        total += time;
    }
    let failure = (!wrong.is_empty()).then(|| anyhow!("{} gave wrong results for {}", device.name(), wrong.join(", ")));
    Ok(Outcome::new(device.name(), "defaults", total).table("name\tcheck\tms\terror\tproblem", rows).failure(failure))
}

/// F is 4 (f_Na + f_Cl) at even indices and 4 (f_Na - f_Cl) at odd ones.
fn rock_salt<T: Real>(device: &Device, runs: usize) -> Result<Trial> {
    const B: f64 = 1.2;
    let crystal = Crystal::from_symbol(UnitCell::cubic(5.64)?, "F m -3 m")?;
    let atoms = [Atom::new("Na", [0.0; 3]).with_b_iso(B), Atom::new("Cl", [0.5; 3]).with_b_iso(B)];
    let reflections = crystal.unique_reflections(0.3)?;
    let mut factors = Base::new(device, StructureFactors::<T>::new(&crystal))?.load(&atoms)?.pin(&reflections)?;
    let time = factors.time(runs, |factors| factors.run().map(drop))?;

    let table = Scattering::default();
    let (sodium, chlorine) = (table.form_factor("Na", 0)?, table.form_factor("Cl", 0)?);
    let expected = |&hkl: &[i32; 3]| {
        let (s_squared, sign) =
            ((0.5 / crystal.cell().d_spacing(hkl)).powi(2), if hkl[0] % 2 == 0 { 1.0 } else { -1.0 });
        4.0 * (sodium.at(s_squared) + sign * chlorine.at(s_squared)) * (-B * s_squared).exp()
    };
    let error = relative_error(&widen(factors.output().to_vec()?), &Vec::from_iter(reflections.iter().map(expected)));
    let problem = format!("rock salt, {} reflections to 0.3 Å", reflections.len());
    Ok(Trial { problem, time, error, tolerance: if T::BITS == 64 { 1e-9 } else { 2e-5 } })
}

fn hidden_peaks(device: &Device, runs: usize) -> Result<Trial> {
    const HIDDEN: [usize; 3] = [12_345, 500_000, 1_000_001];
    let mut series: Vec<_> = (0..1 << 20).map(|i| Complex32::from_polar(2.0 + (i as f32).sin(), i as f32)).collect();
    for index in HIDDEN {
        (series[index], series[index + 100]) = (Complex32::new(6.0, 8.0), Complex32::new(7.0, 0.0));
    }
    let mut peaks = Base::new(device, Peaks::new())?.pin(peaks::Shape::new(series.len(), 4096))?;
    let (series, mut triggers) = (DeviceArray::from_host(device, &series)?, Vec::new());
    let time = peaks.time(runs, |peaks| peaks.run(&series, 5.5).map(|found| triggers = found))?;
    let is_right = triggers.iter().map(|trigger| trigger.index).eq(HIDDEN);
    Ok(Trial {
        problem: "3 peaks with echoes in 2^20 samples".into(),
        time,
        error: f64::from(!is_right),
        tolerance: 0.0,
    })
}

/// The five-point Laplacian, with b made from a chosen solution.
fn poisson<T: Real + Value>(device: &Device, runs: usize) -> Result<Trial> {
    const SIDE: usize = 64;
    let mut triplets: Vec<_> = (0..SIDE * SIDE).map(|cell| (cell, cell, 4.0)).collect();
    for cell in 0..SIDE * SIDE {
        let neighbours = [(cell % SIDE > 0).then(|| cell - 1), cell.checked_sub(SIDE)];
        triplets.extend(neighbours.into_iter().flatten().flat_map(|other| [(cell, other, -1.0), (other, cell, -1.0)]));
    }
    let matrix = CsrMatrix::from_triplets(SIDE * SIDE, SIDE * SIDE, triplets)?;
    let expected: Vec<f64> = (0..SIDE * SIDE).map(|cell| (PI * cell as f64 / 1000.0).sin()).collect();
    let b: Vec<T> = (0..SIDE * SIDE)
        .map(|row| T::from_f64(matrix.row(row).map(|(column, a)| a * expected[column]).sum()))
        .collect();

    let mut solver =
        Base::new(device, ConjugateGradient::new())?.load(&matrix.map(T::from_f64))?.pin(sparse::Shape::vector())?;
    let mut iterations = 0;
    let time =
        solver.time(runs, |solver| solver.run(&b, Options::new()).map(|report| iterations = report.iterations))?;
    let error = relative_error(&solver.solution().to_vec()?, &expected);
    let problem = format!("Poisson on {SIDE} x {SIDE}, {iterations} iterations");
    Ok(Trial { problem, time, error, tolerance: if T::BITS == 64 { 1e-6 } else { 1e-3 } })
}

/// A box filter on a linear ramp gives the ramp's value at the filter's centre, times the sum of the weights.
fn box_filters(device: &Device, runs: usize) -> Result<Trial> {
    const CHANNELS: usize = 32;
    let input = Array4::from_shape_fn((2, CHANNELS, 56, 56), |(n, _, y, x)| (n + 2 * y + 3 * x) as f32);
    let weights = Array4::from_shape_fn((64, CHANNELS, 3, 3), |(k, ..)| (k + 1) as f32 / (9 * CHANNELS) as f32);
    let mut layer = Base::new(device, Convolution::new())?.load(&weights)?.pin(input.dim())?;
    let input = DeviceArray::from_host(device, &input)?;
    let time = layer.time(runs, |layer| layer.run(&input).map(drop))?;
    let output = layer.output().to_host()?;
    let expected = output.indexed_iter().map(|((n, k, y, x), _)| ((k + 1) * (n + 2 * (y + 1) + 3 * (x + 1))) as f64);
    let error = relative_error(&Vec::from_iter(output.iter().copied()), &Vec::from_iter(expected));
    Ok(Trial { problem: "64 filters of 3 x 3 on 2 x 32 x 56 x 56".into(), time, error, tolerance: 2e-5 })
}
