//! Reads a block of small-molecule CIF: fractional sites, whose occupancies are not reduced on special positions.

use std::collections::HashMap;
use std::f64::consts::PI;

use super::site_columns::{DISPLACEMENT_UNITS, SiteColumns, set_anisotropic};
use crate::Result;
use crate::io::cif::block::{Block, numbers};
use crate::io::model::chemistry::formula::Formula;
use crate::io::model::chemistry::labels::{may_be_oxyanion, settle_by_bonds, species_of_label, species_of_type};
use crate::io::model::chemistry::riding;
use crate::io::model::choice::ModelChoice;
use crate::io::model::occupancy::copies::{self, Relation};
use crate::io::model::occupancy::ensemble;
use crate::io::model::occupancy::multiplicity::Multiplicities;
use crate::io::model::occupancy::notation;
use crate::io::model::structure::Model;
use crate::io::model::symmetry::cif_crystal;
use crate::io::model::symmetry::evidence::Evidence;
use crate::xray::model::site::FULL;
use crate::xray::model::species::split_charge;
use crate::xray::{Atom, UnitCell};

const TENSOR: [&str; 6] = ["11", "22", "33", "12", "13", "23"];

pub(crate) fn read(block: &Block<'_>, choice: &ModelChoice) -> Result<Model> {
    if let Some(number) = choice.model {
        ensemble::find(block.file, "model", &["1"], &number.to_string())?;
    }
    let cell = choice.cell.map_or_else(|| cif_crystal::cell(block), Ok)?;
    let required = |axis| block.required(&format!("_atom_site_fract_{axis}"));
    let site = [required("x")?, required("y")?, required("z")?];
    let [flags, labels, types] =
        ["calc_flag", "label", "type_symbol"].map(|name| block.column(&format!("_atom_site_{name}")));
    let (formula, site_columns) = (Formula::read(block), SiteColumns::new(block));

    let (mut atoms, mut rows, mut lighter) = (Vec::new(), Vec::new(), Vec::new());
    for row in 0..site[0].len() {
        let [flag, label, symbol] = [flags, labels, types].map(|column| column.and_then(|column| column.text(row)));
        // A dummy site has no meaningful coordinates.
        if flag.is_some_and(|flag| flag.eq_ignore_ascii_case("dum")) {
            continue;
        }
        let label = label
            .or(symbol)
            .ok_or_else(|| site[0].error(row, "an atom needs _atom_site_type_symbol or _atom_site_label"))?;
        let given = match symbol {
            Some(symbol) if may_be_oxyanion(symbol, &formula) => {
                let message = format!(
                    "the type `{symbol}` may be the element {} or a group of atoms; write one element into the file, \
                     or choose it (--element {label}=..., ModelChoice::element)",
                    split_charge(&symbol[..2]).0
                );
                let chosen = choice.element_for("", label).or(choice.element_for("", symbol));
                Some(chosen.ok_or_else(|| site[0].error(row, message))?)
            }
            _ => symbol.map(species_of_type).or_else(|| choice.element_for("", label)),
        };
        let (species, other) = given.map_or_else(|| species_of_label(label, &formula), |species| (species, None));
        let mut atom = Atom::new(species, numbers(&site, row)?);
        atom.label = label.into();
        site_columns.fill(&mut atom, row)?;
        atoms.push(atom);
        rows.push(row);
        lighter.push(other);
    }
    let in_file = |error| block.file.error(error);
    let coded = notation::decode(&mut atoms, choice.occupancies).map_err(in_file)?;

    let multiplicities = Multiplicities::read(block, &site, (&atoms, &rows), choice);
    let crystal = {
        let evidence = Evidence::new(|| atoms.clone(), &formula, Some(&multiplicities));
        cif_crystal::crystal(block, cell, &evidence, choice)?
    };
    // SHELX divides the occupancy of a special position by its order, and CIF does not.
    for index in coded {
        let whole = atoms[index].occupancy * crystal.site_order(atoms[index].site) as f64;
        atoms[index].occupancy = if whole <= FULL { whole } else { atoms[index].occupancy };
    }
    read_anisotropic(block, crystal.cell(), &mut atoms)?;
    settle_by_bonds(&crystal, &mut atoms, &lighter).map_err(in_file)?;
    for (index, displacement) in riding::displacements(&crystal, &atoms).map_err(in_file)? {
        atoms[index].displacement = displacement;
    }
    multiplicities.apply(&crystal, &mut atoms, &formula, choice)?;
    // CIF requires labels to be unique.
    let relation = |_, _| if labels.is_some() { Relation::SameRecord } else { Relation::Unknown };
    let copies_left_out = copies::remove(&crystal, &mut atoms, &formula, choice.copies, relation).map_err(in_file)?;
    Ok(Model::new(crystal, atoms, copies_left_out))
}

fn read_anisotropic(block: &Block<'_>, cell: &UnitCell, atoms: &mut [Atom]) -> Result<()> {
    let mut by_label = HashMap::<String, Vec<usize>>::new();
    for (place, atom) in atoms.iter().enumerate() {
        by_label.entry(atom.label.to_lowercase()).or_default().push(place);
    }
    for (letter, unit) in DISPLACEMENT_UNITS.into_iter().chain([("beta", 0.5 / (PI * PI))]).rev() {
        let Some(tensor) = block.columns(&format!("_atom_site_aniso_{letter}_"), TENSOR)? else { continue };
        let labels = block.column("_atom_site_aniso_label").map_or_else(|| block.required("_atom_site_label"), Ok)?;
        // Atoms that share a label take its rows in turn.
        let mut owners: HashMap<_, _> = by_label.iter().map(|(label, places)| (label, places.iter())).collect();
        for row in 0..tensor[0].len() {
            let label = labels.text(row).unwrap_or("");
            let place = owners.get_mut(&label.to_lowercase()).and_then(Iterator::next);
            if tensor[0].field(row).is_some() {
                let place = place.ok_or_else(|| {
                    let message = format!(
                        "no atom has the label `{label}` of this anisotropic U; the list of atoms may be truncated"
                    );
                    labels.error(row, message)
                })?;
                let u = numbers(&tensor, row)?.map(|value| unit * value);
                set_anisotropic(
                    &mut atoms[*place],
                    if letter == "beta" { cell.cartesian_u(u) } else { cell.cartesian_u_from_cif(u) },
                );
            }
        }
    }
    Ok(())
}
