//! The Fourier transform alone, and the matched filter from spectra on the device to triggers on the host.

mod common;

use anyhow::{Result, ensure};
use clathra::fft::{Direction, Fft};
use clathra::matched_filter::{Bank, MatchedFilter, Search};
use clathra::ndarray::Array2;
use clathra::num_complex::{Complex, Complex32, Complex64};
use clathra::{Base, DeviceArray, Real, Value};
use common::random::Random;
use common::{Bench, Floor};
use rayon::prelude::*;
use rustfft::FftPlanner;
use serde_json::json;

const STREAMED: &str = ", streamed";
const LENGTH: usize = 1 << 20;
const WINDOW: usize = 4096;
const THRESHOLD: f64 = 5.5;
const DELTA_F: f64 = 1.0 / 256.0;
const F_LOW: f64 = 20.0;

/// Rows of complex noise with unit variance in each part.
fn noise<T: Value>(rows: usize, length: usize, seed: usize) -> Result<Array2<T>> {
    let mut values = vec![T::zero(); rows * length];
    values.par_chunks_mut(length).enumerate().for_each(|(row, values)| {
        // Streams from neighbouring seeds are correlated, and the filter would find that.
        let mut random = Random(fastrand::Rng::with_seed((seed + row) as u64).u64(..));
        values.fill_with(|| {
            let (re, im) = random.normal_pair();
            T::from_complex(Complex64::new(re, im))
        });
    });
    Ok(Array2::from_shape_vec((rows, length), values)?)
}

fn inverse(mut values: Vec<Complex64>) -> Vec<Complex64> {
    FftPlanner::new().plan_fft_inverse(values.len()).process(&mut values);
    values
}

/// The conventional count for a transform, 5 N log2 N.
fn flops(rows: usize, length: usize) -> usize {
    (5.0 * (rows * length) as f64 * (length as f64).log2()) as usize
}

fn transform<T: Real>(bench: &Bench, length: usize, total: usize) -> Result<()>
where
    Complex<T>: Value,
{
    let rows = (total / length).max(1);
    let size = if length.is_power_of_two() { format!("2^{}", length.ilog2()) } else { length.to_string() };
    let name = format!("transform {rows} x {size}, f{}", T::BITS);
    if !bench.wants(&name) {
        return Ok(());
    }
    let input = noise::<Complex<T>>(rows, length, 0)?;
    let expected = inverse(input.row(rows - 1).iter().map(|value| value.to_complex()).collect());
    let input = DeviceArray::from_host(&bench.device, &input)?;
    let compiled = Base::new(&bench.device, Fft::<T>::new())?;
    for plan in bench.select(compiled.plans(input.dim())?) {
        let mut fft = compiled.pin_with(input.dim(), plan)?;
        let seconds = bench.median(|| Ok(()), || Ok(fft.run(&input, Direction::Inverse).map(drop)?))?;
        let found = fft.output().to_vec()?;
        let errors = found[(rows - 1) * length..]
            .iter()
            .zip(&expected)
            .map(|(found, expected)| (found.to_complex() - expected).norm());
        let error = errors.fold(0.0, f64::max) / (length as f64).sqrt();
        ensure!(error < 50.0 * T::epsilon().into(), "{name}: off by {error:.1e} with {plan}");
        let floor =
            Floor { bytes: 2 * size_of::<Complex<T>>() * rows * length, flops: flops(rows, length), bits: T::BITS };
        bench.report(&name, plan, seconds, floor, json!({"kind": "transform", "rows": rows, "length": length}));
    }
    Ok(())
}

fn filter(bench: &Bench, count: usize, variant: &str, filter: MatchedFilter) -> Result<()> {
    let (name, bins) = (format!("filter {count} x 2^20{variant}."), LENGTH / 2 + 1);
    if !bench.wants(&name) {
        return Ok(());
    }
    // This PSD is that of the noise, so each part of the SNR has unit variance. The data also hold the last template.
    let (templates, psd) = (noise::<Complex32>(count, bins, 1)?, vec![4.0 * DELTA_F; bins]);
    let (last, band) = (templates.row(count - 1), (F_LOW / DELTA_F) as usize..bins - 1);
    let data = &noise::<Complex32>(1, bins, 0)?.row(0) + &last.mapv(|value| value * 0.01);
    let norm = band.clone().map(|k| last[k].to_complex().norm_sqr()).sum::<f64>().sqrt();
    let product = |k| if band.contains(&k) { (last[k].conj() * data[k]).to_complex() / norm } else { Complex64::ZERO };
    let expected = inverse((0..LENGTH).map(product).collect());

    let data = DeviceArray::from_host(&bench.device, &data)?;
    let resident = Base::new(&bench.device, filter)?.load(Bank::new(&templates, &psd))?;
    // The noise is periodic, so no sample wraps round.
    let search = Search::new(WINDOW).range(0..LENGTH);
    for plan in bench.select(resident.plans(search.clone())?) {
        let (mut pinned, mut triggers) = (resident.pin_with(search.clone(), plan)?, Vec::new());
        let seconds = bench.median(|| Ok(()), || Ok(pinned.run(&data, THRESHOLD).map(|found| triggers = found)?))?;
        triggers.retain(|trigger| trigger.template == count - 1);
        let is_right =
            triggers.iter().all(|trigger| (trigger.snr.to_complex() - expected[trigger.index]).norm() < 1e-4);
        ensure!(
            is_right && triggers.first().is_some_and(|first| first.index == 0),
            "{name}: wrong triggers with {plan}"
        );
        let problem = json!({
            "kind": "filter", "rows": count, "length": LENGTH, "window": WINDOW, "threshold": THRESHOLD,
            "delta_f": DELTA_F, "f_low": F_LOW, "has_chisq": triggers[0].chisq.is_some(),
        });
        // No peer streams its templates from the host.
        let problem = if variant == STREAMED { serde_json::Value::Null } else { problem };
        // A template is read, and the series is written and read once between the two passes.
        let floor = Floor { bytes: 20 * count * LENGTH, flops: flops(count, LENGTH), bits: 32 };
        bench.report(name.trim_end_matches('.'), plan, seconds, floor, problem);
    }
    Ok(())
}

/// From a PSD on the host to a bank that is ready for it, with its powers and chi-squared bins on the host.
fn new_psd(bench: &Bench, count: usize, filter: MatchedFilter) -> Result<()> {
    let (name, bins) = (format!("new PSD for {count} x 2^20"), LENGTH / 2 + 1);
    if !bench.wants(&name) {
        return Ok(());
    }
    let templates = noise::<Complex32>(count, bins, 1)?;
    let psds = [1.0, 2.0, 3.0].map(|slope| Vec::from_iter((0..bins).map(|k| 1e-46 * (1.0 + slope * k as f64 / 1e4))));
    let resident = Base::new(&bench.device, filter)?.load(Bank::new(&templates, &psds[0]))?;
    let (mut pinned, mut turn) = (resident.pin(Search::new(WINDOW).range(0..LENGTH))?, 0);
    let update = || {
        turn += 1;
        Ok(pinned.update_psd(&psds[1 + turn % 2])?)
    };
    let seconds = bench.median(|| Ok(()), update)?;
    let power = |k: usize| 4.0 * DELTA_F * templates[(count - 1, k)].to_complex().norm_sqr() / psds[1 + turn % 2][k];
    let error = pinned.sigmasq()[count - 1] / ((F_LOW / DELTA_F) as usize..bins - 1).map(power).sum::<f64>() - 1.0;
    ensure!(error.abs() < 1e-6, "{name}: a power is off by {error:.1e}");
    let floor = Floor { bytes: 8 * count * bins, flops: 6 * count * bins, bits: 32 };
    bench.report(&name, "16 chi-squared bins", seconds, floor, serde_json::Value::Null);
    Ok(())
}

fn main() -> Result<()> {
    let bench = Bench::new()?;
    let (count, plain) = (if bench.is_gpu() { 256 } else { 1 }, MatchedFilter::new(DELTA_F, F_LOW));
    filter(&bench, count, "", plain)?;
    filter(&bench, count, ", chi-squared", plain.chisq_bins(16))?;
    new_psd(&bench, count.max(16), plain.chisq_bins(16))?;
    if bench.is_gpu() {
        filter(&bench, count, STREAMED, plain.memory_limit(1 << 30))?;
    } else {
        filter(&bench, 16, "", plain)?;
    }
    transform::<f32>(&bench, LENGTH, count * LENGTH)?;
    let total = count.div_ceil(4) * LENGTH;
    transform::<f64>(&bench, LENGTH, total)?;
    [1 << 10, 1 << 16, 1 << 22, 1 << 24, 1_000_000]
        .into_iter()
        .try_for_each(|length| transform::<f32>(&bench, length, total))
}
