//! `clathra xray`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clathra::io::{self, Model, ReflectionList};
use clathra::num_complex::Complex;
use clathra::xray::{Reflections, Scattering, StructureFactors, Table};
use clathra::{Base, Element, Real};

use crate::output::{Outcome, about};
use crate::{Common, Precision, Progress};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("reflections").required(true))]
pub struct Arguments {
    /// A PDB, mmCIF or small-molecule CIF file
    model: PathBuf,
    /// Compute the unique reflections to this resolution, in Å
    #[arg(long, value_name = "D", group = "reflections", allow_negative_numbers = true)]
    d_min: Option<f64>,
    /// Compute the reflections in the first three columns of this table; they need not be integers
    #[arg(long, value_name = "FILE", group = "reflections")]
    hkl: Option<PathBuf>,
    /// it92, wk95, electron or neutron
    #[arg(long, default_value_t)]
    table: Table,
    /// Give charged atoms their ion's form factor
    #[arg(long)]
    charges: bool,
    /// f' and f'' of an element, such as Se=-8.0,4.5; may be repeated
    #[arg(long, value_name = "EL=FP,FDP", value_parser = parse_anomalous)]
    anomalous: Vec<(String, f64, f64)>,
    /// The precision of the sum
    #[arg(long, value_enum, default_value = "f64")]
    precision: Precision,
}

fn parse_anomalous(text: &str) -> Result<(String, f64, f64), &'static str> {
    let parse = || {
        let (element, terms) = text.split_once('=')?;
        let (f_prime, f_double_prime) = terms.split_once(',')?;
        Some((element.into(), f_prime.trim().parse().ok()?, f_double_prime.trim().parse().ok()?))
    };
    parse().ok_or("an element and two numbers were expected, such as Se=-8.0,4.5")
}

pub fn run(arguments: &Arguments, common: &Common, progress: &Progress) -> Result<Outcome> {
    let wants_mtz =
        common.output.as_ref().and_then(|path| path.extension()).is_some_and(|end| end.eq_ignore_ascii_case("mtz"));
    ensure!(!wants_mtz, "the output is a tab-separated table, not MTZ; give it another name");
    progress.stage("reading the model");
    let model = io::read_model(&arguments.model)?;
    let reflections = match &arguments.hkl {
        Some(path) => io::read_reflections(path)?,
        None => ReflectionList::Indices(model.crystal.unique_reflections(arguments.d_min.unwrap_or(f64::NAN))?),
    };
    progress.stage(format!("summing over {} atoms", model.atoms.len()));
    match arguments.precision {
        Precision::F64 => compute::<f64>(arguments, common, &model, (&reflections).into()),
        Precision::F32 => compute::<f32>(arguments, common, &model, (&reflections).into()),
    }
}

fn compute<T: Real>(
    arguments: &Arguments,
    common: &Common,
    model: &Model,
    reflections: Reflections<'_>,
) -> Result<Outcome>
where
    Complex<T>: Element,
{
    let mut scattering = Scattering::new(arguments.table).charges(arguments.charges);
    for (element, f_prime, f_double_prime) in &arguments.anomalous {
        scattering = scattering.anomalous(element, *f_prime, *f_double_prime);
    }
    let device = common.device()?;
    let compiled = Base::new(&device, StructureFactors::<T>::new(&model.crystal).scattering(scattering))?;
    let resident = compiled.load(&model.atoms).map_err(about(&arguments.model))?;
    let mut pinned = resident.pin(reflections).map_err(about(arguments.hkl.as_ref().unwrap_or(&arguments.model)))?;
    let time = pinned.time(common.repeat.get(), |pinned| pinned.run().map(drop))?;

    let factors = pinned.output().to_vec()?;
    let row = |([h, k, l], f): ([f64; 3], &Complex<T>)| format!("{h}\t{k}\t{l}\t{:?}\t{:?}", f.re, f.im);
    Ok(Outcome::new(device.name(), pinned.plan(), time)
        .fact("space_group", model.crystal.space_group().to_string())
        .fact("atoms", model.atoms.len())
        .fact("reflections", factors.len())
        .table("h\tk\tl\tre\tim", reflections.to_points().into_iter().zip(&factors).map(row)))
}
