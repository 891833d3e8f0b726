//! Hides a binary black hole in simulated strain, and finds it with a bank of templates, as `pycbc_inspiral` would.

use std::f64::consts::TAU;

use anyhow::{Context, Result, ensure};
use clathra::fft::Dft;
use clathra::gw::{
    self, Approximant, Conditioning, PsdSource, Search, Segmentation, Strain, Template, Truncation, Welch,
};
use clathra::num_complex::Complex32;
use clathra::{Base, Device};

const RATE: usize = 2048;
const SECONDS: usize = 128;
const START: f64 = 1e9;
const F_LOW: f64 = 25.0;

/// White noise, and this binary at 500 Mpc, which merges `time` seconds into the strain.
fn simulate(device: &Device, binary: Template, time: f64) -> Result<Strain> {
    let (length, delta_f) = (SECONDS * RATE, 1.0 / SECONDS as f64);
    let waveform = gw::waveforms(device, &[binary], delta_f, length / 2 + 1, 15.0)?.to_vec()?;
    let delay = |k: usize| Complex32::cis((-TAU * (k as f64 * delta_f * time).fract()) as f32);
    let spectrum: Vec<_> = waveform.iter().enumerate().map(|(k, bin)| bin * delay(k)).collect();
    let signal =
        Base::new(device, Dft::<f32>::new())?.pin(length)?.complex_to_real(&spectrum, delta_f / 500.0)?.to_vec()?;
    let mut random = fastrand::Rng::with_seed(1);
    let samples: Vec<f64> = signal.into_iter().map(|h| f64::from(h) + 2e-21 * (random.f64() - 0.5)).collect();
    Ok(Strain::new(samples, RATE as f64, START)?)
}

fn main() -> Result<()> {
    let device = Device::best()?;
    let strain = simulate(&device, Template::new(Approximant::ImrPhenomD, 31.0, 24.0), 70.25)?;

    let (strain, _) = Conditioning::new().high_pass(15.0).sample_rate(1024.0).apply(&device, &strain)?;
    let layout = Segmentation::new(32.0, 8.0, 2.0).truncation(2.0, Truncation::Hann);
    let segments = layout.apply(&device, &strain, &PsdSource::Welch(Welch::new(4.0, 2.0)), F_LOW)?;

    let pairs = (10..50).flat_map(|mass1| (10..=mass1).step_by(2).map(move |mass2| (mass1.into(), mass2.into())));
    let bank: Vec<_> = pairs.map(|(mass1, mass2)| Template::new(Approximant::ImrPhenomD, mass1, mass2)).collect();
    let triggers = gw::search(&device, Search::new(6.0).chisq_bins(8), &segments, &bank)?;

    let best = triggers.iter().max_by(|a, b| a.newsnr.total_cmp(&b.newsnr)).context("there is no trigger")?;
    let Template { mass1, mass2, .. } = bank[best.template];
    println!("{} templates gave {} triggers on {}", bank.len(), triggers.len(), device.name());
    println!(
        "the best: {mass1} and {mass2} solar masses at GPS {:.3}, re-weighted SNR {:.1}",
        best.end_time, best.newsnr
    );
    ensure!(
        (best.end_time - START - 70.25).abs() < 0.01 && (mass1 + mass2 - 55.0).abs() < 6.0,
        "that is not the signal"
    );
    Ok(())
}
