//! What the atoms say about a space group that the symbols leave open or dispute.

use std::cell::LazyCell;
use std::cmp::Ordering;

use crate::io::model::chemistry::formula::{Contents, Formula};
use crate::io::model::choice::Copies;
use crate::io::model::geometry::grid::Grid;
use crate::io::model::occupancy::copies::{self, cell_contents};
use crate::io::model::occupancy::multiplicity::Multiplicities;
use crate::xray::model::site::{FULL, SAME_SITE};
use crate::xray::model::species::element_of;
use crate::xray::{Atom, Crystal};

/// No two atoms but hydrogen are this close, in Å.
const CLASH: f64 = 1.0;

type Atoms<'e> = Box<dyn FnOnce() -> Vec<Atom> + 'e>;

pub(crate) struct Evidence<'e> {
    /// With fractional sites. Most files need none of this.
    atoms: LazyCell<Vec<Atom>, Atoms<'e>>,
    formula: &'e Formula,
    multiplicities: Option<&'e Multiplicities<'e, 'e>>,
}

impl<'e> Evidence<'e> {
    pub(crate) fn new(
        atoms: impl FnOnce() -> Vec<Atom> + 'e,
        formula: &'e Formula,
        multiplicities: Option<&'e Multiplicities<'e, 'e>>,
    ) -> Self {
        Self { atoms: LazyCell::new(Box::new(atoms)), formula, multiplicities }
    }

    /// The candidate that multiplicities or the formula prefer to each other one.
    pub(crate) fn pick<'c>(&self, candidates: &'c [Crystal]) -> Option<&'c Crystal> {
        let beats = |own: &Crystal, other: &Crystal| {
            let verdicts = [self.by_multiplicities(own, other), self.by_formula(own, other)];
            own == other || verdicts.contains(&Ordering::Greater) && !verdicts.contains(&Ordering::Less)
        };
        candidates.iter().find(|own| candidates.iter().all(|other| beats(own, other)))
    }

    /// `Greater` if all stated multiplicities fit the first and not the second, `Less` if the reverse holds.
    pub(crate) fn by_multiplicities(&self, first: &Crystal, second: &Crystal) -> Ordering {
        let fits = |crystal| self.multiplicities.is_some_and(|stated| stated.misfits(crystal, &self.atoms) == 0);
        fits(first).cmp(&fits(second))
    }

    pub(crate) fn by_formula(&self, first: &Crystal, second: &Crystal) -> Ordering {
        self.formula.compare(&self.contents(first), &self.contents(second))
    }

    /// `Greater` if only the second puts atoms impossibly close together, `Less` if only the first does.
    pub(crate) fn by_distances(&self, first: &Crystal, second: &Crystal) -> Ordering {
        self.has_clash(second).cmp(&self.has_clash(first))
    }

    /// Whether the larger group adds nothing to the cell, because the file lists all of its images.
    pub(crate) fn lists_all_images(&self, smaller: &Crystal, larger: &Crystal) -> bool {
        let (own, other) = (cell_contents(smaller, &self.atoms), self.contents(larger));
        own.len() == other.len()
            && own.values().zip(other.values()).all(|(own, other)| (own - other).abs() <= 1e-6 * own)
    }

    fn contents(&self, crystal: &Crystal) -> Contents {
        let mut atoms = self.atoms.clone();
        copies::remove(crystal, &mut atoms, self.formula, Some(Copies::Merge));
        cell_contents(crystal, &atoms)
    }

    fn has_clash(&self, crystal: &Crystal) -> bool {
        let atoms = &*self.atoms;
        let is_heavy = |index: usize| !matches!(element_of(&atoms[index].element), Some("H" | "D") | None);
        let grid = Grid::of(crystal, CLASH, atoms, is_heavy);
        (0..atoms.len()).filter(|&index| is_heavy(index)).any(|index| {
            let clashes = |other: usize, distance: f64| {
                let (own, other) = (&atoms[index], &atoms[other]);
                own.occupancy + other.occupancy > FULL
                    && (distance > SAME_SITE || own.element != other.element && own.site != other.site)
            };
            grid.find(atoms[index].site, clashes).is_some()
        })
    }
}
