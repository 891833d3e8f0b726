//! The peak finder's definitions, in plain serial Rust.

use clathra::num_complex::Complex32;
use clathra::peaks::Mode;

/// Rounds to the 24 bits of an `f32`, at any exponent.
fn rounded(value: f64) -> f64 {
    let unit = f64::from_bits(value.to_bits() & f64::INFINITY.to_bits());
    if value.is_normal() { f64::from((value / unit) as f32) * unit } else { value }
}

fn power(re: f64, im: f64) -> f64 {
    let power = rounded(rounded(re * re) + rounded(im * im));
    // The powers of subnormal magnitudes lose their last four bits.
    let kept = if power < f64::from(f32::MIN_POSITIVE).powi(2) { u64::MAX << 33 } else { u64::MAX };
    if power.is_nan() { 0.0 } else { f64::from_bits(power.to_bits() & kept) }
}

/// The triggers' indices. The threshold is rounded before it is squared.
pub fn triggers(series: &[Complex32], threshold: f64, window: usize, mode: Mode) -> Vec<usize> {
    // A finite threshold keeps a finite square.
    let limit = if threshold.is_finite() { power(rounded(threshold), 0.0).min(f64::MAX) } else { threshold };
    let power: Vec<f64> = series.iter().map(|z| power(z.re.into(), z.im.into())).collect();
    let loud = (0..series.len()).filter(|&i| power[i] > limit);
    if mode == Mode::Threshold {
        return loud.collect();
    }
    if mode == Mode::Findchirp {
        let mut found: Vec<usize> = Vec::new();
        for i in loud {
            match found.last_mut() {
                Some(candidate) if i - *candidate <= window => {
                    *candidate = if power[i] > power[*candidate] { i } else { *candidate }
                }
                _ => found.push(i),
            }
        }
        return found;
    }

    let block = |start: usize| start..series.len().min(start.saturating_add(window));
    let peak = |start| block(start).fold(start, |best, i| if power[i] > power[best] { i } else { best });
    let peaks: Vec<usize> = (0..series.len()).step_by(window).map(peak).collect();
    let is_kept = |b: usize| {
        let own = power[peaks[b]];
        let (before, after) = (b.checked_sub(1).map(|b| peaks[b]), peaks.get(b + 1).copied());
        let mut louder = before.into_iter().chain(after).filter(|&other| power[other] > own);
        match mode {
            Mode::Symmetric if b == 0 => after.is_none_or(|other| own > power[other]),
            Mode::Symmetric => before.is_none_or(|other| own > power[other]) && louder.count() == 0,
            Mode::SymmetricKeepTies => louder.count() == 0,
            Mode::Distance => !louder.any(|other| other.abs_diff(peaks[b]) < window),
            Mode::WindowMax => true,
            other => panic!("no reference for {other}"),
        }
    };
    (0..peaks.len()).filter(|&b| power[peaks[b]] > limit && is_kept(b)).map(|b| peaks[b]).collect()
}
