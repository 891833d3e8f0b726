//! The elements of a small molecule's atoms, from their type symbols or else their labels.

use super::formula::Formula;
use crate::Result;
use crate::io::model::geometry::grid::Grid;
use crate::xray::model::site::FULL;
use crate::xray::model::species::{element_of, is_element, split_charge};
use crate::xray::{Atom, Crystal};

/// In Å: bonds among C, N and O are shorter, and those of metals to them are longer.
const LONGEST_BOND: f64 = 1.6;

/// The species of a type symbol such as `Fe3+`, `O2`, `7Li` or `Ow`. Its letters are never shortened: `Unknown` must not
/// turn into uranium.
pub(crate) fn species_of_type(symbol: &str) -> &str {
    let letters = &symbol[..symbol.find(|c: char| !c.is_alphabetic()).unwrap_or(symbol.len())];
    let unsigned = symbol.trim_end_matches(['+', '-']);
    if is_water(letters) {
        "O"
    } else if !is_element(unsigned) && unsigned.contains(|c: char| c.is_ascii_digit()) && element_of(unsigned).is_some()
    {
        // The digit of `NH4+` is no charge, but that of `7Li+` stands before the letters.
        if letters.is_empty() { symbol } else { unsigned }
    } else if letters.is_empty() || split_charge(symbol).1 != 0 {
        symbol
    } else {
        letters
    }
}

/// Mineral databases call a water's oxygen Wat.
fn is_water(name: &str) -> bool {
    name.get(..3).is_some_and(|start| start.eq_ignore_ascii_case("wat"))
}

/// The species at the start of a label such as `Fe1`, `O2A`, `Ow1` or `CL3`, and whether it is in doubt. Where the first
/// letter and the first two both name an element, as in `CA1` or `HO2`, the letter case and the formula decide.
pub(crate) fn species_of_label<'a>(label: &'a str, formula: &Formula) -> (&'a str, bool) {
    if label.ends_with(['+', '-']) && is_element(&split_charge(label).0) {
        return (label, false);
    }
    let (one, two) = (label.get(..1).unwrap_or(label), label.get(..2).unwrap_or(""));
    let is_spelled_as_two = two.starts_with(char::is_uppercase) && two.ends_with(char::is_lowercase);
    match (is_element(one), is_element(two)) {
        _ if is_water(label) || one == "W" && formula.has("O") && !formula.has("W") => ("O", false),
        (true, true) => match (formula.has(one), formula.has(two)) {
            (true, false) if !is_spelled_as_two => (one, false),
            (true, false) => (two, true),
            (false, true) => (two, false),
            _ => (two, !is_spelled_as_two),
        },
        (false, true) => (two, false),
        _ => (one, false),
    }
}

/// Settles the atoms that are in doubt, which have their two-letter element so far. One that is bonded to C, N or O
/// like a light atom is one.
pub(crate) fn settle_by_bonds(crystal: &Crystal, atoms: &mut [Atom], is_in_doubt: &[bool]) -> Result<()> {
    if !is_in_doubt.contains(&true) {
        return Ok(());
    }
    let is_partner = |index: usize| match is_in_doubt[index] {
        true => atoms[index].element.starts_with(['C', 'N', 'O']),
        false => matches!(element_of(&atoms[index].element), Some("C" | "N" | "O")),
    };
    let grid = Grid::of(crystal, LONGEST_BOND, atoms, is_partner);
    let mut light = Vec::new();
    for (index, atom) in atoms.iter().enumerate().filter(|&(index, _)| is_in_doubt[index]) {
        // Silicon, beryllium, chromium and selenium have bonds to oxygen as short as this.
        let longest =
            if ["Si", "Be", "Cr", "Se", "Cl", "Br"].contains(&atom.element.as_str()) { 0.0 } else { LONGEST_BOND };
        let is_near = |other: usize, distance| other != index && (0.7..longest).contains(&distance);
        let coexists = |other: usize| atom.occupancy + atoms[other].occupancy > FULL;
        if grid.find(atom.site, |other, distance| is_near(other, distance) && coexists(other)).is_some() {
            light.push(index);
            continue;
        }
        // Atoms that are never there together can be close without a bond.
        let is_near_certain = |other: usize, distance| is_near(other, distance) && !is_in_doubt[other];
        ensure_input!(
            grid.find(atom.site, is_near_certain).is_none(),
            "the element of `{}` may be {} or {}; give _atom_site_type_symbol, or choose it (--element, \
             ModelChoice::element)",
            atom.label,
            &atom.element[..1],
            atom.element
        );
    }
    light.into_iter().for_each(|index| atoms[index].element.truncate(1));
    Ok(())
}
