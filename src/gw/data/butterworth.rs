//! Butterworth filters, run forwards and backwards: the high-pass, and a low-pass for resampling.
//!
//! A recursive filter forgets its past, so any part of the output follows from that part of the input and a margin on
//! each side. That lets threads share the high-pass of a series.

use std::f64::consts::PI;
use std::ops::Range;

use super::checks::ensure_positive;
use crate::Result;

const SECTIONS: usize = 4;
/// The share of the power that the high-pass leaves at its frequency.
const POWER_AT_CUTOFF: f64 = 0.9;
/// What is left of a transient after the margin: less than the rounding of the samples that caused it.
const FORGOTTEN: f64 = 1e-18;

/// y\[n\] = gain (x\[n\] ± 2 x\[n-1\] + x\[n-2\]) - a1 y\[n-1\] - a2 y\[n-2\], with the plus for a low-pass.
#[derive(Clone, Copy)]
struct Biquad<const IS_LOW: bool> {
    gain: f64,
    a1: f64,
    a2: f64,
}

/// The least damped comes first. Both directions leave `power` at `frequency`, which is in cycles a sample.
fn sections<const N: usize, const IS_LOW: bool>(frequency: f64, power: f64) -> [Biquad<IS_LOW>; N] {
    let order = 2.0 * N as f64;
    let exponent = if IS_LOW { -0.5 } else { 0.5 } / order;
    let corner = (PI * frequency).tan() * (power.sqrt().recip() - 1.0).powf(exponent);
    // The bilinear transform of s^2, or for a low-pass corner^2, over s^2 + damping s + corner^2.
    std::array::from_fn(|section| {
        let (damping, square) = (2.0 * corner * (PI * (section as f64 + 0.5) / order).sin(), corner * corner);
        let scale = (1.0 + damping + square).recip();
        let gain = if IS_LOW { square * scale } else { scale };
        Biquad { gain, a1: 2.0 * (square - 1.0) * scale, a2: (1.0 - damping + square) * scale }
    })
}

/// LALSuite's filter before decimation by `factor`: of order 20, with a tenth of the power left at the new Nyquist
/// frequency.
pub(super) fn low_pass(samples: &mut [f64], factor: usize) {
    sections::<10, true>(0.5 / factor as f64, 0.1).into_iter().for_each(|section| both_ways([section], samples));
}

pub(super) struct HighPass {
    sections: [Biquad<false>; SECTIONS],
    /// In samples.
    pub(super) margin: usize,
}

impl HighPass {
    pub(super) fn new(frequency: f64, sample_rate: f64) -> Result<Self> {
        ensure_positive(frequency, "the high-pass frequency")?;
        ensure_input!(
            frequency < sample_rate / 2.0,
            "the high-pass frequency must be below the Nyquist frequency of {} Hz, but is {frequency} Hz",
            sample_rate / 2.0
        );
        let sections = sections(frequency / sample_rate, POWER_AT_CUTOFF);
        // a2 is the squared radius of the poles.
        let margin = (2.0 * FORGOTTEN.ln() / sections[0].a2.ln()).abs().ceil() as usize;
        Ok(Self { sections, margin })
    }

    /// The `wanted` part of the filtered series.
    pub(super) fn run<'s>(&self, series: &[f64], wanted: Range<usize>, scratch: &'s mut Vec<f64>) -> &'s [f64] {
        let start = wanted.start.saturating_sub(self.margin);
        let end = wanted.end.saturating_add(self.margin).min(series.len());
        scratch.clear();
        if start == 0 || end == series.len() {
            // Near an end the order of the sweeps matters. This is LALSuite's: each section both ways, from rest.
            scratch.extend_from_slice(&series[start..end]);
            self.sections.iter().for_each(|&section| both_ways([section], scratch));
        } else {
            // The filter removes an offset anyway, and without one a constant stretch gives exact zeros.
            scratch.extend(series[start..end].iter().map(|sample| sample - series[start]));
            both_ways(self.sections, scratch);
        }
        &scratch[wanted.start - start..wanted.end - start]
    }
}

fn both_ways<const N: usize, const IS_LOW: bool>(sections: [Biquad<IS_LOW>; N], samples: &mut [f64]) {
    sweep(sections, samples.iter_mut());
    sweep(sections, samples.iter_mut().rev());
}

/// All sections in one sweep, so that the processor overlaps their recursions.
fn sweep<'a, const N: usize, const IS_LOW: bool>(
    sections: [Biquad<IS_LOW>; N],
    samples: impl Iterator<Item = &'a mut f64>,
) {
    let mut states = [[0.0; 4]; N];
    for sample in samples {
        let mut x = *sample;
        for section in 0..N {
            let (Biquad { gain, a1, a2 }, [x1, x2, y1, y2]) = (sections[section], states[section]);
            let input = if IS_LOW { (x + x1) + (x1 + x2) } else { (x - x1) - (x1 - x2) };
            let y = gain * input - a2 * y2 - a1 * y1;
            states[section] = [x, x1, y, y1];
            x = y;
        }
        *sample = x;
    }
}
