//! The flags that say which model to read and how its atoms scatter.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clathra::io::{Copies, Ensemble, Frame, Model, ModelChoice, Occupancies};
use clathra::xray::{Gaussians, Scattering, Table, UnitCell};

use super::super::output::Outcome;

#[derive(clap::Args)]
pub struct ModelArguments {
    /// A PDB, mmCIF or small-molecule CIF file
    #[arg(value_name = "MODEL")]
    pub path: PathBuf,
    /// The CIF data block to read, by name or counted from 1 [default: the first with atoms]
    #[arg(long, value_name = "NAME")]
    block: Option<String>,
    /// The model to read, by its number in the file [default: all of an ensemble, else the first]
    #[arg(long = "model", value_name = "N")]
    model_number: Option<usize>,
    /// Read all models: `sum` keeps their occupancies, and `average` divides them by the number of models
    #[arg(long, value_name = "HOW", conflicts_with = "model_number")]
    ensemble: Option<Ensemble>,
    /// The cell in place of the file's, in Å and degrees; the angles default to 90
    #[arg(long, value_name = "A,B,C[,ALPHA,BETA,GAMMA]", value_parser = parse_cell)]
    cell: Option<UnitCell>,
    /// The space group in place of the file's: a symbol such as "P 1" or "F d -3 m:1", a number, or "Hall: SYMBOL"
    #[arg(long, value_name = "SYMBOL")]
    space_group: Option<String>,
    /// Take the group that the file's listed operations generate, whatever its symbols say
    #[arg(long, conflicts_with = "space_group")]
    listed_operations: bool,
    /// Where Cartesian coordinates lie in the cell: `cell` for a along x, or `scale` for the file's SCALE or
    /// fract_transf [default: `scale` where the two differ by more than rounding]
    #[arg(long)]
    frame: Option<Frame>,
    /// `merge` or `keep` the atoms that lie on a symmetry or NCS copy of another [default: merge those that would fill
    /// a site twice]
    #[arg(long, value_name = "HOW")]
    copies: Option<Copies>,
    /// How the file writes occupancies: `percent`, `shelx` (11 is a fixed 1) or `as-written` [default: as written, but
    /// 10 or more is an error]
    #[arg(long, value_name = "HOW")]
    occupancies: Option<Occupancies>,
    /// Find site symmetry from the coordinates alone, and not from the file's multiplicities or Wyckoff symbols
    #[arg(long)]
    ignore_multiplicities: bool,
    /// Read a file that seems truncated, because it has fewer atoms, chains or models than it announces
    #[arg(long)]
    allow_incomplete: bool,
    /// The element of the atoms with this name, where the file gives none, such as LIG:CA=Ca; may be repeated
    #[arg(long, value_name = "[RESIDUE:]NAME=EL", value_parser = parse_element)]
    element: Vec<(String, String)>,
    /// The table of form factors: it92, wk95, electron or neutron
    #[arg(long, default_value_t)]
    table: Table,
    /// Use the table beyond the resolution that it was fitted to
    #[arg(long)]
    extrapolate: bool,
    /// Give charged atoms their ion's form factor
    #[arg(long)]
    charges: bool,
    /// Your own form factor C + sum of A exp(-B s²) for an element, ion or other name; may be repeated
    #[arg(long, value_name = "EL=A1,B1,A2,B2,...,C", value_parser = parse_form_factor)]
    form_factor: Vec<(String, Gaussians)>,
    /// f' and f'' of an element, such as Se=-8.0,4.5; may be repeated
    #[arg(long, value_name = "EL=FP,FDP", value_parser = parse_anomalous)]
    anomalous: Vec<(String, f64, f64)>,
    /// Take f' and f'' from the CIF file's _atom_type_scat_dispersion items; --anomalous overrides them
    #[arg(long)]
    anomalous_from_model: bool,
}

/// Parses numbers that are separated by commas or spaces.
fn parse_numbers(text: &str) -> Option<Vec<f64>> {
    text.split([',', ' ']).filter(|word| !word.is_empty()).map(|word| word.parse().ok()).collect()
}

fn parse_named_numbers(text: &str) -> Option<(String, Vec<f64>)> {
    let (name, numbers) = text.split_once('=')?;
    Some((name.into(), parse_numbers(numbers)?))
}

fn parse_cell(text: &str) -> Result<UnitCell, String> {
    let cell = match parse_numbers(text).as_deref() {
        Some(&[a, b, c]) => UnitCell::new([a, b, c], [90.0; 3]),
        Some(&[a, b, c, alpha, beta, gamma]) => UnitCell::new([a, b, c], [alpha, beta, gamma]),
        _ => return Err("three lengths and three angles were expected, such as 80,80,120,90,90,120".into()),
    };
    cell.map_err(|error| error.to_string())
}

fn parse_element(text: &str) -> Result<(String, String), &'static str> {
    let (name, element) = text.split_once('=').ok_or("a name and an element were expected, such as CA=Ca")?;
    Ok((name.into(), element.into()))
}

fn parse_form_factor(text: &str) -> Result<(String, Gaussians), &'static str> {
    let (name, numbers) = parse_named_numbers(text)
        .filter(|(_, numbers)| numbers.len() % 2 == 1)
        .ok_or("a name, pairs of a and b, and the constant c were expected, such as X=3.0,10.0,2.0,1.5,0.9")?;
    Ok((name, Gaussians::new(numbers.chunks_exact(2).map(|pair| (pair[0], pair[1])), numbers[numbers.len() - 1])))
}

fn parse_anomalous(text: &str) -> Result<(String, f64, f64), &'static str> {
    match parse_named_numbers(text) {
        Some((element, terms)) if terms.len() == 2 => Ok((element, terms[0], terms[1])),
        _ => Err("an element and two numbers were expected, such as Se=-8.0,4.5"),
    }
}

impl ModelArguments {
    pub fn read(&self) -> Result<(Model, Scattering)> {
        let model = self.choice().read(&self.path)?;
        let mut scattering = Scattering::new(self.table).charges(self.charges).extrapolate(self.extrapolate);
        if self.anomalous_from_model {
            scattering = model.anomalous_scattering(scattering).with_context(|| self.path.display().to_string())?;
        }
        for (element, f_prime, f_double_prime) in &self.anomalous {
            scattering = scattering.anomalous(element, *f_prime, *f_double_prime);
        }
        for (name, gaussians) in &self.form_factor {
            scattering = scattering.gaussians(name, gaussians.clone());
            // A misspelt name would leave its atoms with the table's row.
            let mut given =
                model.atoms.iter().filter_map(|atom| scattering.form_factor(&atom.element, atom.charge).ok());
            ensure!(
                given.any(|given| given == gaussians),
                "no atom of {} takes the form factor for `{name}`; check the name and the numbers, and add --charges for an ion",
                self.path.display()
            );
        }
        Ok((model, scattering))
    }

    fn choice(&self) -> ModelChoice {
        let mut choice = ModelChoice::default()
            .listed_operations(self.listed_operations)
            .ignore_multiplicities(self.ignore_multiplicities)
            .allow_incomplete(self.allow_incomplete);
        choice = self.block.iter().fold(choice, ModelChoice::block);
        choice = self.model_number.into_iter().fold(choice, ModelChoice::model);
        choice = self.ensemble.into_iter().fold(choice, ModelChoice::ensemble);
        choice = self.cell.into_iter().fold(choice, ModelChoice::cell);
        choice = self.space_group.iter().fold(choice, ModelChoice::space_group);
        choice = self.frame.into_iter().fold(choice, ModelChoice::frame);
        choice = self.copies.into_iter().fold(choice, ModelChoice::copies);
        choice = self.occupancies.into_iter().fold(choice, ModelChoice::occupancies);
        self.element.iter().fold(choice, |choice, (name, element)| choice.element(name, element))
    }
}

/// Adds what was read to the summary. The block, model, frame and copies are given only where there was a choice.
pub fn describe(outcome: Outcome, model: &Model, scattering: &Scattering) -> Outcome {
    let (selection, neutral_ions) = (&model.selection, scattering.neutral_ions(&model.atoms));
    let mut outcome =
        outcome.fact("space_group", model.crystal.space_group().to_string()).fact("atoms", model.atoms.len());
    if selection.blocks_in_file > 1 {
        outcome = outcome.fact("block", selection.block.clone()).fact("blocks_in_file", selection.blocks_in_file);
    }
    if selection.models_in_file > 1 {
        let name = selection.model.as_deref().unwrap_or("all");
        outcome = outcome.fact("model", name).fact("models_in_file", selection.models_in_file);
    }
    if selection.frame != Frame::Cell {
        outcome = outcome.fact("frame", selection.frame.to_string());
    }
    if selection.copies_left_out > 0 {
        outcome = outcome.fact("copies_left_out", selection.copies_left_out);
    }
    if neutral_ions.is_empty() { outcome } else { outcome.fact("neutral_ions", neutral_ions) }
}
