//! The elements of a macromolecule's atoms, where the file has only their names.
//!
//! `CA` is carbon or calcium, and `HG` hydrogen or mercury. The PDB format starts two-letter elements one column further
//! left, but many programs start all names in the same column. So the residue and the bond lengths count too.

use crate::Result;
use crate::io::file::File;
use crate::io::model::choice::ModelChoice;
use crate::xray::Atom;
use crate::xray::model::species::{is_element, split_charge};

/// Amino acids, nucleotides and waters, also as force fields name them. Their elements all have one letter.
const LIGHT_RESIDUES: &[&str] = &[
    "ALA", "ARG", "ASN", "ASP", "CYS", "GLN", "GLU", "GLY", "HIS", "ILE", "LEU", "LYS", "MET", "PHE", "PRO", "SER",
    "THR", "TRP", "TYR", "VAL", "UNK", "HID", "HIE", "HIP", "HSD", "HSE", "HSP", "CYX", "CYM", "ASH", "GLH", "LYN",
    "ARN", "HYP", "ACE", "NME", "A", "C", "G", "U", "T", "DA", "DC", "DG", "DT", "DU", "HOH", "WAT", "DOD", "SOL",
    "TIP",
];
/// Residues that have one two-letter element, and otherwise only light ones.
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
/// Elements whose symbol is rare as the name of a light atom, each with a length in Å that its bonds exceed and those
/// of the light atom do not.
const RARELY_LIGHT: [(&str, f64); 11] = [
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
/// An atom's bonds are looked for among this many atoms before and after it.
const WINDOW: usize = 128;

/// An atom without an element.
pub(crate) struct Name<'a> {
    /// Its place among the atoms.
    pub(crate) index: usize,
    pub(crate) name: &'a str,
    pub(crate) residue: &'a str,
    /// Whether the name starts in the column of the two-letter elements.
    pub(crate) starts_left: bool,
    pub(crate) line: usize,
}

fn is_among(names: &[&str], name: &str) -> bool {
    names.iter().any(|known| known.eq_ignore_ascii_case(name))
}

/// Gives these atoms, whose sites are Cartesian, their elements.
pub(crate) fn assign(file: File<'_>, names: &[Name<'_>], atoms: &mut [Atom], choice: &ModelChoice) -> Result<()> {
    let is_left =
        |name: &Name<'_>| name.starts_left && name.name.len() < 4 && name.name.starts_with(char::is_alphabetic);
    let follows_columns = !names.iter().any(|name| is_left(name) && is_among(LIGHT_RESIDUES, name.residue));
    for name in names {
        let chosen = choice.element_for(name.residue, name.name);
        let element = chosen.map_or_else(|| element(name, atoms, follows_columns && is_left(name)), Ok);
        let (element, charge) = split_charge(element.map_err(|error| file.error_at(name.line, error))?);
        let atom = &mut atoms[name.index];
        (atom.element, atom.charge) = (element, if charge == 0 { atom.charge } else { charge });
    }
    Ok(())
}

/// `is_set_as_two` tells that the name's column marks a two-letter element, in a file that keeps to that rule.
fn element<'a>(atom: &Name<'a>, atoms: &[Atom], is_set_as_two: bool) -> Result<&'a str> {
    let Name { name, residue, .. } = *atom;
    let letters = name.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
    let (one, two) = (letters.get(..1).unwrap_or(""), letters.get(..2).unwrap_or(""));
    if let Some((_, element)) = IONS.iter().find(|(ion, _)| is_among(&[name], ion) && is_among(&[residue], ion)) {
        return Ok(element);
    } else if residue.eq_ignore_ascii_case("UNX") {
        return Ok("X");
    } else if !is_element(two) || !is_element(one) {
        return Ok(if is_element(two) { two } else { one });
    } else if is_among(LIGHT_RESIDUES, residue) {
        return Ok(one);
    } else if let Some((heavy, _)) = ONE_HEAVY_ELEMENT.iter().find(|(_, residues)| is_among(residues, residue)) {
        return Ok(if two.eq_ignore_ascii_case(heavy) { two } else { one });
    }

    let nearest = nearest_in_residue(atom.index, atoms);
    let is_ion = residue.trim_end_matches(['+', '-']).eq_ignore_ascii_case(two)
        || nearest.is_none() && residue.to_uppercase().contains(&two.to_uppercase());
    let is_hydrogen = is_among(&["H", "D"], one);
    let rarely_light = RARELY_LIGHT.iter().find(|(symbol, _)| symbol.eq_ignore_ascii_case(two));
    let longest_bond = rarely_light.map_or(if is_hydrogen { 1.45 } else { 1.87 }, |&(_, length)| length);
    let is_bonded = nearest.is_some_and(|distance| distance < longest_bond);
    let is_spelled_as_two = two.starts_with(char::is_uppercase) && two.ends_with(char::is_lowercase);
    if is_ion || rarely_light.is_some() && (is_set_as_two || is_spelled_as_two || !is_bonded) {
        Ok(two)
    } else if is_bonded || letters.len() < name.len() || is_hydrogen && name.len() == 4 {
        Ok(one)
    } else if is_set_as_two || is_spelled_as_two {
        Ok(two)
    } else if name.eq_ignore_ascii_case("CA") && !atom.starts_left {
        // A trace of alpha carbons has no bonds.
        Ok(one)
    } else {
        Err(invalid!(
            "the element of `{name}` in {residue} may be {one} or {two}; write it into the file, or choose it \
             (--element {residue}:{name}={two}, ModelChoice::element)"
        ))
    }
}

/// The distance in Å to the nearest atom of another name in the same residue.
fn nearest_in_residue(index: usize, atoms: &[Atom]) -> Option<f64> {
    let own = &atoms[index];
    let (name, residue) = own.label.split_once(' ')?;
    let is_neighbour =
        |other: &&Atom| other.label.split_once(' ').is_some_and(|other| other.1 == residue && other.0 != name);
    let distance = |other: &Atom| (0..3).map(|i| (other.site[i] - own.site[i]).powi(2)).sum::<f64>().sqrt();
    let window = &atoms[index.saturating_sub(WINDOW)..atoms.len().min(index + WINDOW)];
    window.iter().filter(is_neighbour).map(distance).min_by(f64::total_cmp)
}
