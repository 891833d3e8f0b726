//! `clathra peaks`.

use std::path::PathBuf;

use anyhow::Result;
use clathra::ndarray::IxDyn;
use clathra::num_complex::Complex32;
use clathra::peaks::{Mode, Peaks, Shape, Trigger};
use clathra::{Base, DeviceArray, io};

use crate::output::{Outcome, about};
use crate::{Common, Progress};

#[derive(clap::Args)]
pub struct Arguments {
    /// A complex .npy array: one series, or one series a row
    series: PathBuf,
    #[command(flatten)]
    clustering: Clustering,
}

#[derive(clap::Args, Clone, Copy)]
pub struct Clustering {
    /// Samples are loud above this magnitude
    #[arg(long, allow_negative_numbers = true)]
    pub threshold: f64,
    /// The length of a block, in samples
    #[arg(long)]
    pub window: usize,
    /// symmetric, threshold, findchirp, window-max, distance or symmetric-keep-ties
    #[arg(long, default_value_t)]
    pub mode: Mode,
    /// The first sample to search
    #[arg(long, value_name = "N", default_value_t)]
    pub start: usize,
    /// The sample after the last to search [default: the length]
    #[arg(long, value_name = "N")]
    pub end: Option<usize>,
}

pub fn run(arguments: &Arguments, common: &Common, progress: &Progress) -> Result<Outcome> {
    let Clustering { threshold, window, mode, start, end } = arguments.clustering;
    progress.stage("reading the series");
    let series = io::read_npy(&arguments.series)?.to_array::<Complex32, IxDyn>()?;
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
    Ok(Outcome::new(device.name(), peaks.plan(), time)
        .fact("triggers", triggers.len())
        .table(header, triggers.iter().map(row)))
}
