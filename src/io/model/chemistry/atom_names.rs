//! The elements of a macromolecule's atoms, where the file has only their names.
//!
//! `CA` is carbon or calcium, and `HG` hydrogen or mercury. The PDB format starts a two-letter element in column 13 and
//! any other in column 14, but many programs start all names in one column. So the residue and the bond lengths count
//! too. Below, the light reading of a name is its one-letter element, and the heavy reading its two-letter one.

use std::collections::HashSet;

use crate::Result;
use crate::io::file::File;
use crate::io::model::choice::ModelChoice;
use crate::xray::Atom;
use crate::xray::model::species::{is_element, split_charge};

/// Amino acids and nucleotides, also as force fields name them. Their elements all have one letter.
const POLYMER_RESIDUES: &[&str] = &[
    "ALA", "ARG", "ASN", "ASP", "CYS", "GLN", "GLU", "GLY", "HIS", "ILE", "LEU", "LYS", "MET", "PHE", "PRO", "SER",
    "THR", "TRP", "TYR", "VAL", "UNK", "HID", "HIE", "HIP", "HSD", "HSE", "HSP", "CYX", "CYM", "ASH", "GLH", "LYN",
    "ARN", "HYP", "ACE", "NME", "A", "C", "G", "U", "T", "DA", "DC", "DG", "DT", "DU",
];
/// Some programs list ions in these residues too.
const WATERS: &[&str] = &["HOH", "WAT", "DOD", "SOL", "TIP"];
/// Residues that have one two-letter element, and otherwise only one-letter ones.
const ONE_HEAVY_ELEMENT: [(&str, &[&str]); 3] = [
    ("SE", &["MSE", "SEC", "CSE"]),
    ("FE", &["HEM", "HEA", "HEB", "HEC", "SF4", "FES", "F3S"]),
    ("CO", &["B12", "COB", "CNC"]),
];
/// CHARMM's names for ions.
const IONS: [(&str, &str); 8] = [
    ("SOD", "Na"),
    ("POT", "K"),
    ("CLA", "Cl"),
    ("CAL", "Ca"),
    ("CES", "Cs"),
    ("LIT", "Li"),
    ("RUB", "Rb"),
    ("BAR", "Ba"),
];
/// Elements whose symbol is rare as the name of a light atom. Each has a length in Å that its bonds exceed, and that
/// the bonds of the light atom do not.
const RARELY_LIGHT: [(&str, f64); 12] = [
    ("BE", 1.48),
    ("CL", 1.62),
    ("BR", 1.7),
    ("FE", 1.5),
    ("SE", 1.87),
    ("SI", 1.5),
    ("CO", 1.65),
    ("CU", 1.65),
    ("CR", 1.57),
    ("NI", 1.65),
    ("PT", 1.85),
    ("IR", 1.0),
];
/// The longest bonds in Å: of hydrogen; among C, N, O and F; of those to S or P; and of those to a heavier atom.
const TO_HYDROGEN: f64 = 1.45;
const IN_SECOND_PERIOD: f64 = 1.65;
const TO_SULFUR: f64 = 1.87;
const TO_METAL: f64 = 2.15;
/// An atom's bonds are looked for among this many atoms before and after it.
const WINDOW: usize = 128;

/// Where a file starts its atoms' names.
#[derive(Clone, Copy, PartialEq)]
enum Placement {
    /// In column 13 or 14, as the format says.
    BothColumns,
    /// All in column 14. That is right for light atoms, but some programs do it for any atom.
    RightColumn,
    /// In column 13 for light atoms too, so the column tells nothing.
    Free,
}

/// An atom without an element.
pub(crate) struct Name<'a> {
    /// Its place among the atoms.
    pub(crate) index: usize,
    pub(crate) name: &'a str,
    pub(crate) residue: &'a str,
    /// Whether the name starts in column 13 of a PDB file.
    pub(crate) starts_left: bool,
    pub(crate) line: usize,
}

impl Name<'_> {
    /// Whether its column marks a two-letter element. A name of four characters has no choice of column.
    fn is_placed_as_heavy(&self) -> bool {
        self.starts_left && self.name.len() < 4 && self.name.starts_with(char::is_alphabetic)
    }
}

fn is_among(names: &[&str], name: &str) -> bool {
    names.iter().any(|known| known.eq_ignore_ascii_case(name))
}

/// The length that tells the two readings apart, if the name begins with one of `RARELY_LIGHT`.
fn rarely_light(name: &str) -> Option<f64> {
    let symbol = name.get(..2)?;
    RARELY_LIGHT.iter().find(|(known, _)| known.eq_ignore_ascii_case(symbol)).map(|&(_, length)| length)
}

/// The element of a name whose first letter marks a part of the molecule. Before 2007, the adenosine of NAD had names
/// such as `AC5*` and `AO5*`, and its nicotinamide had `NC5*`.
fn after_prefix(name: &str) -> Option<&str> {
    name.get(1..2).filter(|element| name.starts_with(char::is_alphabetic) && "CNOPS".contains(element))
}

/// Gives these atoms, whose sites are Cartesian, their elements.
pub(crate) fn assign(file: File<'_>, names: &[Name<'_>], atoms: &mut [Atom], choice: &ModelChoice) -> Result<()> {
    let is_misplaced = |atom: &Name<'_>| {
        let is_light = is_among(POLYMER_RESIDUES, atom.residue) && rarely_light(atom.name).is_none();
        atom.is_placed_as_heavy() && (is_light || atom.name.chars().nth(1).is_none_or(|second| !second.is_alphabetic()))
    };
    let placement = match (names.iter().any(is_misplaced), names.iter().any(Name::is_placed_as_heavy)) {
        _ if names.iter().all(|atom| atom.starts_left) => Placement::Free,
        (true, _) => Placement::Free,
        (false, true) => Placement::BothColumns,
        (false, false) => Placement::RightColumn,
    };
    let has_prefix =
        |atom: &&Name<'_>| atom.name.len() > 2 && ["AC", "AN", "AO"].iter().any(|a| atom.name.starts_with(a));
    let with_prefixes: HashSet<_> = names.iter().filter(has_prefix).map(|atom| atom.residue).collect();
    for atom in names {
        let prefixed = after_prefix(atom.name)
            .filter(|_| with_prefixes.contains(atom.residue) && (atom.starts_left || atom.name.starts_with('A')));
        let element = choice.element_for(atom.residue, atom.name).or(prefixed).or_else(|| by_name(atom));
        let element = element.map_or_else(|| by_bonds(atom, atoms, placement), Ok);
        let (element, charge) = split_charge(element.map_err(|error| file.error_at(atom.line, error))?);
        let atom = &mut atoms[atom.index];
        (atom.element, atom.charge) = (element, if charge == 0 { atom.charge } else { charge });
    }
    Ok(())
}

/// The light and the heavy reading of a name.
fn readings(name: &str) -> (&str, &str) {
    let letters = name.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
    (letters.get(..1).unwrap_or(""), letters.get(..2).unwrap_or(""))
}

/// The element, if the names of the atom and its residue leave only one.
fn by_name<'a>(&Name { name, residue, .. }: &Name<'a>) -> Option<&'a str> {
    let (light, heavy) = readings(name);
    if let Some((_, element)) = IONS.iter().find(|(ion, _)| is_among(&[name], ion) && is_among(&[residue], ion)) {
        Some(element)
    } else if residue.eq_ignore_ascii_case("UNX") {
        Some("X")
    } else if !is_element(heavy) || !is_element(light) {
        Some(if is_element(heavy) { heavy } else { light })
    } else if is_among(WATERS, residue) {
        Some(if is_among(&["O", "H", "D"], light) { light } else { heavy })
    } else if is_among(POLYMER_RESIDUES, residue) {
        // Ligands are often called UNK.
        rarely_light(heavy).is_none().then_some(light)
    } else if let Some((element, _)) = ONE_HEAVY_ELEMENT.iter().find(|(_, residues)| is_among(residues, residue)) {
        Some(if heavy.eq_ignore_ascii_case(element) { heavy } else { light })
    } else {
        residue.trim_end_matches(['+', '-']).eq_ignore_ascii_case(heavy).then_some(heavy)
    }
}

/// Chooses between the two readings of a name.
fn by_bonds<'a>(atom: &Name<'a>, atoms: &[Atom], placement: Placement) -> Result<&'a str> {
    let (&Name { name, residue, starts_left, .. }, (light, heavy)) = (atom, readings(atom.name));
    let (neighbours, is_hydrogen) = (neighbours(atom.index, atoms), is_among(&["H", "D"], light));
    let longest_bond = |other: &str| match rarely_light(heavy) {
        Some(length) => length,
        None if is_hydrogen => TO_HYDROGEN,
        None if rarely_light(other).is_some() || !other.starts_with(['C', 'N', 'O', 'F', 'H', 'S', 'P']) => TO_METAL,
        None if starts_left && "CNO".contains(light) && !other.starts_with(['S', 'P']) => IN_SECOND_PERIOD,
        None => TO_SULFUR,
    };
    // The bonds of chlorate and perchlorate are as short as those of carbon, but no carbon has three such oxygens.
    let oxygens = neighbours.iter().filter(|(other, length)| other.starts_with('O') && (1.37..1.62).contains(length));
    let is_chlorate = heavy.eq_ignore_ascii_case("CL") && oxygens.count() >= 3;
    let has_light_bond = !is_chlorate && neighbours.iter().any(|&(other, length)| length < longest_bond(other));
    let has_heavy_bond = starts_left && !is_hydrogen && neighbours.iter().any(|&(_, length)| length < TO_METAL);

    let is_placed_as_heavy =
        placement == Placement::BothColumns && atom.is_placed_as_heavy() && !(is_hydrogen && has_light_bond);
    let is_placed_as_light = match placement {
        Placement::BothColumns => !starts_left,
        Placement::RightColumn => !starts_left && !is_hydrogen && !neighbours.is_empty(),
        Placement::Free => false,
    };
    let is_spelled_as_heavy = heavy.starts_with(char::is_uppercase) && heavy.ends_with(char::is_lowercase);
    let is_ion = neighbours.is_empty() && residue.to_uppercase().contains(&heavy.to_uppercase());
    if is_placed_as_heavy || is_ion || rarely_light(heavy).is_some() && (is_spelled_as_heavy || !has_light_bond) {
        Ok(heavy)
    } else if has_light_bond || !name.starts_with(light) || is_hydrogen && name.len() == 4 {
        Ok(light)
    } else if is_spelled_as_heavy || has_heavy_bond {
        Ok(heavy)
    } else if is_placed_as_light || !starts_left && name.eq_ignore_ascii_case("CA") {
        // A trace of alpha carbons has no bonds, and a residue can lack the atoms that this one is bonded to.
        Ok(light)
    } else {
        Err(invalid!(
            "the element of `{name}` in {residue} may be {light} or {heavy}; write it into the file, or choose it \
             (--element {residue}:{name}={heavy}, ModelChoice::element)"
        ))
    }
}

/// The atoms of other names in the same residue: each one's name, and its distance in Å.
fn neighbours(index: usize, atoms: &[Atom]) -> Vec<(&str, f64)> {
    let own = &atoms[index];
    let (name, residue) = own.label.split_once(' ').unwrap_or_default();
    let distance = |other: &Atom| (0..3).map(|i| (other.site[i] - own.site[i]).powi(2)).sum::<f64>().sqrt();
    let window = atoms[index.saturating_sub(WINDOW)..atoms.len().min(index + WINDOW)].iter();
    window
        .filter_map(|other| {
            let (other_name, _) = other.label.split_once(' ').filter(|names| names.1 == residue && names.0 != name)?;
            Some((other_name.trim_start_matches(char::is_numeric), distance(other)))
        })
        .collect()
}
