//! `clathra fmodel`: R factors, map coefficients and maps of a model against measured data.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clathra::io::{DataChoice, MeasuredData, Model, Mtz, read_observations, write_ccp4_map};
use clathra::num_complex::{Complex, Complex64};
use clathra::xray::{FModel, Map, Shell, Solvent, Statistics};
use clathra::{Base, DeviceArray, Real};
use serde_json::json;

use super::super::output::format::Format;
use super::super::output::{Destination, Outcome, about};
use super::super::{Common, Precision, Progress};
use super::model::{self, ModelArguments};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    model: ModelArguments,
    /// Measured amplitudes or intensities, as MTZ or mmCIF
    #[arg(value_name = "DATA")]
    data: PathBuf,
    /// The data's columns: a value, a value and its sigma, or both Friedel mates [default: found by their labels]
    #[arg(long, value_name = "F,SIGF", value_delimiter = ',')]
    columns: Option<Vec<String>>,
    /// The column and the value that mark the free set, or `none` [default: found from the flags]
    #[arg(long, value_name = "COLUMN=VALUE", value_parser = parse_free)]
    free: Option<DataChoice>,
    /// Write the 2mFo-DFc map, in CCP4 format
    #[arg(long, value_name = "FILE")]
    map: Option<PathBuf>,
    /// Write the mFo-DFc map, in CCP4 format
    #[arg(long, value_name = "FILE")]
    difference_map: Option<PathBuf>,
    /// The maps' least number of points in d_min
    #[arg(long, value_name = "N", default_value_t = 3.0)]
    sample_rate: f64,
    /// The step of the solvent mask's grid, in Å; up to 1.4 saves memory in a very large cell
    #[arg(long, value_name = "STEP", default_value_t = 0.6, conflicts_with = "no_solvent")]
    mask_spacing: f64,
    /// Leave the bulk solvent out
    #[arg(long)]
    no_solvent: bool,
    /// The error R that F_calc may have; 0 asks for the exact sum
    #[arg(long, value_name = "R", default_value_t = 1e-4)]
    tolerance: f64,
    /// The precision of the computation
    #[arg(long, value_enum, default_value = "f32")]
    precision: Precision,
}

fn parse_free(text: &str) -> Result<DataChoice, &'static str> {
    match text.rsplit_once('=') {
        Some((column, value)) => Ok(DataChoice::new().free(column, value)),
        None if text == "none" => Ok(DataChoice::new().no_free_set()),
        None => Err("a column and a value were expected, such as FreeR_flag=0, or `none`"),
    }
}

/// `inputs` are the files that no map may replace.
pub fn run(arguments: &Arguments, common: &Common, inputs: &[&PathBuf], progress: &Progress) -> Result<Outcome> {
    let mut maps = Vec::<(Map, Destination)>::new();
    let first =
        common.output.as_deref().map(|path| Destination::new(path, common.format.as_slice(), &[])).transpose()?;
    for (kind, path) in [(Map::Density, &arguments.map), (Map::Difference, &arguments.difference_map)] {
        let Some(path) = path else { continue };
        let destination = Destination::new(path, &[Format::Ccp4], inputs)?;
        let is_taken = first.iter().chain(maps.iter().map(|map| &map.1)).any(|other| other.is_same(&destination));
        ensure!(!is_taken, "two results would be written to {}; give each its own name", path.display());
        maps.push((kind, destination));
    }
    match arguments.precision {
        Precision::F64 => compute::<f64>(arguments, common, maps, progress),
        Precision::F32 => compute::<f32>(arguments, common, maps, progress),
    }
}

fn compute<T: Real>(
    arguments: &Arguments,
    common: &Common,
    maps: Vec<(Map, Destination)>,
    progress: &Progress,
) -> Result<Outcome> {
    progress.stage("reading the model and the data");
    let read = || -> Result<_> {
        let (model, scattering) = arguments.model.read()?;
        let choice = arguments.free.clone().unwrap_or_default().crystal(&model.crystal);
        let data = read_observations(&arguments.data, &arguments.columns.iter().fold(choice, DataChoice::columns))?;
        Ok((model, scattering, data))
    };
    // Starting the OpenCL runtime takes about as long as reading.
    let (files, device) = rayon::join(read, || common.device());
    let ((model, scattering, data), device) = (files?, device?);
    let (Model { crystal, atoms, .. }, observations) = (&model, &data.observations);

    progress.stage(format!("scaling {} atoms to {} reflections", atoms.len(), observations.indices().len()));
    let settings = FModel::<T>::new(crystal).scattering(scattering.clone()).tolerance(arguments.tolerance);
    let compiled = Base::new(
        &device,
        settings.solvent((!arguments.no_solvent).then(|| Solvent::new().spacing(arguments.mask_spacing))),
    )?;
    let mut pinned = compiled
        .load(atoms)
        .map_err(about(&arguments.model.path))?
        .pin(observations)
        .map_err(about(&arguments.data))?;
    let statistics = pinned.statistics().map_err(about(&arguments.model.path))?;
    pinned.prepare_gradients()?;
    let time =
        pinned.time(common.repeat.get(), |pinned| pinned.update(atoms).and_then(|()| pinned.gradients().map(drop)))?;

    let outcome = model::describe(Outcome::new(device.name(), pinned.plan(), time), &model, &scattering);
    let mut outcome = describe_fit(describe_data(outcome, &data), &statistics, common.json);
    for (kind, destination) in maps {
        let map = pinned.map(kind, arguments.sample_rate)?.to_host()?.mapv_into_any(|value| value.into() as f32);
        let crystal = crystal.clone();
        outcome = outcome.other_file(destination, move |writer, _| write_ccp4_map(writer, &crystal, map.view()));
    }
    let columns = pinned.run()?;
    let [f_model, fwt, delfwt] = [&columns.f_model, &columns.fwt, &columns.delfwt].map(DeviceArray::to_vec);
    let all = [f_model?, fwt?, delfwt?];
    if common.format == Some(Format::Mtz) {
        let widen = |f: &Complex<T>| Complex64::new(f.re.into(), f.im.into());
        let [f_model, fwt, delfwt] = all.map(|column| Vec::from_iter(column.iter().map(widen)));
        let mtz = Mtz::with_map_coefficients(crystal, observations, &f_model, &fwt, &delfwt)?;
        return Ok(outcome.file(move |writer, _| mtz.write(writer)));
    }
    let (count, observations) = (observations.indices().len(), data.observations);
    let row = move |i: usize| {
        let ([h, k, l], [f, fwt, delfwt]) = (observations.indices()[i], all.each_ref().map(|column| column[i]));
        let (f_obs, free) = (observations.amplitudes()[i], u8::from(observations.free()[i]));
        let values = [f, fwt, delfwt].map(|value| format!("{:?}\t{:?}", value.re, value.im)).join("\t");
        format!("{h}\t{k}\t{l}\t{f_obs:?}\t{free}\t{values}")
    };
    let header = "h\tk\tl\tf_obs\tfree\tfmodel_re\tfmodel_im\tfwt_re\tfwt_im\tdelfwt_re\tdelfwt_im";
    Ok(outcome.long_table(header, (0..count).map(row)))
}

/// Adds the columns that were taken, and the rows that were not.
fn describe_data(outcome: Outcome, data: &MeasuredData) -> Outcome {
    let free = data.free.as_ref().map(|(column, value)| format!("{column}={value}"));
    let mut outcome = outcome.fact("columns", data.columns.join(",")).fact("from_intensities", data.from_intensities);
    if !data.other_columns.is_empty() {
        outcome =
            outcome.fact("other_columns", Vec::from_iter(data.other_columns.iter().map(|labels| labels.join(","))));
    }
    let counts = [
        ("rows_missing", data.rows.missing),
        ("rows_not_positive", data.rows.not_positive),
        ("rows_absent", data.rows.absent),
        ("rows_merged", data.rows.merged),
        ("rows_without_sigma", data.rows.without_sigma),
        ("rows_excluded", data.excluded),
        ("rows_without_flag", data.unflagged),
    ];
    let with_count = |outcome: Outcome, (name, count)| if count > 0 { outcome.fact(name, count) } else { outcome };
    counts.into_iter().fold(outcome.fact("free", free), with_count)
}

fn describe_fit(outcome: Outcome, fit: &Statistics, wants_json: bool) -> Outcome {
    let object = |&Shell { d_max, d_min, n_work, n_free, r_work, r_free, fom, k_isotropic, k_mask, .. }: &Shell| {
        json!({
            "d_max": d_max, "d_min": d_min, "n_work": n_work, "n_free": n_free, "r_work": r_work, "r_free": r_free,
            "fom": fom, "k_isotropic": k_isotropic, "k_mask": k_mask,
        })
    };
    let line = |&Shell { d_max, d_min, n_work, n_free, r_work, r_free, fom, k_isotropic, k_mask, .. }: &Shell| {
        let r_free = r_free.map_or("-".into(), |r| format!("{r:.4}"));
        let fit = format!("\n{d_max:7.2} {d_min:6.2} {n_work:7} {n_free:7} {r_work:7.4} {r_free:>7} {fom:5.2}");
        format!("{fit} {k_isotropic:12.3e} {k_mask:7.3}")
    };
    let header = "\n  d_max  d_min  n_work  n_free  r_work  r_free   fom  k_isotropic  k_mask";
    let table = String::from(header) + &String::from_iter(fit.shells.iter().map(line));
    outcome
        .fact("n_work", fit.n_work)
        .fact("n_free", fit.n_free)
        .fact("r_work", fit.r_work)
        .fact("r_free", fit.r_free)
        .fact("target", fit.target)
        .fact("b_anisotropic", fit.b_anisotropic.map(|b| (b * 100.0).round() / 100.0 + 0.0))
        .long_fact("shells", Vec::from_iter(fit.shells.iter().map(object)), table, wants_json)
}
