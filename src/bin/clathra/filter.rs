//! `clathra filter`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clathra::io::{self, NpyArray, NumberKind};
use clathra::matched_filter::{Bank, MatchedFilter, Search, Trigger};
use clathra::ndarray::{Array1, Array2, Axis, Ix1, IxDyn};
use clathra::num_complex::{Complex, Complex32, Complex64};
use clathra::{Base, DeviceArray, Real, Value};

use crate::output::{Outcome, about};
use crate::{Common, Progress};

#[derive(clap::Args)]
pub struct Arguments {
    /// The segment's spectrum: a complex .npy array of N / 2 + 1 bins
    #[arg(long, value_name = "FILE")]
    data: PathBuf,
    /// The one-sided power spectral density in the same bins
    #[arg(long, value_name = "FILE")]
    psd: PathBuf,
    /// The templates' spectra, one a row
    #[arg(long, value_name = "FILE")]
    templates: PathBuf,
    /// The distance between two bins, in Hz
    #[arg(long, value_name = "DF", allow_negative_numbers = true)]
    delta_f: f64,
    /// Where the band begins, in Hz
    #[arg(long, value_name = "F", allow_negative_numbers = true)]
    f_low: f64,
    /// Where it ends, in Hz [default: the last bin]
    #[arg(long, value_name = "F", allow_negative_numbers = true)]
    f_high: Option<f64>,
    #[command(flatten)]
    clustering: crate::peaks::Clustering,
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
    progress.stage("reading the templates");
    let templates = io::read_npy(&arguments.templates)?;
    if templates.bits() == 32 {
        search(arguments, common, progress, &rows::<Complex32>(templates, &arguments.templates)?)
    } else {
        search(arguments, common, progress, &rows::<Complex64>(templates, &arguments.templates)?)
    }
}

/// An array with one axis is one row.
fn rows<T: Value>(file: NpyArray, path: &Path) -> Result<Array2<T>> {
    let array = file.to_array::<T, IxDyn>()?;
    let (shape, array) = (file.shape(), if array.ndim() == 1 { array.insert_axis(Axis(0)) } else { array });
    ensure!(
        array.ndim() == 2,
        "{}: one row for each template was expected, but the shape is {shape:?}",
        path.display()
    );
    Ok(array.into_dimensionality()?)
}

fn read_edges(path: &Path) -> Result<Array2<usize>> {
    let file = io::read_npy(path)?;
    ensure!(
        file.kind() == NumberKind::Integer,
        "{}: the edges must be integers, which count frequency bins",
        path.display()
    );
    let edges = rows::<f64>(file, path)?;
    let negative = edges.indexed_iter().find(|&(_, &edge)| edge < 0.0).map(|((template, _), _)| template);
    ensure!(negative.is_none(), "{}: template {} has a negative edge", path.display(), negative.unwrap_or(0));
    Ok(edges.mapv(|edge| edge as usize))
}

fn search<T: Real>(
    arguments: &Arguments,
    common: &Common,
    progress: &Progress,
    templates: &Array2<Complex<T>>,
) -> Result<Outcome> {
    let (data, psd): (_, Array1<f64>) = (io::read_npy(&arguments.data)?, io::read_npy(&arguments.psd)?.to_array()?);
    let edges = arguments.chisq_edges.as_deref().map(read_edges).transpose()?;
    let crate::peaks::Clustering { threshold, window, mode, start, end } = arguments.clustering;
    let filter = MatchedFilter::new(arguments.delta_f, arguments.f_low).mode(mode);
    let filter = arguments.f_high.into_iter().fold(filter, MatchedFilter::f_high);
    let filter = arguments.chisq_bins.into_iter().fold(filter, MatchedFilter::chisq_bins);
    let filter =
        arguments.memory_limit.into_iter().fold(filter, |filter, mib| filter.memory_limit(mib.saturating_mul(1 << 20)));

    progress.stage("whitening the templates");
    let (device, count) = (common.device()?, templates.nrows());
    let bank = edges.iter().fold(Bank::new(templates, &psd), Bank::chisq_edges);
    let resident = Base::new(&device, filter)?.load(bank).map_err(|error| {
        let names = [&arguments.templates, &arguments.psd].into_iter().chain(&arguments.chisq_edges);
        anyhow::Error::new(error)
            .context(names.map(|path| path.display().to_string()).collect::<Vec<_>>().join(" with "))
    })?;
    let mut pinned = resident.pin(Search::new(window).range(start..end.unwrap_or(2 * (psd.len() - 1))))?;

    // Single precision stays on the device between repeats; double is whitened on the host.
    let double = data.to_array::<Complex64, Ix1>()?;
    let single = (data.bits() == 32)
        .then(|| DeviceArray::from_host(&device, &data.to_array::<Complex32, Ix1>()?))
        .transpose()?;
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
    let time = time.map_err(|error| if threshold >= 0.0 { about(&arguments.data)(error) } else { error.into() })?;

    let row = |&Trigger { template, index, snr, sigmasq, chisq, .. }: &Trigger| {
        let chisq = chisq.map(|chisq| format!("\t{chisq:?}")).unwrap_or_default();
        format!("{template}\t{index}\t{:?}\t{:?}\t{sigmasq:?}{chisq}", snr.re, snr.im)
    };
    let has_chisq = edges.is_some() || arguments.chisq_bins.is_some();
    let header = format!("template\tindex\tre\tim\tsigmasq{}", if has_chisq { "\tchisq" } else { "" });
    Ok(Outcome::new(device.name(), pinned.plan(), time)
        .fact("templates", count)
        .fact("triggers", triggers.len())
        .table(&header, triggers.iter().map(row)))
}
