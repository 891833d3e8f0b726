//! What the benchmarks share. Each prints one JSON object a measurement, for `compare.py`.
//!
//! Arguments: `--all-plans` times every plan in place of the best, and any other word keeps only the workloads whose
//! name contains it.

#![allow(dead_code, reason = "each benchmark uses its own part")]

pub mod matrices;
#[path = "../../tests/common/random.rs"]
pub mod random;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clathra::{Device, DeviceKind};
use serde_json::{Value, json};

const LEAST_RUNS: usize = 5;
const MOST_RUNS: usize = 2000;

pub struct Bench {
    pub device: Device,
    all_plans: bool,
    filters: Vec<String>,
}

/// The least that a run must move through memory and compute.
pub struct Floor {
    pub bytes: usize,
    pub flops: usize,
    pub bits: u32,
}

/// The file of this name in the folder that `CLATHRA_MODELS` names, at any depth; `None` if that is not set.
pub fn deposited(name: &str) -> Result<Option<PathBuf>> {
    fn find(folder: &Path, name: &str) -> Option<PathBuf> {
        let mut paths = std::fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path());
        paths.find_map(|path| if path.ends_with(name) { Some(path) } else { find(&path, name) })
    }
    let search = |folder: PathBuf| find(&folder, name).with_context(|| format!("CLATHRA_MODELS has no {name}"));
    std::env::var_os("CLATHRA_MODELS").map(PathBuf::from).map(search).transpose()
}

impl Bench {
    pub fn new() -> Result<Self> {
        let (flags, filters): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|word| word.starts_with("--"));
        Ok(Self { device: Device::best()?, all_plans: flags.iter().any(|flag| flag == "--all-plans"), filters })
    }

    pub fn is_gpu(&self) -> bool {
        self.device.properties().kind != DeviceKind::Cpu
    }

    pub fn wants(&self, workload: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|filter| workload.contains(filter))
    }

    /// The plans to time.
    pub fn select<P>(&self, mut plans: Vec<P>) -> Vec<P> {
        plans.truncate(if self.all_plans { usize::MAX } else { 1 });
        plans
    }

    /// The median wall time of `run` until the device is done, after one run to warm up. `prepare` is not timed.
    pub fn median(&self, mut prepare: impl FnMut() -> Result<()>, mut run: impl FnMut() -> Result<()>) -> Result<f64> {
        self.median_of(|| {
            prepare()?;
            self.device.finish()?;
            let start = Instant::now();
            run()?;
            self.device.finish()?;
            Ok(start.elapsed())
        })
    }

    /// The median of the times that `timed` returns, after one to warm up.
    pub fn median_of(&self, mut timed: impl FnMut() -> Result<Duration>) -> Result<f64> {
        timed()?;
        let patience = Duration::from_millis(if self.is_gpu() { 60 } else { 400 });
        let (mut times, begun) = (Vec::new(), Instant::now());
        while times.len() < LEAST_RUNS || times.len() < MOST_RUNS && begun.elapsed() < patience {
            times.push(timed()?);
        }
        times.sort_unstable();
        Ok(times[times.len() / 2].as_secs_f64())
    }

    /// `problem` tells the peer what to run.
    pub fn report(&self, workload: &str, plan: impl Display, seconds: f64, floor: Floor, problem: Value) {
        let Floor { bytes, flops, bits } = floor;
        let row = json!({
            "workload": workload, "plan": plan.to_string(), "seconds": seconds,
            "bytes": bytes, "flops": flops, "bits": bits, "problem": problem,
        });
        println!("{row}");
    }
}
