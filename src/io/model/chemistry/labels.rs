//! The elements of a small molecule's atoms, from their type symbols or else their labels.

use super::formula::Formula;
use crate::Result;
use crate::io::model::geometry::grid::Grid;
use crate::xray::model::site::FULL;
use crate::xray::model::species::{element_of, is_element, split_charge};
use crate::xray::{Atom, Crystal};

/// In Å. Bonds among C, N and O are shorter, and their bonds to metals are longer.
const LONGEST_BOND: f64 = 1.6;
/// The types of International Tables for atoms with valence or bonded form factors.
const VARIANTS: [(&str, &str); 4] = [("Cval", "C"), ("Siv", "Si"), ("Sival", "Si"), ("Hiso", "H")];

/// The element of one of `VARIANTS`; any other symbol as it is.
pub(crate) fn without_variant(symbol: &str) -> &str {
    VARIANTS.iter().find(|(variant, _)| variant.eq_ignore_ascii_case(symbol)).map_or(symbol, |(_, element)| element)
}

/// The species of a type symbol such as `Fe3+`, `O2`, `7Li` or `Ow`. Its letters are never shortened: `Unknown` must
/// not turn into uranium.
pub(crate) fn species_of_type(symbol: &str) -> &str {
    let letters = &symbol[..symbol.find(|c: char| !c.is_alphabetic()).unwrap_or(symbol.len())];
    let unsigned = symbol.trim_end_matches(['+', '-']);
    if starts_with(letters, "Wat") {
        "O"
    } else if unsigned.contains(|c: char| c.is_ascii_digit()) && element_of(unsigned).is_some() {
        // The digit of `NH4+` is no charge, but that of `7Li+` stands before the letters.
        if letters.is_empty() { symbol } else { unsigned }
    } else if letters.is_empty() || split_charge(symbol).1 != 0 {
        symbol
    } else {
        without_variant(letters)
    }
}

/// Whether a type symbol such as `CO3` or `PO4` may be an oxyanion, and not cobalt or polonium with a serial number.
pub(crate) fn may_be_oxyanion(symbol: &str, formula: &Formula) -> bool {
    matches!(symbol.as_bytes(), [b'C' | b'P', b'O', b'2'..=b'4', ..])
        && !symbol.contains('+')
        && (symbol.contains('-') || !formula.has(&symbol[..2]))
}

fn starts_with(name: &str, start: &str) -> bool {
    name.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start))
}

/// The species at the start of a label such as `Fe1`, `O2A`, `7Li` or `CL3`. Where the letter case and the formula
/// leave two readings, as in `CA1` or `H2O`, it gives the heavier one and then the lighter one, for `settle_by_bonds`.
pub(crate) fn species_of_label<'a>(label: &'a str, formula: &Formula) -> (&'a str, Option<&'a str>) {
    if label.ends_with(['+', '-']) && element_of(&split_charge(label).0).is_some() {
        return (species_of_type(label), None);
    }
    // These are a water's oxygen, or the hydrogen of a hydroxyl group such as that of O2.
    if ["H2O", "H3O", "HOH", "D2O", "DOD"].iter().any(|water| label.starts_with(water)) {
        return ("O", label.get(..1));
    }
    let letters = label.trim_start_matches(|c: char| c.is_ascii_digit());
    let with_mass_number = |symbol: &str| &label[..label.len() - letters.len() + symbol.len()];
    let (one, two) = (letters.get(..1).unwrap_or(letters), letters.get(..2).unwrap_or(""));
    let is_spelled_as_two = two.starts_with(char::is_uppercase) && two.ends_with(char::is_lowercase);
    let (symbol, is_ambiguous) = match (is_element(one), is_element(two)) {
        // Mineral databases call a water's oxygen Wat or W.
        _ if starts_with(label, "Wat") || one == "W" && formula.has("O") && !formula.has("W") => return ("O", None),
        (true, true) => match (formula.has(one), formula.has(two)) {
            (true, false) if !is_spelled_as_two => (one, false),
            (true, false) => (two, true),
            (false, true) => (two, false),
            _ => (two, !is_spelled_as_two),
        },
        (false, true) => (two, false),
        _ => (one, false),
    };
    (with_mass_number(symbol), is_ambiguous.then(|| with_mass_number(one)))
}

/// Gives an atom its `lighter` reading, if it has one and is bonded to C, N or O as closely as only a light atom can
/// be.
pub(crate) fn settle_by_bonds(crystal: &Crystal, atoms: &mut [Atom], lighter: &[Option<&str>]) -> Result<()> {
    if lighter.iter().all(Option::is_none) {
        return Ok(());
    }
    let is_partner =
        |index: usize| matches!(element_of(lighter[index].unwrap_or(&atoms[index].element)), Some("C" | "N" | "O"));
    let grid = Grid::of(crystal, LONGEST_BOND, atoms, is_partner);
    for (index, light) in lighter.iter().enumerate().filter_map(|(index, light)| Some((index, (*light)?))) {
        let atom = &atoms[index];
        // These elements have bonds to oxygen as short as a light atom's.
        if ["Si", "Be", "Cr", "Se", "Cl", "Br"].contains(&atom.element.as_str()) {
            continue;
        }
        let is_near = |other: usize, distance| other != index && distance >= 0.7;
        let coexists = |other: usize| atom.occupancy + atoms[other].occupancy > FULL;
        if grid.find(atom.site, |other, distance| is_near(other, distance) && coexists(other)).is_some() {
            atoms[index].element = split_charge(light).0;
            continue;
        }
        // Partial atoms that are never there together can be close without a bond.
        ensure_input!(
            grid.find(atom.site, |other, distance| is_near(other, distance) && lighter[other].is_none()).is_none(),
            "the element of `{}` may be {light} or {}; give _atom_site_type_symbol, or choose it (--element, \
             ModelChoice::element)",
            atom.label,
            atom.element
        );
    }
    Ok(())
}
