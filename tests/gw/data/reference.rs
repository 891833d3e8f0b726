//! Each step as its definition has it, on the whole series at once.

use std::f64::consts::PI;

use clathra::gw::Average;
use clathra::num_complex::Complex64;
use rustfft::FftPlanner;

/// The first N / 2 + 1 bins.
pub fn dft(series: &[f64]) -> Vec<Complex64> {
    let mut bins: Vec<Complex64> = series.iter().map(Complex64::from).collect();
    FftPlanner::new().plan_fft_forward(bins.len()).process(&mut bins);
    bins[..=series.len() / 2].to_vec()
}

/// For an even N.
pub fn inverse_dft(half: &[Complex64]) -> Vec<f64> {
    let mirror = half[1..half.len() - 1].iter().rev().map(Complex64::conj);
    let mut bins: Vec<Complex64> = half.iter().copied().chain(mirror).collect();
    FftPlanner::new().plan_fft_inverse(bins.len()).process(&mut bins);
    bins.iter().map(|value| value.re / bins.len() as f64).collect()
}

pub fn high_pass_gain(frequency: f64, cutoff: f64, rate: f64) -> f64 {
    let ratio = (PI * cutoff / rate).tan() / (PI * frequency / rate).tan();
    1.0 / (1.0 + (1.0 / 0.9f64.sqrt() - 1.0) * ratio.powi(16))
}

/// From the poles: each conjugate pair forwards and then backwards.
pub fn high_pass(series: &[f64], cutoff: f64, rate: f64) -> Vec<f64> {
    let corner = (PI * cutoff / rate).tan() * (1.0 / 0.9f64.sqrt() - 1.0).powf(1.0 / 16.0);
    let mut x = series.to_vec();
    for sweep in 0..8 {
        let s = Complex64::from_polar(corner, PI / 2.0 + PI * (f64::from(sweep / 2) + 0.5) / 8.0);
        let pole = (1.0 + s) / (1.0 - s);
        let gain = (1.0 + pole).norm_sqr() / 4.0;
        let (padded, mut y) = ([&[0.0; 2], &x[..]].concat(), vec![0.0; 2]);
        for (n, x) in padded.windows(3).enumerate() {
            y.push(gain * (x[2] - 2.0 * x[1] + x[0]) + 2.0 * pole.re * y[n + 1] - pole.norm_sqr() * y[n]);
        }
        x = y[2..].iter().rev().copied().collect();
    }
    x
}

pub fn resample(series: &[f64], q: usize) -> Vec<f64> {
    // The integral form of the Bessel function.
    let i0 = |x: f64| (0..64).map(|step| (x * (PI * (f64::from(step) + 0.5) / 64.0).cos()).exp()).sum::<f64>();
    let (q, length) = (q as i64, series.len() as i64);
    let tap = |j: i64| {
        let t = j as f64 / q as f64;
        i0(5.0 * (1.0 - t * t / 100.0).sqrt()) * if j == 0 { 1.0 } else { (PI * t).sin() / (PI * t) }
    };
    let taps: Vec<(i64, f64)> = (-10 * q..=10 * q).map(|j| (j, tap(j))).collect();
    let total: f64 = taps.iter().map(|tap| tap.1).sum();
    let output = |centre: i64| match centre - 10 * q >= 0 && centre + 10 * q < length {
        true => taps.iter().map(|(j, c)| c * series[(centre + j) as usize]).sum::<f64>() / total,
        false => 0.0,
    };
    (0..length).step_by(q as usize).map(|start| output(start + 1)).collect()
}

/// In samples: `width` zeros on each side of `peak`.
pub fn gate(series: &mut [f64], peak: i64, width: i64, taper: i64) {
    let fall = (0..taper).map(|j| (1.0 + (PI * j as f64 / taper as f64).cos()) / 2.0);
    let window = fall.clone().chain((0..2 * width).map(|_| 0.0)).chain(fall.rev());
    for (index, weight) in (peak - width - taper..).zip(window) {
        if (0..series.len() as i64).contains(&index) {
            series[index as usize] *= weight;
        }
    }
}

fn hann(length: usize) -> Vec<f64> {
    (0..length).map(|n| 0.5 - 0.5 * (2.0 * PI * n as f64 / (length - 1) as f64).cos()).collect()
}

fn unbiased_median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    let count = values.len();
    let terms = if count % 2 == 1 { count } else { count - 1 };
    let bias: f64 = (1..=terms as i32).map(|j| -(-1f64).powi(j) / f64::from(j)).sum();
    (values[(count - 1) / 2] + values[count / 2]) / 2.0 / bias
}

/// Of all the pieces that fit, from the first sample on.
pub fn welch(series: &[f64], rate: f64, length: usize, stride: usize, average: Average) -> Vec<f64> {
    let window = hann(length);
    let windowed = |piece: &[f64]| Vec::from_iter(piece.iter().zip(&window).map(|(x, w)| x * w));
    let spectra: Vec<_> = series.windows(length).step_by(stride).map(|piece| dft(&windowed(piece))).collect();
    let norm = rate * window.iter().map(|w| w * w).sum::<f64>();
    let bin = |k: usize| {
        let sides = if k == 0 || k == length / 2 { 1.0 } else { 2.0 };
        let powers: Vec<f64> = spectra.iter().map(|spectrum| sides * spectrum[k].norm_sqr() / norm).collect();
        let alternate = |first: usize| unbiased_median(powers.iter().skip(first).step_by(2).copied().collect());
        match average {
            Average::Mean => powers.iter().sum::<f64>() / powers.len() as f64,
            Average::MedianMean => (alternate(0) + alternate(1)) / 2.0,
            _ => unbiased_median(powers),
        }
    };
    (0..=length / 2).map(bin).collect()
}

/// To `bins` over the same frequencies.
pub fn interpolate(psd: &[f64], bins: usize) -> Vec<f64> {
    let bin = |k: usize| {
        let (below, rest) = (k * (psd.len() - 1) / (bins - 1), k * (psd.len() - 1) % (bins - 1));
        if rest == 0 {
            psd[below]
        } else {
            psd[below] + (psd[below + 1] - psd[below]) * rest as f64 / (bins - 1) as f64
        }
    };
    (0..bins).map(bin).collect()
}

/// To an even number of lags.
pub fn truncate(psd: &[f64], lags: usize, first_bin: usize, is_hann: bool) -> Vec<f64> {
    let bin = |k: usize| Complex64::from(if k < first_bin || k == psd.len() - 1 { 0.0 } else { psd[k].powf(-0.5) });
    let filter = inverse_dft(&Vec::from_iter((0..psd.len()).map(bin)));
    let mut kept = vec![0.0; filter.len()];
    for (point, weight) in hann(lags).into_iter().enumerate() {
        let lag = (filter.len() + point - lags / 2) % filter.len();
        kept[lag] = filter[lag] * if is_hann { weight } else { 1.0 };
    }
    dft(&kept).iter().map(|bin| bin.norm().powi(-2)).collect()
}

/// The series that autogating looks at, with ramps of `ramp` samples.
pub fn whiten(series: &[f64], rate: usize, cutoff: f64, ramp: usize) -> Vec<f64> {
    let (length, mut padded) = (series.len(), series.to_vec());
    for j in 0..ramp {
        padded[j] *= j as f64 / ramp as f64;
        padded[length - 1 - j] *= j as f64 / ramp as f64;
    }
    padded.resize(2 << length.ilog2(), 0.0);
    let spare = (length - 2 * ramp) % (2 * rate);
    let psd = welch(&series[ramp + spare.div_ceil(2)..length - ramp], rate as f64, 4 * rate, 2 * rate, Average::Median);
    let first_bin = (cutoff * padded.len() as f64) as usize / rate;
    let psd = truncate(&interpolate(&psd, padded.len() / 2 + 1), 4 * rate, first_bin, true);
    let mut spectrum = dft(&padded);
    spectrum.iter_mut().zip(psd).for_each(|(bin, psd)| *bin /= (psd * (rate as f64 / 2.0 - cutoff)).sqrt());
    spectrum[..first_bin].fill(Complex64::ZERO);
    inverse_dft(&spectrum)[..length].to_vec()
}
