//! The flags that say which model to read and how its atoms scatter.

use std::path::PathBuf;

use anyhow::Result;
use clathra::io::{Model, ModelChoice};
use clathra::xray::{Scattering, Table};

use crate::output::Outcome;

#[derive(clap::Args)]
pub struct ModelArguments {
    /// A PDB, mmCIF or small-molecule CIF file
    #[arg(value_name = "MODEL")]
    pub path: PathBuf,
    /// The CIF data block to read, by name or counted from 1 [default: the first with atoms]
    #[arg(long, value_name = "NAME")]
    block: Option<String>,
    /// The model to read, by its number in the file [default: the first]
    #[arg(long = "model", value_name = "N")]
    model_number: Option<usize>,
    /// it92, wk95, electron or neutron
    #[arg(long, default_value_t)]
    table: Table,
    /// Give charged atoms their ion's form factor
    #[arg(long)]
    charges: bool,
    /// f' and f'' of an element, such as Se=-8.0,4.5; may be repeated
    #[arg(long, value_name = "EL=FP,FDP", value_parser = parse_anomalous)]
    anomalous: Vec<(String, f64, f64)>,
}

fn parse_anomalous(text: &str) -> Result<(String, f64, f64), &'static str> {
    let parse = || {
        let (element, terms) = text.split_once('=')?;
        let (f_prime, f_double_prime) = terms.split_once(',')?;
        Some((element.into(), f_prime.trim().parse().ok()?, f_double_prime.trim().parse().ok()?))
    };
    parse().ok_or("an element and two numbers were expected, such as Se=-8.0,4.5")
}

impl ModelArguments {
    pub fn read(&self) -> Result<(Model, Scattering)> {
        let choice = self.block.iter().fold(ModelChoice::default(), ModelChoice::block);
        let model = self.model_number.into_iter().fold(choice, ModelChoice::model).read(&self.path)?;
        let mut scattering = Scattering::new(self.table).charges(self.charges);
        for (element, f_prime, f_double_prime) in &self.anomalous {
            scattering = scattering.anomalous(element, *f_prime, *f_double_prime);
        }
        Ok((model, scattering))
    }
}

/// Adds what was read to the summary.
pub fn describe(outcome: Outcome, model: &Model, _scattering: &Scattering) -> Outcome {
    outcome.fact("space_group", model.crystal.space_group().to_string()).fact("atoms", model.atoms.len())
}
