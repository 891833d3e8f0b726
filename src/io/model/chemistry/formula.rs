//! The chemical formula, as evidence for one of two readings of a file.
//!
//! Formulas often differ from the sites, by missing hydrogens or solvent, so a difference alone is no error.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use crate::io::cif::block::Block;
use crate::xray::Atom;
use crate::xray::model::species::{element_of, is_element};

/// The number of atoms of each element in a unit cell or a formula unit. D counts as H.
pub(crate) type Contents = BTreeMap<&'static str, f64>;

fn counted_as(name: &str) -> Option<&'static str> {
    element_of(name).map(|element| if element == "D" { "H" } else { element })
}

/// The contents of a cell, from its atoms and their multiplicities.
pub(crate) fn contents<'a>(atoms: impl IntoIterator<Item = (&'a Atom, f64)>) -> Contents {
    let mut contents = Contents::new();
    for (atom, multiplicity) in atoms {
        if let Some(element) = counted_as(&atom.element) {
            *contents.entry(element).or_default() += atom.occupancy * multiplicity;
        }
    }
    contents
}

/// It is empty where the file has no formula that can be read, and then supports neither reading.
#[derive(Default)]
pub(crate) struct Formula {
    unit: Contents,
    /// Z.
    units_in_cell: Option<f64>,
}

impl Formula {
    pub(crate) fn read(block: &Block<'_>) -> Self {
        let text = block.first_of(&["_chemical_formula_sum"]).and_then(|column| column.text(0));
        let z = block.column("_cell_formula_units_z").and_then(|column| column.number(0).ok().flatten());
        Self { unit: text.and_then(parse).unwrap_or_default(), units_in_cell: z.filter(|&z| z > 0.0) }
    }

    pub(crate) fn has(&self, element: &str) -> bool {
        counted_as(element).is_some_and(|element| self.unit.contains_key(element))
    }

    /// `Greater` if the formula clearly supports the first contents of the cell, and `Less` if the second. Only the
    /// elements in which they differ are compared. Without Z, the other elements give the number of formula units.
    pub(crate) fn compare(&self, first: &Contents, second: &Contents) -> Ordering {
        let count = |contents: &Contents, element| contents.get(element).copied().unwrap_or(0.0);
        let elements: BTreeSet<_> = first.keys().chain(second.keys()).copied().collect();
        let (differing, same): (Vec<_>, Vec<_>) = elements
            .iter()
            .copied()
            .partition(|&element| (count(first, element) - count(second, element)).abs() > 1e-6);
        let units = |contents: &Contents, elements: &[&'static str]| {
            let heavy = || elements.iter().filter(|&&element| element != "H" && self.unit.contains_key(element));
            let total = |contents: &Contents| heavy().map(|&element| count(contents, element)).sum::<f64>();
            Some(total(contents) / total(&self.unit)).filter(|units| units.is_normal())
        };
        let misfit = |contents: &Contents| {
            let units =
                self.units_in_cell.or_else(|| units(contents, &same)).or_else(|| units(contents, &differing))?;
            let expected = || differing.iter().map(|&element| count(&self.unit, element));
            let found = differing.iter().map(|&element| count(contents, element) / units);
            let error: f64 = found.zip(expected()).map(|(found, expected)| (found - expected).abs()).sum();
            Some(error / expected().sum::<f64>()).filter(|misfit| misfit.is_finite())
        };
        // A clear preference fits within 25%, and three times as well as the other reading.
        let is_better = |own: f64, other: f64| own < 0.25 && 3.0 * own + 0.01 < other;
        match misfit(first).zip(misfit(second)) {
            Some((first, second)) => is_better(first, second).cmp(&is_better(second, first)),
            None => Ordering::Equal,
        }
    }
}

/// Parses `C2 H6 O`, `NaCl` or `(Fe.5 MG.5) O`. It gives `None` for a factor after a bracket, as in `(O H)2`.
fn parse(text: &str) -> Option<Contents> {
    let is_gap = |c: char| c.is_whitespace() || "(),".contains(c);
    let (mut contents, mut rest) = (Contents::new(), text.trim_start_matches(is_gap));
    let is_spaced = text.contains(' ');
    while !rest.is_empty() {
        let two = rest.get(..2).filter(|two| is_element(two) && (is_spaced || two.ends_with(char::is_lowercase)));
        let symbol = two.or(rest.get(..1)).filter(|symbol| is_element(symbol))?;
        rest = &rest[symbol.len()..];
        let (digits, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(rest.len()));
        *contents.entry(counted_as(symbol)?).or_default() +=
            if digits.is_empty() { 1.0 } else { digits.parse().ok()? };
        rest = after.trim_start_matches(is_gap);
    }
    Some(contents)
}
