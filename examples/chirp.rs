//! Hides the chirp of a merging binary in coloured noise, and finds its mass and time with a bank of templates.

use std::f64::consts::{PI, TAU};

use anyhow::{Context, Result, ensure};
use clathra::matched_filter::{Bank, MatchedFilter, Search};
use clathra::ndarray::Array2;
use clathra::num_complex::Complex64;
use clathra::{Base, Device};

const RATE: usize = 1024;
const SECONDS: usize = 32;
const BINS: usize = RATE * SECONDS / 2 + 1;
const DELTA_F: f64 = 1.0 / SECONDS as f64;
const F_LOW: f64 = 30.0;
/// The Sun's mass in seconds.
const SOLAR_MASS: f64 = 4.925e-6;

/// The leading order of an inspiral that ends at time 0, as strain in bin `k`.
fn chirp(chirp_mass: f64, k: usize) -> Complex64 {
    let f = (k as f64 * DELTA_F).max(F_LOW);
    Complex64::from_polar(
        1e-21 * f.powf(-7.0 / 6.0),
        -3.0 / 128.0 * (PI * chirp_mass * SOLAR_MASS * f).powf(-5.0 / 3.0),
    )
}

fn main() -> Result<()> {
    let frequency = |k: usize| k as f64 * DELTA_F;
    let psd: Vec<f64> =
        (0..BINS).map(frequency).map(|f| 1e-47 * ((60.0 / f).powi(4) + 2.0 + (f / 200.0).powi(2))).collect();
    let masses: Vec<f64> = (0..64).map(|n| 7.0 + 0.05 * f64::from(n)).collect();
    let templates = Array2::from_shape_fn((masses.len(), BINS), |(row, k)| chirp(masses[row], k));

    let (hidden, time, mut random) = (40, 20.5, fastrand::Rng::with_seed(1));
    let sample = |k: usize| {
        // The Box-Muller transform.
        let noise = Complex64::from_polar((-2.0 * (1.0 - random.f64()).ln()).sqrt(), TAU * random.f64());
        let signal = 0.8 * templates[(hidden, k)] * Complex64::cis(-TAU * frequency(k) * time);
        signal + noise * (psd[k] / (4.0 * DELTA_F)).sqrt()
    };
    let data: Vec<_> = (0..BINS).map(sample).collect();

    let filter = Base::new(&Device::best()?, MatchedFilter::new(DELTA_F, F_LOW).chisq_bins(16))?;
    // The filter wraps round. So the search leaves out the first four seconds, which the longest template needs, and
    // the last second, which whitening mixes with the first.
    let mut search =
        filter.load(Bank::new(&templates, &psd))?.pin(Search::new(RATE).range(4 * RATE..(SECONDS - 1) * RATE))?;
    let triggers = search.run(&data, 6.0)?;

    let best = triggers.iter().max_by(|a, b| a.snr.norm().total_cmp(&b.snr.norm())).context("nothing was found")?;
    let (found_time, reduced_chisq) = (best.index as f64 / RATE as f64, best.chisq.unwrap_or(f32::NAN) / 30.0);
    println!(
        "{} triggers; the loudest has SNR {:.1} and a reduced chi-squared of {reduced_chisq:.2}",
        triggers.len(),
        best.snr.norm()
    );
    println!("the whitened data have a variance of {:.2}", search.whitened_variance().unwrap_or(f64::NAN));
    println!("found  {:.2} solar masses at {found_time:.3} s", masses[best.template]);
    println!("hidden {:.2} solar masses at {time:.3} s", masses[hidden]);
    ensure!(best.template == hidden && (found_time - time).abs() < 0.01, "that is not the hidden chirp");
    Ok(())
}
