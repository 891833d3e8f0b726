//! `clathra xray`: structure factors or gradients of a model file.

pub mod fmodel;
mod model;
mod reflections;

use anyhow::{Result, bail};
use clathra::io::{Model, Mtz, ReflectionList};
use clathra::num_complex::Complex;
use clathra::xray::{Atom, Gradient, Reflections, StructureFactors};
use clathra::{Base, DeviceArray, Real};

use self::model::ModelArguments;
use self::reflections::{ReflectionArguments, Request};
use super::output::format::{self, Format};
use super::output::{Outcome, about};
use super::{Common, Precision, Progress};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    reflections: ReflectionArguments,
    /// Add the columns fp and fdp, for the gradients by f' and f''
    #[arg(long, conflicts_with_all = ["hkl", "d_min"])]
    anomalous_gradients: bool,
    #[command(flatten)]
    model: ModelArguments,
    /// The precision of the sum
    #[arg(long, value_enum, default_value = "f64")]
    precision: Precision,
    /// The R allowed against the exact sum. From 1e-4, large models go by density and FFT
    #[arg(long, value_name = "R", default_value_t = 0.0)]
    tolerance: f64,
}

impl Arguments {
    pub fn formats(&self) -> &'static [Format] {
        if self.reflections.wants_gradients() { format::TABLE } else { &[Format::Tsv, Format::Csv, Format::Mtz] }
    }
}

pub fn run(arguments: &Arguments, common: &Common, progress: &Progress) -> Result<Outcome> {
    match arguments.precision {
        Precision::F64 => compute::<f64>(arguments, common, progress),
        Precision::F32 => compute::<f32>(arguments, common, progress),
    }
}

fn compute<T: Real>(arguments: &Arguments, common: &Common, progress: &Progress) -> Result<Outcome> {
    progress.stage("reading the model");
    let (model, scattering) = arguments.model.read()?;
    let Model { crystal, atoms, .. } = &model;
    let mates_differ = scattering.has_f_double_prime(atoms);
    let request = arguments.reflections.read(crystal, mates_differ)?;
    let (device, settings) = (common.device()?, StructureFactors::<T>::new(crystal).scattering(scattering.clone()));
    let resident = Base::new(&device, settings.tolerance(arguments.tolerance))?
        .load(atoms)
        .map_err(about(&arguments.model.path))?;
    let (list, by_factor) = match request {
        Request::Unique(set) => (ReflectionList::Indices(resident.unique_reflections(set)?), None),
        Request::Listed(list) => (list, None),
        Request::Gradients(list, by_factor) => (list, Some(by_factor)),
    };
    let list_file = arguments.reflections.file().unwrap_or(&arguments.model.path);
    let mtz_indices = match &list {
        _ if common.format != Some(Format::Mtz) => None,
        ReflectionList::Indices(indices) => Some(indices),
        _ => bail!("MTZ holds only whole indices, but {} has others", list_file.display()),
    };

    progress.stage(format!("summing over {} atoms", atoms.len()));
    let mut pinned = resident.pin(&list).map_err(about(list_file))?;
    let (plan, count) = (*pinned.plan(), pinned.output().len());
    let outcome =
        |time| model::describe(Outcome::new(device.name(), plan, time), &model, &scattering).fact("reflections", count);

    if let Some(values) = by_factor {
        let rounded: Vec<_> =
            values.iter().map(|value| Complex::new(T::from_f64(value.re), T::from_f64(value.im))).collect();
        let by_factor = DeviceArray::from_host(&device, &rounded)?;
        pinned.prepare_gradients()?;
        let time = pinned.time(common.repeat.get(), |pinned| pinned.gradients(&by_factor).map(drop))?;
        let gradients = pinned.gradients(&by_factor)?.to_vec()?;
        return Ok(gradient_table(outcome(time), atoms, &gradients, arguments.anomalous_gradients));
    }

    let outcome = outcome(pinned.time(common.repeat.get(), |pinned| pinned.run().map(drop))?);
    let factors = pinned.output().to_vec()?;
    drop(pinned);
    if let Some(indices) = mtz_indices {
        let make_mtz =
            if arguments.reflections.has_friedel_mates(mates_differ) { Mtz::with_friedel_mates } else { Mtz::new };
        let mtz = make_mtz(crystal, indices, &factors)?;
        return Ok(outcome.file(move |writer, _| mtz.write(writer)));
    }
    let row = |([h, k, l], f): ([f64; 3], Complex<T>)| format!("{h}\t{k}\t{l}\t{:?}\t{:?}", f.re, f.im);
    Ok(outcome.long_table("h\tk\tl\tre\tim", Reflections::from(&list).to_points().into_iter().zip(factors).map(row)))
}

fn gradient_table<T: Real>(
    outcome: Outcome,
    atoms: &[Atom],
    gradients: &[Gradient<T>],
    with_anomalous: bool,
) -> Outcome {
    let names =
        ["atom", "element", "x", "y", "z", "occ", "u_iso", "u11", "u22", "u33", "u12", "u13", "u23", "fp", "fdp"];
    let width = names.len() - if with_anomalous { 0 } else { 2 };
    let row = |(number, (atom, by)): (usize, (&Atom, &Gradient<T>))| {
        let values =
            [&by.cartesian[..], &[by.occupancy, by.u_iso], &by.u_aniso, &[by.f_prime, by.f_double_prime]].concat();
        let cells = [number.to_string(), atom.element.clone()]
            .into_iter()
            .chain(values.iter().map(|value| format!("{value:?}")));
        cells.take(width).collect::<Vec<_>>().join("\t")
    };
    outcome.table(&names[..width].join("\t"), atoms.iter().zip(gradients).enumerate().map(row))
}
