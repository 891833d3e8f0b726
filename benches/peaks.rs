//! The peak finder on complex noise, and `Findchirp` on series that never rise, with the triggers on the host.

mod common;
#[path = "../tests/peaks/reference.rs"]
mod reference;

use anyhow::{Result, ensure};
use clathra::num_complex::Complex32;
use clathra::peaks::{Mode, Peaks, Shape};
use clathra::{Base, DeviceArray};
use common::random::Random;
use common::{Bench, Floor};
use rayon::prelude::*;
use serde_json::{Value, json};

const THRESHOLD: f64 = 5.5;

/// Fills a row, whose number it is given.
type Fill = fn(usize, &mut [Complex32]);

fn noise(row: usize, samples: &mut [Complex32]) {
    let mut random = Random(row as u64);
    samples.fill_with(|| {
        let (re, im) = random.normal_pair();
        Complex32::new(re as f32, im as f32)
    });
    // Noise alone would often leave nothing to check.
    samples[random.below(samples.len())] = Complex32::new(6.0, 6.0);
}

fn constant(_: usize, samples: &mut [Complex32]) {
    samples.fill(Complex32::new(6.0, 6.0));
}

fn falling(_: usize, samples: &mut [Complex32]) {
    for (from_end, sample) in samples.iter_mut().rev().enumerate() {
        *sample = Complex32::new(6.0 + from_end as f32, 0.0);
    }
}

fn main() -> Result<()> {
    let bench = Bench::new()?;
    let workloads: &[(usize, u32, &[usize])] = if bench.is_gpu() {
        &[(256, 20, &[4096, 32, 1000, 1 << 20]), (1, 20, &[4096])]
    } else {
        &[(1, 24, &[4096]), (1, 20, &[4096])]
    };
    for &workload in workloads {
        measure(&bench, Mode::Symmetric, ("", noise), workload)?;
    }
    measure(&bench, Mode::Findchirp, ("findchirp, noise, ", noise), (1, 24, &[4096]))?;
    for series in [("findchirp, constant, ", constant as Fill), ("findchirp, falling, ", falling)] {
        measure(&bench, Mode::Findchirp, series, (1, 24, &[32, 4096, 1 << 18]))?;
    }
    Ok(())
}

fn measure(
    bench: &Bench,
    mode: Mode,
    (prefix, fill): (&str, Fill),
    (rows, exponent, windows): (usize, u32, &[usize]),
) -> Result<()> {
    let length = 1 << exponent;
    let mut series = vec![Complex32::ZERO; rows * length];
    series.par_chunks_mut(length).enumerate().for_each(|(row, samples)| fill(row, samples));
    let on_device = DeviceArray::from_host(&bench.device, &series)?.into_shape((rows, length))?;
    let compiled = Base::new(&bench.device, Peaks::new().mode(mode))?;

    for &window in windows {
        let name = format!("{prefix}{rows} x 2^{exponent}, window {window}");
        if !bench.wants(&name) {
            continue;
        }
        let of_row = |samples| reference::triggers(samples, THRESHOLD, window, mode);
        let expected: Vec<usize> = series.par_chunks(length).flat_map_iter(of_row).collect();
        let shape = Shape::new(length, window).rows(rows);
        for plan in bench.select(compiled.plans(shape.clone())?) {
            let (mut peaks, mut triggers) = (compiled.pin_with(shape.clone(), plan)?, Vec::new());
            let seconds =
                bench.median(|| Ok(()), || Ok(peaks.run(&on_device, THRESHOLD).map(|found| triggers = found)?))?;
            ensure!(triggers.iter().map(|trigger| &trigger.index).eq(&expected), "{name}: wrong triggers with {plan}");
            // The peers apply only the default mode, to noise.
            let problem = match mode {
                Mode::Symmetric => json!({"rows": rows, "length": length, "window": window, "threshold": THRESHOLD}),
                _ => Value::Null,
            };
            let floor = Floor { bytes: 8 * rows * length, flops: 3 * rows * length, bits: 32 };
            bench.report(&name, plan, seconds, floor, problem);
        }
    }
    Ok(())
}
