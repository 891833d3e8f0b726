//! `clathra xray`.

mod model;

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clathra::io::{self, Model, Mtz, ReflectionList};
use clathra::num_complex::{Complex, Complex64};
use clathra::xray::{Atom, Gradient, Reflections, Scattering, StructureFactors, UniqueSet};
use clathra::{Base, DeviceArray, Real};

use self::model::ModelArguments;
use crate::output::{Outcome, about};
use crate::{Common, Precision, Progress};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("reflections").required(true))]
pub struct Arguments {
    #[command(flatten)]
    model: ModelArguments,
    /// Compute the unique reflections to this resolution, in Å
    #[arg(long, value_name = "D", group = "reflections", allow_negative_numbers = true)]
    d_min: Option<f64>,
    /// Leave out those of a lower resolution than this, in Å
    #[arg(long, value_name = "D", conflicts_with_all = ["hkl", "gradients"], allow_negative_numbers = true)]
    d_max: Option<f64>,
    /// Keep Friedel mates apart: --d-min lists both, and MTZ output gets (+) and (-) columns
    #[arg(long, conflicts_with = "gradients")]
    friedel_mates: bool,
    /// Compute the reflections of an MTZ, CIF or SHELX file, or of a table's first three columns, which need not be
    /// integers
    #[arg(long, value_name = "FILE", group = "reflections")]
    hkl: Option<PathBuf>,
    /// Compute each atom's gradient from this table of dT/dF, with the columns h k l re im
    #[arg(long, value_name = "FILE", group = "reflections")]
    gradients: Option<PathBuf>,
    /// Add the columns fp and fdp, for the gradients by f' and f''
    #[arg(long, conflicts_with_all = ["hkl", "d_min"])]
    anomalous_gradients: bool,
    /// The precision of the sum
    #[arg(long, value_enum, default_value = "f64")]
    precision: Precision,
}

/// What the files hold.
struct Job {
    model: Model,
    scattering: Scattering,
    reflections: ReflectionList,
    by_factor: Option<Vec<Complex64>>,
    wants_mtz: bool,
}

pub fn run(arguments: &Arguments, common: &Common, progress: &Progress) -> Result<Outcome> {
    let wants_mtz =
        common.output.as_ref().and_then(|path| path.extension()).is_some_and(|end| end.eq_ignore_ascii_case("mtz"));
    ensure!(
        !wants_mtz || arguments.gradients.is_none(),
        "gradients are a table, not MTZ; give the output another name"
    );
    progress.stage("reading the model");
    let (model, scattering) = arguments.model.read()?;
    let (reflections, by_factor) = match (&arguments.hkl, &arguments.gradients) {
        (Some(path), _) => (io::read_reflections(path)?, None),
        (_, Some(path)) => io::read_reflection_values(path).map(|(reflections, values)| (reflections, Some(values)))?,
        (None, None) => {
            let set = UniqueSet::new(arguments.d_min.unwrap_or(f64::NAN)).friedel_mates(arguments.friedel_mates);
            let set = arguments.d_max.into_iter().fold(set, UniqueSet::d_max);
            (ReflectionList::Indices(model.crystal.unique_reflections(set)?), None)
        }
    };
    progress.stage(format!("summing over {} atoms", model.atoms.len()));
    let job = Job { model, scattering, reflections, by_factor, wants_mtz };
    match arguments.precision {
        Precision::F64 => compute::<f64>(arguments, common, &job),
        Precision::F32 => compute::<f32>(arguments, common, &job),
    }
}

fn compute<T: Real>(arguments: &Arguments, common: &Common, job: &Job) -> Result<Outcome> {
    let (Model { crystal, atoms, .. }, points) = (&job.model, Reflections::from(&job.reflections).to_points());
    let device = common.device()?;
    let compiled = Base::new(&device, StructureFactors::<T>::new(crystal).scattering(job.scattering.clone()))?;
    let resident = compiled.load(atoms).map_err(about(&arguments.model.path))?;
    let list_file = arguments.hkl.as_ref().or(arguments.gradients.as_ref()).unwrap_or(&arguments.model.path);
    let mut pinned = resident.pin(&job.reflections).map_err(about(list_file))?;
    let plan = *pinned.plan();
    let outcome = |time| {
        let outcome = Outcome::new(device.name(), plan, time);
        model::describe(outcome, &job.model, &job.scattering).fact("reflections", points.len())
    };

    if let Some(values) = &job.by_factor {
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
    if job.wants_mtz {
        let ReflectionList::Indices(indices) = &job.reflections else {
            bail!("MTZ holds only whole indices, but {} has others", list_file.display());
        };
        let lay_out = if arguments.friedel_mates { Mtz::with_friedel_mates } else { Mtz::new };
        let mtz = lay_out(crystal, indices, &factors)?;
        return Ok(outcome.binary(move |writer| mtz.write(writer)));
    }
    let row = |([h, k, l], f): (&[f64; 3], &Complex<T>)| format!("{h}\t{k}\t{l}\t{:?}\t{:?}", f.re, f.im);
    Ok(outcome.table("h\tk\tl\tre\tim", points.iter().zip(&factors).map(row)))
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
