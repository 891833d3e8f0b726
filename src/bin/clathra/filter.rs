//! `clathra filter`: runs the matched filter on a segment, a PSD and a bank of templates from files.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clathra::io::{self, FrequencySeries, NumberKind};
use clathra::matched_filter::{Bank, MatchedFilter, Search, Trigger};
use clathra::ndarray::{Array2, Axis, IxDyn};
use clathra::num_complex::Complex;
use clathra::{Base, DeviceArray, Real, Value};

use super::output::{Outcome, about};
use super::peaks::{Clustering, exit_for_missing_flag};
use super::{Common, Progress};

#[derive(clap::Args)]
pub struct Arguments {
    /// The segment's spectrum: a complex .npy array of N / 2 + 1 bins, or PyCBC's columns (.npy or text)
    #[arg(long, value_name = "FILE")]
    data: PathBuf,
    /// The one-sided power spectral density in the same bins
    #[arg(long, value_name = "FILE")]
    psd: PathBuf,
    /// The templates' spectra, one a row
    #[arg(long, value_name = "FILE")]
    templates: PathBuf,
    /// The distance between two bins, in Hz [default: from the files' columns of frequencies]
    #[arg(long, value_name = "DF", allow_negative_numbers = true)]
    delta_f: Option<f64>,
    /// Where the band begins, in Hz; 0 means bin 1
    #[arg(long, value_name = "F", allow_negative_numbers = true)]
    f_low: f64,
    /// Where the band ends, in Hz [default, or 0: the last bin]
    #[arg(long, value_name = "F", allow_negative_numbers = true)]
    f_high: Option<f64>,
    #[command(flatten)]
    clustering: Clustering,
    /// The first sample that the filter's wrap-around leaves valid (required)
    #[arg(long, value_name = "N")]
    start: Option<usize>,
    /// The sample after the last valid one [default: the length]
    #[arg(long, value_name = "N")]
    end: Option<usize>,
    /// Add the power chi-squared, with this many bins of equal power
    #[arg(long, value_name = "N")]
    chisq_bins: Option<usize>,
    /// Add the power chi-squared, with the edges in this integer .npy array, one row a template
    #[arg(long, value_name = "FILE", conflicts_with = "chisq_bins")]
    chisq_edges: Option<PathBuf>,
    /// The most device memory to use, in MiB; a bank over half of it streams from the host
    #[arg(long, value_name = "MIB")]
    memory_limit: Option<usize>,
}

pub fn run(arguments: &Arguments, common: &Common, progress: &Progress) -> Result<Outcome> {
    let Some(start) = arguments.start else {
        exit_for_missing_flag(
            "--start is required, because the filter wraps round and the samples that mix the segment's two ends give \
             loud false triggers; start after the longest template plus the PSD's impulse response, and set --end one \
             impulse response before the last sample, or pass --start 0 for periodic data",
        )
    };
    let window = arguments.clustering.window();
    progress.stage("reading the templates");
    let templates = io::read_frequency_series(&arguments.templates)?;
    let search = if templates.is_single() { search::<f32> } else { search::<f64> };
    search(arguments, common, progress, templates, (window, start))
}

fn read_edges(path: &Path) -> Result<Array2<usize>> {
    let (file, name) = (io::read_npy(path)?, path.display());
    ensure!(file.kind() == NumberKind::Integer, "{name}: the edges must be integers, which count frequency bins");
    let edges = file.to_array::<f64, IxDyn>()?;
    let edges = if edges.ndim() == 1 { edges.insert_axis(Axis(0)) } else { edges };
    let edges: Array2<f64> = edges.into_dimensionality().with_context(|| {
        format!("{name}: one row for each template was expected, but the shape is {:?}", file.shape())
    })?;
    let negative = edges.indexed_iter().find(|&(_, &edge)| edge < 0.0).map(|((template, _), _)| template);
    ensure!(negative.is_none(), "{name}: template {} has a negative edge", negative.unwrap_or(0));
    Ok(edges.mapv(|edge| edge as usize))
}

fn search<T: Real>(
    arguments: &Arguments,
    common: &Common,
    progress: &Progress,
    bank_file: FrequencySeries,
    (window, start): (usize, usize),
) -> Result<Outcome>
where
    Complex<T>: Value,
{
    let (data, psd_file) = (io::read_frequency_series(&arguments.data)?, io::read_frequency_series(&arguments.psd)?);
    let delta_f = io::common_delta_f(arguments.delta_f, &[&data, &psd_file, &bank_file])?;
    let (templates, double, psd) = (bank_file.to_templates::<T>()?, data.to_data::<f64>()?, psd_file.to_psd::<f64>()?);
    drop(bank_file);
    // The library can tell that a PSD has underflowed only if it gets the PSD in the file's precision.
    let single_psd = psd_file.is_single().then(|| psd_file.to_psd::<f32>()).transpose()?;
    let edges = arguments.chisq_edges.as_deref().map(read_edges).transpose()?;
    let Clustering { threshold, mode, .. } = arguments.clustering;
    let filter = MatchedFilter::new(delta_f, arguments.f_low).mode(mode);
    let filter = arguments.f_high.into_iter().fold(filter, MatchedFilter::f_high);
    let filter = arguments.chisq_bins.into_iter().fold(filter, MatchedFilter::chisq_bins);
    let filter =
        arguments.memory_limit.into_iter().fold(filter, |filter, mib| filter.memory_limit(mib.saturating_mul(1 << 20)));

    progress.stage("whitening the templates");
    let (device, count) = (common.device()?, templates.nrows());
    let bank = single_psd.as_ref().map_or_else(|| Bank::new(&templates, &psd), |psd| Bank::new(&templates, psd));
    let bank = edges.iter().fold(bank, Bank::chisq_edges);
    let resident = Base::new(&device, filter)?.load(bank).map_err(|error| {
        let names = [&arguments.templates, &arguments.psd].into_iter().chain(&arguments.chisq_edges);
        anyhow::Error::new(error)
            .context(names.map(|path| path.display().to_string()).collect::<Vec<_>>().join(" with "))
    })?;
    let mut pinned = resident.pin(Search::new(window).range(start..arguments.end.unwrap_or(2 * (psd.len() - 1))))?;

    // `f32` data stay on the device between repeats. `f64` data are whitened on the host.
    let single = data.is_single().then(|| DeviceArray::from_host(&device, &data.to_data::<f32>()?)).transpose()?;
    let show = |done: clathra::matched_filter::Progress| {
        progress.stage(format!("filtering: {} of {count} templates", done.templates));
        Ok(std::ops::ControlFlow::Continue(()))
    };
    let mut triggers = Vec::new();
    let time = pinned.time(common.repeat.get(), |pinned| {
        let found = match &single {
            Some(single) => pinned.run_with_progress(single, threshold, show),
            None => pinned.run_with_progress(&double, threshold, show),
        };
        found.map(|found| triggers = found)
    });
    // Only a bad threshold is not the data file's fault.
    let time = time.map_err(|error| if threshold >= 0.0 { about(&arguments.data)(error) } else { error.into() })?;

    let row = |&Trigger { template, index, snr, sigmasq, chisq, .. }: &Trigger| {
        let chisq = chisq.map(|chisq| format!("\t{chisq:?}")).unwrap_or_default();
        format!("{template}\t{index}\t{:?}\t{:?}\t{sigmasq:?}{chisq}", snr.re, snr.im)
    };
    let has_chisq = edges.is_some() || arguments.chisq_bins.is_some();
    let header = format!("template\tindex\tre\tim\tsigmasq{}", if has_chisq { "\tchisq" } else { "" });
    Ok(Outcome::new(device.name(), pinned.plan(), time)
        .fact("templates", count)
        .fact("delta_f", delta_f)
        .fact("whitened_variance", pinned.whitened_variance())
        .fact("triggers", triggers.len())
        .table(&header, triggers.iter().map(row)))
}
