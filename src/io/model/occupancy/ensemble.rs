//! Files with several models: an ensemble that makes up one crystal, or structures that are independent.
//!
//! The models are an ensemble if the occupancies that an atom has in them add up to at most 1.

use std::collections::HashMap;

use super::copies::{Relation, retain};
use crate::Result;
use crate::io::file::{File, excerpt};
use crate::io::model::choice::{Ensemble, ModelChoice};
use crate::xray::Atom;
use crate::xray::model::site::FULL;

/// The part of a file that an atom is listed in.
#[derive(Clone, Copy)]
pub(crate) struct Origin<'a> {
    /// The place of its model among the file's, counted from 0.
    pub(crate) model: usize,
    /// The letter of its alternative location, or nothing.
    pub(crate) location: &'a str,
    pub(crate) serial: &'a str,
}

impl Origin<'_> {
    pub(crate) fn relation(&self, other: &Self) -> Relation {
        if (self.model, self.location) != (other.model, other.location) {
            Relation::Alternatives
        } else if !self.location.is_empty() || !self.serial.is_empty() && self.serial == other.serial {
            Relation::SameRecord
        } else {
            Relation::Unknown
        }
    }
}

/// Which of a file's models to read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Wanted {
    One(usize),
    All(Ensemble),
    /// The first, if the others turn out to be its symmetry copies, as in the file of a biological assembly.
    FirstIfOthersAreCopies,
    /// `Models::combine` decides, once the atoms of all models are read.
    Undecided,
}

pub(crate) struct Models {
    pub(crate) names: Vec<String>,
    pub(crate) wanted: Wanted,
    is_crystal: bool,
}

/// The atoms of one name and alternative location, in all models.
struct Namesakes {
    /// The index of the first of them.
    first: usize,
    last_model: usize,
    /// The number of models that have one, and the sum of their occupancies.
    models: usize,
    total: f64,
    has_one_site: bool,
}

impl Models {
    /// `method` is the experiment as the file names it.
    pub(crate) fn select(file: File<'_>, names: Vec<String>, method: &str, choice: &ModelChoice) -> Result<Self> {
        let method = method.to_uppercase();
        let is_crystal = ["DIFFRACTION", "CRYSTALLOGRAPHY", "X-RAY"].iter().any(|word| method.contains(word));
        let wanted = match (choice.model, choice.ensemble) {
            (Some(number), _) => Wanted::One(find(file, "model", &names, &number.to_string())?),
            _ if names.len() == 1 => Wanted::One(0),
            (_, Some(ensemble)) => Wanted::All(ensemble),
            _ if method.contains("NMR") && !is_crystal => Wanted::One(0),
            _ => Wanted::Undecided,
        };
        Ok(Self { names, wanted, is_crystal })
    }

    pub(crate) fn includes(&self, place: usize) -> bool {
        !matches!(self.wanted, Wanted::One(one) if one != place)
    }

    /// Settles `wanted`, leaves out the atoms that do not count, and scales the occupancies for an average.
    pub(crate) fn combine(&mut self, atoms: &mut Vec<Atom>, origins: &mut Vec<Origin<'_>>) -> Result<()> {
        if self.wanted == Wanted::All(Ensemble::Average) {
            // With over 200 models, 1/n is written as 0.00.
            let are_zero = median(atoms.iter().map(|atom| atom.occupancy)) == 0.0;
            for atom in atoms {
                atom.occupancy = if are_zero { 1.0 } else { atom.occupancy } / self.names.len() as f64;
            }
        } else if self.wanted == Wanted::Undecided {
            let is_kept = self.decide(atoms, origins)?;
            retain(atoms, &is_kept);
            retain(origins, &is_kept);
        }
        Ok(())
    }

    /// Sets `wanted`, and tells for each atom whether it stays.
    fn decide(&mut self, atoms: &[Atom], origins: &[Origin<'_>]) -> Result<Vec<bool>> {
        let (mut by_name, key) = (HashMap::new(), |index: usize| (&atoms[index].label, origins[index].location));
        for (index, (atom, &Origin { model, .. })) in atoms.iter().zip(origins).enumerate() {
            let new =
                Namesakes { first: index, last_model: model, models: 1, total: atom.occupancy, has_one_site: true };
            let same = by_name.entry(key(index)).or_insert(new);
            if same.last_model != model {
                (same.last_model, same.models, same.total) = (model, same.models + 1, same.total + atom.occupancy);
                same.has_one_site &= atom.site == atoms[same.first].site;
            }
        }
        // Occupancies are written with two decimals.
        let room = FULL + 0.005 * self.names.len() as f64;
        // A part that does not move can be repeated in each model, with its full occupancy.
        let is_shared = |same: &Namesakes| same.models > 1 && same.has_one_site && same.total > room;
        let has_moving_atoms = by_name.values().any(|same| !same.has_one_site);
        let is_compared =
            |same: &&Namesakes| same.models > 1 && !is_shared(same) && !(has_moving_atoms && same.has_one_site);
        let total = match by_name.values().find(is_compared) {
            Some(_) => median(by_name.values().filter(is_compared).map(|same| same.total)),
            // The models name their atoms differently.
            None => {
                let mut rest = atoms.iter();
                let models = origins.chunk_by(|a, b| a.model == b.model);
                models.map(|model| median(rest.by_ref().take(model.len()).map(|atom| atom.occupancy))).sum()
            }
        };
        ensure_input!(
            total > 0.0,
            "the atoms of the file's {} models have the occupancy 0; choose their average, which gives each model an \
             equal share (--ensemble average, ModelChoice::ensemble)",
            self.names.len()
        );

        let namesakes = |index: usize| &by_name[&key(index)];
        let are_identical = by_name.values().any(is_shared) && !has_moving_atoms;
        if total <= room && !are_identical {
            self.wanted = Wanted::All(Ensemble::Sum);
            let is_repeat = |i: usize| is_shared(namesakes(i)) && origins[i].model != origins[namesakes(i).first].model;
            return Ok((0..atoms.len()).map(|index| !is_repeat(index)).collect());
        }
        // Independent structures, such as the frames of a trajectory, each have the first one's atoms in full.
        let later = || (0..atoms.len()).filter(|&index| origins[index].model > 0);
        let is_full_namesake =
            |&index: &usize| atoms[index].occupancy >= 0.995 && origins[namesakes(index).first].model == 0;
        let are_independent = !self.is_crystal && 2 * later().filter(is_full_namesake).count() >= later().count();
        self.wanted = if are_independent { Wanted::One(0) } else { Wanted::FirstIfOthersAreCopies };
        Ok(origins.iter().map(|origin| self.includes(origin.model)).collect())
    }

    pub(crate) fn ambiguity(&self, file: File<'_>) -> crate::Error {
        file.error(format!(
            "the file has {} models or parts that END separates, and their occupancies do not add up to one ensemble; \
             choose one (--model, ModelChoice::model), or their average or sum (--ensemble, ModelChoice::ensemble)",
            self.names.len()
        ))
    }
}

/// 0 if there are no values.
pub(super) fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    let middle = values.len() / 2;
    if values.is_empty() { 0.0 } else { *values.select_nth_unstable_by(middle, f64::total_cmp).1 }
}

/// The place of the model or block with the wanted name.
pub(crate) fn find(file: File<'_>, what: &str, names: &[impl AsRef<str>], wanted: &str) -> Result<usize> {
    const LISTED: usize = 8;
    names.iter().position(|name| name.as_ref().eq_ignore_ascii_case(wanted)).ok_or_else(|| {
        let listed = names.iter().take(LISTED).map(|name| excerpt(name.as_ref()));
        let listed: Vec<_> = listed.chain((names.len() > LISTED).then(|| "...".into())).collect();
        file.error(format!("there is no {what} `{wanted}` with atoms; the file has {}", listed.join(", ")))
    })
}
