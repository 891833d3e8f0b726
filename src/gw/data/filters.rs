//! High-passes and resamples a series in blocks, on all cores. The blocks do not depend on the number of threads, so
//! neither does the result. Strain at its original rate is never copied whole.

use std::f64::consts::PI;
use std::ops::Range;

use rayon::prelude::*;

use super::butterworth::HighPass;
use crate::Result;
use crate::driver::host_zeros;

/// The resampling filter reaches this many output samples to each side.
pub(super) const REACH: usize = 10;
const KAISER_BETA: f64 = 5.0;
/// A block is this many of the high-pass's margins long, so they add a quarter to the work.
const MARGINS_IN_BLOCK: usize = 8;
const SHORTEST_BLOCK: usize = 1 << 13;

/// The `wanted` samples of the series after the high-pass, if any, and at 1 / `factor` of its rate.
pub(super) fn filter(
    series: &[f64],
    high_pass: Option<&HighPass>,
    factor: usize,
    wanted: Range<usize>,
) -> Result<Vec<f64>> {
    let mut output = host_zeros(wanted.len(), "the strain")?;
    let (taps, delay, valid) = if factor == 1 {
        (vec![1.0], 0, wanted.clone())
    } else {
        // Output n is centred on input n factor + 1, as in PyCBC. It stays 0 unless all its taps lie in the series.
        let end = series.len().saturating_sub(REACH * factor + 1).div_ceil(factor);
        (low_pass_taps(factor), 1, wanted.start.max(REACH)..wanted.end.min(end))
    };
    if valid.is_empty() {
        return Ok(output);
    }
    let margin = high_pass.map_or(0, |high_pass| high_pass.margin);
    let block = (margin.saturating_mul(MARGINS_IN_BLOCK) / factor).max(SHORTEST_BLOCK).min(valid.len());
    let blocks = output[valid.start - wanted.start..][..valid.len()].par_chunks_mut(block).enumerate();
    blocks.for_each_init(Vec::new, |scratch, (number, output)| {
        let start = (valid.start + number * block) * factor + delay - taps.len() / 2;
        let needed = start..start + (output.len() - 1) * factor + taps.len();
        let input = match high_pass {
            Some(high_pass) => high_pass.run(series, needed, scratch),
            None => &series[needed],
        };
        if factor == 1 {
            return output.copy_from_slice(input);
        }
        output.iter_mut().zip(input.windows(taps.len()).step_by(factor)).for_each(|(y, x)| *y = dot(&taps, x));
    });
    Ok(output)
}

/// A sinc that cuts at the new Nyquist frequency, times a Kaiser window. The taps sum to 1.
fn low_pass_taps(factor: usize) -> Vec<f64> {
    let reach = REACH * factor;
    let tap = |index: usize| {
        let offset = index.abs_diff(reach) as f64 / factor as f64;
        let sinc = if index == reach { 1.0 } else { (PI * offset).sin() / (PI * offset) };
        sinc * bessel_i0(KAISER_BETA * (1.0 - (offset / REACH as f64).powi(2)).sqrt())
    };
    let taps: Vec<f64> = (0..=2 * reach).map(tap).collect();
    let sum: f64 = taps.iter().sum();
    taps.into_iter().map(|tap| tap / sum).collect()
}

/// By its power series, whose 20th term is below the rounding for x up to 5.
fn bessel_i0(x: f64) -> f64 {
    (1..=20).rev().fold(1.0, |tail, k| 1.0 + tail * (x / f64::from(2 * k)).powi(2))
}

/// With separate partial sums, which the compiler keeps in vectors.
fn dot(a: &[f64], b: &[f64]) -> f64 {
    const LANES: usize = 8;
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        (0..LANES).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}
