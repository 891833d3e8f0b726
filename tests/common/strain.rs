//! Simulated strain: coloured noise, and signals in it.

use std::f64::consts::TAU;

use clathra::gw::{self, Strain, Template};
use clathra::num_complex::Complex64;
use clathra::{Device, Result, Value};
use rustfft::FftPlanner;

use crate::common::random::Random;

pub const START: f64 = 1_200_000_000.0;

/// A published fit to the design noise of Advanced LIGO, held constant below 12 Hz.
pub fn design_psd(frequency: f64) -> f64 {
    let x = frequency.max(12.0) / 215.0;
    1e-49 * (x.powf(-4.14) - 5.0 / (x * x) + 111.0 * (1.0 - x * x + x.powi(4) / 2.0) / (1.0 + x * x / 2.0))
}

/// A binary that merges `time` seconds into the strain, with this expected SNR above `f_low`.
pub struct Signal {
    pub template: Template,
    pub time: f64,
    pub snr: f64,
    pub f_low: f64,
}

/// Periodic strain from GPS time `START`.
pub fn simulate(device: &Device, seconds: usize, rate: usize, seed: u64, signals: &[Signal]) -> Result<Strain> {
    let (length, delta_f, mut random) = (seconds * rate, 1.0 / seconds as f64, Random(seed));
    let psd: Vec<f64> = (0..length / 2).map(|k| design_psd(k as f64 * delta_f)).collect();
    let mut noise = |psd: &f64| {
        let (re, im) = random.normal_pair();
        Complex64::new(re, im) * (psd / (4.0 * delta_f)).sqrt()
    };
    let mut spectrum: Vec<_> = psd.iter().map(&mut noise).collect();
    for &Signal { template, time, snr, f_low } in signals {
        let waveform = gw::waveforms(device, &[template], delta_f, length / 2, f_low)?.to_vec()?;
        let sigmasq =
            4.0 * delta_f * waveform.iter().zip(&psd).map(|(h, psd)| h.to_complex().norm_sqr() / psd).sum::<f64>();
        for (k, (bin, h)) in spectrum.iter_mut().zip(waveform).enumerate() {
            *bin += h.to_complex() * Complex64::from_polar(snr / sigmasq.sqrt(), -TAU * k as f64 * delta_f * time);
        }
    }
    spectrum.resize(length, Complex64::ZERO);
    FftPlanner::new().plan_fft_inverse(length).process(&mut spectrum);
    Strain::new(spectrum.iter().map(|sample| 2.0 * delta_f * sample.re).collect::<Vec<_>>(), rate as f64, START)
}
