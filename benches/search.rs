//! A whole gravitational-wave search, from strain in the host's memory to triggers.
//!
//! If `CLATHRA_EXPORT` names a folder, the strain, the bank and the triggers are written there for the peer.

mod common;
#[path = "../tests/common/strain.rs"]
mod simulated;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use clathra::Base;
use clathra::gw::{
    Approximant, Autogating, Conditioning, PsdSource, Search, Segmentation, Strain, Template, Trigger, Truncation,
    Welch,
};
use clathra::matched_filter::Plan;
use common::random::Random;
use common::{Bench, Floor};
use serde_json::json;
use simulated::{START, Signal, simulate};

const SECONDS: usize = 1024;
const PAD: usize = 8;
const RATE: usize = 2048;
const F_LOW: f64 = 30.0;
const MERGER: f64 = 500.0;

/// The whole job. Without a plan it takes the best; it also returns all that it could take.
fn search(bench: &Bench, strain: &Strain, bank: &[Template], plan: Option<Plan>) -> Result<(Vec<Trigger>, Vec<Plan>)> {
    let (device, gating) = (&bench.device, Autogating::new(50.0).cluster(0.5).width(0.125).taper(0.25).pad(16.0));
    let (strain, _) = Conditioning::new().high_pass(20.0).pad(PAD as f64).autogating(gating).apply(device, strain)?;
    let layout = Segmentation::new(256.0, 80.0, 16.0).truncation(16.0, Truncation::Hann);
    let segments = layout.apply(device, &strain, &PsdSource::Welch(Welch::new(16.0, 8.0).segments(31)), F_LOW)?;
    let resident = Base::new(device, Search::new(5.5).chisq_bins(16))?.load(&segments)?;
    let plans = resident.plans(bank.len())?;
    Ok((resident.pin_with(bank.len(), plan.unwrap_or(plans[0]))?.run(bank)?, plans))
}

fn export(name: &str, values: impl IntoIterator<Item = f64>) -> Result<Option<PathBuf>> {
    let Some(folder) = std::env::var_os("CLATHRA_EXPORT") else { return Ok(None) };
    let (path, values) = (PathBuf::from(folder).join(name), Vec::from_iter(values));
    std::fs::write(&path, bytemuck::cast_slice(&values))?;
    Ok(Some(path))
}

fn measure(bench: &Bench, approximant: Approximant, count: usize, masses: (f64, f64)) -> Result<()> {
    let (name, mut random) = (format!("{count} {approximant} templates"), Random(1));
    if !bench.wants(&name) {
        return Ok(());
    }
    let mut template = || {
        let [mass1, mass2] = [(); 2].map(|()| random.uniform(masses.0, masses.1));
        Template::new(approximant, mass1, mass2).spins(random.uniform(-0.05, 0.05), random.uniform(-0.05, 0.05))
    };
    let bank: Vec<_> = (0..count).map(|_| template()).collect();
    let signal = Signal { template: bank[count - 1], time: MERGER, snr: 15.0, f_low: F_LOW };
    let strain = simulate(&bench.device, SECONDS + 2 * PAD, RATE, 2, &[signal])?;

    for plan in bench.select(search(bench, &strain, &bank, None)?.1) {
        // A run takes seconds, so three are enough.
        let (mut times, mut triggers) = ([0.0; 3], Vec::new());
        for time in &mut times {
            let start = Instant::now();
            triggers = search(bench, &strain, &bank, Some(plan))?.0;
            *time = start.elapsed().as_secs_f64();
        }
        times.sort_by(f64::total_cmp);
        let is_signal = |found: &Trigger| {
            found.template == count - 1 && (found.end_time - START - MERGER).abs() < 2e-3 && found.newsnr > 11.0
        };
        ensure!(triggers.iter().any(is_signal), "{name}: the signal was not found with {plan}");

        let parameters =
            bank.iter().flat_map(|template| [template.mass1, template.mass2, template.spin1z, template.spin2z]);
        let found = triggers.iter().flat_map(|found| [found.template as f64, found.end_time, found.snr.norm().into()]);
        let problem = json!({
            "approximant": approximant.to_string(), "start": START, "seconds": SECONDS, "pad": PAD, "rate": RATE,
            "strain": export(&format!("{name}.strain"), strain.samples().iter().copied())?,
            "bank": export(&format!("{name}.bank"), parameters)?,
            "triggers": export(&format!("{name}.triggers"), found)?,
        });
        // For each of six segments a template is read, and its series is written and read once between the two passes.
        let samples = count * 6 * 256 * RATE;
        let floor = Floor { bytes: 20 * samples, flops: 5 * 19 * samples, bits: 32 };
        bench.report(&name, plan, times[1], floor, if bench.is_gpu() { serde_json::Value::Null } else { problem });
    }
    Ok(())
}

fn main() -> Result<()> {
    let bench = Bench::new()?;
    let count = if bench.is_gpu() { 100_000 } else { 500 };
    measure(&bench, Approximant::SpaTmplt, count, (1.2, 3.0))?;
    measure(&bench, Approximant::ImrPhenomD, count / 2, (3.0, 50.0))
}
