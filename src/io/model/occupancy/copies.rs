//! Atoms that a file lists twice: as a repeated record, or together with a symmetry copy.
//!
//! A copy is evident where it overfills its site. Partial atoms can lie on each other's images by disorder, as the
//! hydrogens of a methyl group on a mirror plane do, so they need other evidence.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use crate::Result;
use crate::io::model::chemistry::formula::{Contents, Formula, contents};
use crate::io::model::chemistry::riding::is_hydrogen;
use crate::io::model::choice::Copies;
use crate::io::model::geometry::bloom::may_coincide;
use crate::io::model::geometry::grid::{Grid, length};
use crate::xray::{Atom, Crystal};

/// The refined occupancies of one site can add up to a little over 1, but not to this.
const OVERFULL: f64 = 1.15;
/// Two unequal occupancies of one element that add up to more than this contradict each other.
const TWICE_FULL: f64 = 1.5;
/// An atom is compared with this many of the earlier atoms on its site, so that a heap of atoms takes linear time.
const MOST_COMPARED: usize = 64;

/// What the records of two atoms say about them, apart from their labels.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Relation {
    /// They belong to different models or alternative locations, which may share coordinates.
    Alternatives,
    /// If their labels are equal, they are one atom.
    SameRecord,
    Unknown,
}

/// How an atom resembles an earlier one of its element on the same site.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// It is a symmetry or lattice image with the same occupancy, and the site is overfull.
    Image,
    /// It has the same coordinates and occupancy, and the same record or an overfull site.
    Repeat,
    /// It is an image with the same occupancy, but the site has room for both.
    Partial,
    /// It has another occupancy, and the two fill the site about twice.
    Unequal,
}

/// Leaves out the copies, and gives their number. `relation` takes the indices of two atoms.
pub(crate) fn remove(
    crystal: &Crystal,
    atoms: &mut Vec<Atom>,
    formula: &Formula,
    choice: Option<Copies>,
    relation: impl Fn(usize, usize) -> Relation,
) -> Result<usize> {
    let found = if choice == Some(Copies::Keep) { Vec::new() } else { find(crystal, atoms, relation) };
    let of_kind = |kind: Kind| found.iter().filter(move |copy| copy.1 == kind).map(|copy| copy.0);
    let contents_of = |is_kept: &[bool]| {
        cell_contents(crystal, &Vec::from_iter((0..atoms.len()).filter(|&i| is_kept[i]).map(|i| atoms[i].clone())))
    };
    let mut is_kept = vec![true; atoms.len()];
    for kind in [Kind::Image, Kind::Repeat, Kind::Partial, Kind::Unequal] {
        let Some(first) = of_kind(kind).next() else { continue };
        let mut without = is_kept.clone();
        of_kind(kind).for_each(|index| without[index] = false);
        let by_formula = || formula.compare(&contents_of(&without), &contents_of(&is_kept));
        let are_copies = match kind {
            _ if choice == Some(Copies::Merge) => true,
            Kind::Image => true,
            Kind::Repeat => by_formula().is_ge(),
            // A file that lists the images of whole atoms lists those of partial ones too.
            Kind::Partial => by_formula().then(of_kind(Kind::Image).count().cmp(&0)).is_gt(),
            Kind::Unequal => match by_formula() {
                Ordering::Equal => {
                    return Err(invalid!(
                        "`{}` lies on an earlier atom of its element or on a symmetry copy of one, with another \
                         occupancy, and the two overfill the site; correct the file, or choose merge or keep \
                         (--copies, ModelChoice::copies)",
                        atoms[first].label
                    ));
                }
                verdict => verdict.is_gt(),
            },
        };
        if are_copies {
            is_kept = without;
        }
    }
    retain(atoms, &is_kept);
    Ok(is_kept.len() - atoms.len())
}

pub(crate) fn retain<T>(values: &mut Vec<T>, is_kept: &[bool]) {
    let mut is_kept = is_kept.iter();
    values.retain(|_| is_kept.next() == Some(&true));
}

pub(crate) fn cell_contents(crystal: &Crystal, atoms: &[Atom]) -> Contents {
    let operations = crystal.space_group().operations().len() as f64;
    contents(atoms.iter().zip(crystal.site_orders(atoms).into_iter().map(|order| operations / order as f64)))
}

/// How far rounding can move a copy from the exact image of its original, in Å.
fn rounding_radius(crystal: &Crystal, atoms: &[Atom], is_cartesian: bool) -> f64 {
    let longest = crystal.cell().lengths().into_iter().fold(0.0, f64::max);
    if is_cartesian {
        // The cell's angles are rounded to 0.01 degrees, which matters in a large cell.
        return (2e-4 * longest).clamp(0.02, 0.1);
    }
    let has_unit =
        |unit: &f64| atoms.iter().flat_map(|atom| atom.site).all(|x| (x / unit - (x / unit).round()).abs() < 1e-6);
    // Each of the three coordinates can be off by one in its last digit.
    (1.8 * [1e-2, 1e-3].into_iter().find(has_unit).unwrap_or(1e-4) * longest).clamp(0.05, 0.3)
}

/// The index and the kind of each atom that may be a copy.
fn find(crystal: &Crystal, atoms: &[Atom], relation: impl Fn(usize, usize) -> Relation) -> Vec<(usize, Kind)> {
    let is_cartesian = atoms.first().is_some_and(|atom| atom.occupancy_is_reduced);
    let radius = rounding_radius(crystal, atoms, is_cartesian);
    let is_suspect = may_coincide(crystal, atoms, radius);
    let suspects: Vec<_> =
        (0..atoms.len()).filter(|&index| is_suspect[index] && atoms[index].occupancy > 0.0).collect();
    // The grid holds only the first atom of each site. `sites` lists the atoms of each site that has several.
    let (mut grid, mut sites) = (Grid::new(crystal, radius, suspects.len()), BTreeMap::new());
    for (index, atom) in suspects.into_iter().map(|index| (index, &atoms[index])) {
        match grid.find(atom.site, |_, _| true) {
            Some(first) => sites.entry(first).or_insert_with(|| vec![first]).push(index),
            None => grid.insert(atom.site, index),
        }
    }

    let mut found = Vec::new();
    for (first, members) in sites {
        // PDB and mmCIF files divide the occupancy of a special position by its order.
        let order = if is_cartesian { crystal.site_order(atoms[first].site) } else { 1 };
        let is_overfull = members.iter().map(|&index| atoms[index].occupancy).sum::<f64>() * order as f64 > OVERFULL;
        let has_heavy_atom = members.iter().any(|&index| !is_hydrogen(&atoms[index]));
        let compare = |earlier: usize, index: usize| {
            let (original, atom) = (&atoms[earlier], &atoms[index]);
            let is_moved = length(crystal.cell(), [0, 1, 2].map(|i| atom.site[i] - original.site[i])) > radius;
            let is_equal = (atom.occupancy - original.occupancy).abs() <= 0.05 * original.occupancy + 0.005;
            let is_same_record = atom.label == original.label && atom.occupancy == original.occupancy;
            match relation(earlier, index) {
                _ if (&atom.element, atom.charge) != (&original.element, original.charge) => None,
                _ if is_moved && is_equal => Some(if is_overfull { Kind::Image } else { Kind::Partial }),
                // On a special position, an atom's image has the atom's own coordinates.
                Relation::Alternatives => (is_equal && is_overfull && order > 1).then_some(Kind::Partial),
                Relation::SameRecord if is_same_record => Some(Kind::Repeat),
                // Mineral files put the hydrogens of ammonium or water on the site of its central atom.
                _ if is_hydrogen(atom) && has_heavy_atom => None,
                _ if is_equal => is_overfull.then_some(Kind::Repeat),
                _ => (atom.occupancy + original.occupancy > TWICE_FULL).then_some(Kind::Unequal),
            }
        };
        let mut originals = Vec::new();
        for index in members {
            let kinds = originals.iter().take(MOST_COMPARED).filter_map(|&earlier| compare(earlier, index));
            match kinds.min_by_key(|&kind| kind as u8) {
                Some(kind) => found.push((index, kind)),
                None => originals.push(index),
            }
        }
    }
    found
}
