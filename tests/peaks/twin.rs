//! The peak finder's definitions, in plain serial Rust.

use clathra::num_complex::Complex32;
use clathra::peaks::Mode;

/// The triggers' indices. `limit` is the squared threshold.
pub fn triggers(series: &[Complex32], limit: f32, window: usize, mode: Mode) -> Vec<usize> {
    let power: Vec<f32> =
        series.iter().map(|z| z.re * z.re + z.im * z.im).map(|p| if p.is_nan() { 0.0 } else { p }).collect();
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
            other => panic!("no twin for {other}"),
        }
    };
    (0..peaks.len()).filter(|&b| power[peaks[b]] > limit && is_kept(b)).map(|b| peaks[b]).collect()
}
