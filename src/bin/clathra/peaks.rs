//! `clathra peaks`: thresholds and clusters the series in a file.

use std::path::PathBuf;

use anyhow::Result;
use clap::error::ErrorKind;
use clathra::peaks::{Mode, Peaks, Shape, Trigger};
use clathra::{Base, DeviceArray, io};

use super::output::{Outcome, about};
use super::{Common, Progress};

#[derive(clap::Args)]
pub struct Arguments {
    /// A complex .npy array of one series or one series a row, or PyCBC's columns of times and values (.npy or text)
    series: PathBuf,
    /// Take each row of the array as a series, even if its first column or row looks like times
    #[arg(long)]
    batch: bool,
    #[command(flatten)]
    clustering: Clustering,
    /// The first sample to search
    #[arg(long, value_name = "N", default_value_t)]
    start: usize,
    /// The sample after the last to search [default: the length]
    #[arg(long, value_name = "N")]
    end: Option<usize>,
}

#[derive(clap::Args, Clone, Copy)]
pub struct Clustering {
    /// Only samples above this magnitude can be triggers
    #[arg(long, allow_negative_numbers = true)]
    pub threshold: f64,
    /// The clustering window, in samples; every mode but threshold needs it
    #[arg(long)]
    window: Option<usize>,
    /// symmetric, threshold, findchirp, window-max, distance or symmetric-keep-ties
    #[arg(long, default_value_t)]
    pub mode: Mode,
}

impl Clustering {
    pub fn window(&self) -> usize {
        match self.window {
            Some(window) => window,
            None if self.mode == Mode::Threshold => 0,
            None => exit_for_missing_flag(&format!("--window is required, since mode {} clusters", self.mode)),
        }
    }
}

/// Exits as clap does on bad usage, but says why the flag is needed. No device may be open, since nothing is dropped.
pub fn exit_for_missing_flag(message: &str) -> ! {
    clap::Error::raw(ErrorKind::MissingRequiredArgument, format!("{message}\n")).exit()
}

pub fn run(arguments: &Arguments, common: &Common, progress: &Progress) -> Result<Outcome> {
    let &Arguments { clustering: clustering @ Clustering { threshold, mode, .. }, start, end, .. } = arguments;
    let window = clustering.window();
    progress.stage("reading the series");
    let (series, times) = {
        let path = &arguments.series;
        let file = if arguments.batch { io::read_batch(path) } else { io::read_time_series(path) }?;
        (file.to_single(threshold)?, file.start_time().zip(file.delta_t()))
    };
    let shape = Shape::of(series.shape(), window).map_err(about(&arguments.series))?;
    let (is_batch, length) = (series.ndim() == 2, series.shape()[series.ndim() - 1]);

    progress.stage("finding peaks");
    let device = common.device()?;
    let shape = shape.range(start..end.unwrap_or(length));
    let mut peaks = Base::new(&device, Peaks::new().mode(mode))?.pin(shape)?;
    let series = DeviceArray::from_host(&device, &series)?;
    let mut triggers = Vec::new();
    let time = peaks.time(common.repeat.get(), |peaks| peaks.run(&series, threshold).map(|found| triggers = found))?;

    let row = |Trigger { row, index, value, .. }: &Trigger| {
        format!("{}{index}\t{:?}\t{:?}", if is_batch { format!("{row}\t") } else { String::new() }, value.re, value.im)
    };
    let header = if is_batch { "row\tindex\tre\tim" } else { "index\tre\tim" };
    let mut outcome = Outcome::new(device.name(), peaks.plan(), time).fact("triggers", triggers.len());
    if let Some((start_time, delta_t)) = times {
        outcome = outcome.fact("start_time", start_time).fact("delta_t", delta_t);
    }
    Ok(outcome.table(header, triggers.iter().map(row)))
}
