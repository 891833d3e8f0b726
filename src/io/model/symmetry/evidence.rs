//! Evidence from the atoms for one space group over another, where the file's symbols are ambiguous or conflict.
//!
//! Each comparison gives `Greater` if it supports the first crystal, `Less` if the second, and `Equal` if neither.

use std::cell::LazyCell;
use std::cmp::Ordering;

use crate::io::model::chemistry::formula::{Contents, Formula};
use crate::io::model::choice::Copies;
use crate::io::model::geometry::grid::Grid;
use crate::io::model::occupancy::copies::{self, Relation, cell_contents};
use crate::io::model::occupancy::multiplicity::Multiplicities;
use crate::xray::model::site::{FULL, SAME_SITE};
use crate::xray::model::species::element_of;
use crate::xray::symmetry::matrix::{Matrix, apply, determinant};
use crate::xray::{Atom, Crystal};

/// No two atoms other than hydrogen are this close, in Å.
const CLASH: f64 = 1.0;

type Atoms<'e> = Box<dyn FnOnce() -> Vec<Atom> + 'e>;

pub(crate) struct Evidence<'e> {
    /// With fractional sites. They are made on first use, since most files need no evidence.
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

    /// Compares by multiplicities and the formula, and if both are silent by distances.
    pub(crate) fn compare(&self, first: &Crystal, second: &Crystal) -> Ordering {
        let stated = [self.by_multiplicities(first, second), self.by_formula(first, second)];
        match (stated.contains(&Ordering::Greater), stated.contains(&Ordering::Less)) {
            (false, false) => self.by_distances(first, second),
            (for_first, for_second) => for_first.cmp(&for_second),
        }
    }

    /// Supports the crystal that alone fits all stated multiplicities.
    pub(crate) fn by_multiplicities(&self, first: &Crystal, second: &Crystal) -> Ordering {
        let fits = |crystal| self.multiplicities.is_some_and(|stated| stated.misfits(crystal, &self.atoms) == 0);
        fits(first).cmp(&fits(second))
    }

    pub(crate) fn by_formula(&self, first: &Crystal, second: &Crystal) -> Ordering {
        self.formula.compare(&self.contents(first), &self.contents(second))
    }

    /// Supports the crystal that alone puts no atoms impossibly close together.
    pub(crate) fn by_distances(&self, first: &Crystal, second: &Crystal) -> Ordering {
        self.has_clash(second).cmp(&self.has_clash(first))
    }

    /// Whether the larger group adds nothing to the cell, because the file lists all of its images.
    pub(crate) fn lists_all_images(&self, smaller: &Crystal, larger: &Crystal) -> bool {
        let (own, other) = (cell_contents(smaller, &self.atoms), self.contents(larger));
        own.len() == other.len()
            && own.values().zip(other.values()).all(|(own, other)| (own - other).abs() <= 1e-6 * own)
    }

    /// Whether the formula and Z show that the cell holds these atoms, and not twice as many or more.
    pub(crate) fn formula_fits(&self, crystal: &Crystal) -> bool {
        let contents = self.contents(crystal);
        self.formula
            .compare(&contents, &contents.iter().map(|(&element, count)| (element, 2.0 * count)).collect())
            .is_gt()
    }

    /// Whether the listed atoms, in a crystal of P 1, have at least this many rotations, each with some translation.
    pub(crate) fn has_rotations(&self, crystal: &Crystal, count: usize) -> bool {
        let (atoms, grid) = (&*self.atoms, Grid::of(crystal, SAME_SITE, &self.atoms, |_| true));
        // In a reduced cell, the entries of every rotation of the lattice are -1, 0 or 1.
        let entry = |code: u32, place: usize| f64::from(code / 3u32.pow(place as u32) % 3) - 1.0;
        let matrices = (0..3u32.pow(9)).map(|code| [0, 1, 2].map(|i| [0, 1, 2].map(|j| entry(code, 3 * i + j))));
        let is_symmetry = |rotation: &Matrix| {
            // The translation must take the first atom to one of its element.
            atoms.iter().filter(|target| target.element == atoms[0].element).any(|target| {
                atoms.iter().all(|atom| {
                    let offset = apply(rotation, [0, 1, 2].map(|i| atom.site[i] - atoms[0].site[i]));
                    let image = [0, 1, 2].map(|i| target.site[i] + offset[i]);
                    grid.find(image, |other, _| atoms[other].element == atom.element).is_some()
                })
            })
        };
        let rotations = matrices.filter(|matrix| determinant(matrix).abs() == 1.0 && crystal.cell().allows(matrix));
        rotations.filter(is_symmetry).count() >= count
    }

    pub(crate) fn atom_count(&self) -> usize {
        self.atoms.len()
    }

    fn contents(&self, crystal: &Crystal) -> Contents {
        let mut atoms = self.atoms.clone();
        // Merging never fails.
        let _ = copies::remove(crystal, &mut atoms, self.formula, Some(Copies::Merge), |_, _| Relation::Alternatives);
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
