//! The atoms of a small-molecule CIF block.

use std::collections::HashMap;
use std::f64::consts::PI;

use super::mmcif::{DISPLACEMENT_UNITS, SiteColumns};
use super::set_anisotropic;
use crate::Result;
use crate::io::cif::{Block, numbers};
use crate::io::file::File;
use crate::xray::{Atom, UnitCell, is_element, split_charge};

const TENSOR: [&str; 6] = ["11", "22", "33", "12", "13", "23"];

pub(super) fn atoms(block: &Block<'_>, cell: &UnitCell) -> Result<Vec<Atom>> {
    let required = |axis| block.required(&format!("_atom_site_fract_{axis}"));
    let site = [required("x")?, required("y")?, required("z")?];
    let text = |name: &str, row| block.column(&format!("_atom_site_{name}")).and_then(|column| column.text(row));
    let formula = block.first_of(&["_chemical_formula_sum"]).and_then(|column| column.text(0));
    let site_columns = SiteColumns::new(block);

    let mut atoms = Vec::new();
    for row in 0..site[0].len() {
        if text("calc_flag", row).is_some_and(|flag| flag.eq_ignore_ascii_case("dum")) {
            block.file.note(format!("the dummy site `{}` is left out", text("label", row).unwrap_or("")));
            continue;
        }
        let (label, symbol) = (text("label", row), text("type_symbol", row));
        let name = symbol
            .or(label)
            .ok_or_else(|| site[0].error(row, "an atom needs _atom_site_type_symbol or _atom_site_label"))?;
        let letters = &name[..name.find(|c: char| !c.is_alphabetic()).unwrap_or(name.len())];
        // A type symbol's letters are never shortened: `Unknown` must not turn into uranium.
        let species = match symbol {
            _ if name.ends_with(['+', '-']) && is_element(&split_charge(name).0) => name,
            Some(symbol) if split_charge(symbol).1 != 0 || letters.is_empty() => symbol,
            Some(_) if is_element(letters) || !is_water(letters) => letters,
            _ => element_from_label(block.file, name, formula),
        };
        let mut atom = Atom::new(species, numbers(&site, row)?);
        atom.label = label.unwrap_or(name).into();
        site_columns.fill(&mut atom, row)?;
        atoms.push(atom);
    }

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
                    labels.error(row, format!("no atom has the label `{label}` of this anisotropic U"))
                })?;
                let u = numbers(&tensor, row)?.map(|value| unit * value);
                set_anisotropic(
                    &mut atoms[*place],
                    if letter == "beta" { cell.cartesian_u(u) } else { cell.cartesian_u_from_cif(u) },
                );
            }
        }
    }
    Ok(atoms)
}

/// Mineral databases call a water's oxygen Wat.
fn is_water(name: &str) -> bool {
    name.to_lowercase().starts_with("wat")
}

/// The element at the start of a label such as `Fe1`, `O2A`, `Ow1` or `CL3`. Where the first letter and the first two
/// both name one, as in `CA1` or `HO2`, the letter case or the chemical formula decides.
fn element_from_label<'a>(file: File<'_>, label: &'a str, formula: Option<&str>) -> &'a str {
    let (one, two) = (label.get(..1).unwrap_or(label), label.get(..2).unwrap_or(""));
    let in_formula = |element: &str| {
        formula.is_some_and(|formula| {
            formula.split(|c: char| !c.is_alphabetic()).any(|part| part.eq_ignore_ascii_case(element))
        })
    };
    let is_spelled_as_one = two.starts_with(char::is_uppercase) && two.ends_with(char::is_lowercase);
    let (element, is_certain) = match (is_element(one), is_element(two)) {
        _ if is_water(label) => ("O", true),
        (true, true) if !is_spelled_as_one && in_formula(one) != in_formula(two) => {
            (if in_formula(one) { one } else { two }, true)
        }
        (is_also_one, true) => (two, is_spelled_as_one || !is_also_one),
        _ => (one, !is_spelled_as_one),
    };
    if !is_certain {
        file.note(format!("`{label}` is taken as the element {element}; give _atom_site_type_symbol if it is not"));
    }
    element
}
