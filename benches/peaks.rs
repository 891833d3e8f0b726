//! The peak finder on complex noise, with the triggers on the host.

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
use serde_json::json;

const THRESHOLD: f64 = 5.5;

fn main() -> Result<()> {
    let bench = Bench::new()?;
    let workloads: &[(usize, u32, &[usize])] = if bench.is_gpu() {
        &[(256, 20, &[4096, 32, 1000, 1 << 20]), (1, 20, &[4096])]
    } else {
        &[(1, 24, &[4096]), (1, 20, &[4096])]
    };
    for &(rows, exponent, windows) in workloads {
        let length = 1 << exponent;
        let mut series = vec![Complex32::ZERO; rows * length];
        series.par_chunks_mut(length).enumerate().for_each(|(row, samples)| {
            let mut random = Random(row as u64);
            samples.fill_with(|| {
                let (re, im) = random.normal_pair();
                Complex32::new(re as f32, im as f32)
            });
            // Noise alone would often leave nothing to check.
            samples[random.below(length)] = Complex32::new(6.0, 6.0);
        });
        let on_device = DeviceArray::from_host(&bench.device, &series)?.into_shape((rows, length))?;
        let compiled = Base::new(&bench.device, Peaks::new())?;

        for &window in windows {
            let name = format!("{rows} x 2^{exponent}, window {window}");
            if !bench.wants(&name) {
                continue;
            }
            let of_row = |samples| reference::triggers(samples, THRESHOLD, window, Mode::Symmetric);
            let expected: Vec<usize> = series.par_chunks(length).flat_map_iter(of_row).collect();
            let shape = Shape::new(length, window).rows(rows);
            for plan in bench.select(compiled.plans(shape.clone())?) {
                let (mut peaks, mut triggers) = (compiled.pin_with(shape.clone(), plan)?, Vec::new());
                let seconds =
                    bench.median(|| Ok(()), || Ok(peaks.run(&on_device, THRESHOLD).map(|found| triggers = found)?))?;
                ensure!(
                    triggers.iter().map(|trigger| &trigger.index).eq(&expected),
                    "{name}: wrong triggers with {plan}"
                );
                let problem = json!({"rows": rows, "length": length, "window": window, "threshold": THRESHOLD});
                bench.report(
                    &name,
                    plan,
                    seconds,
                    Floor { bytes: 8 * rows * length, flops: 3 * rows * length, bits: 32 },
                    problem,
                );
            }
        }
    }
    Ok(())
}
