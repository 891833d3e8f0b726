//! Atoms that a file lists although they are symmetry copies of others.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap};

use crate::io::model::chemistry::formula::{Contents, Formula, contents};
use crate::io::model::choice::Copies;
use crate::io::model::geometry::bloom::may_coincide;
use crate::io::model::geometry::grid::{Grid, length};
use crate::xray::{Atom, Crystal};

/// How far rounding moves a copy, in Å. Fractional coordinates may have only three decimals.
const FRACTIONAL_ROUNDING: f64 = 0.05;
const CARTESIAN_ROUNDING: f64 = 0.02;
/// Refined occupancies of one site can add up to a little over 1, but not to this.
const OVERFULL: f64 = 1.5;

/// Leaves out the copies, and gives their number.
///
/// A copy is certain if it fills its site twice. One of partial occupancy can be meant, as the hydrogens of a methyl
/// group on a mirror plane are. It goes only if the formula says so, or else if the file has certain copies too.
pub(crate) fn remove(crystal: &Crystal, atoms: &mut Vec<Atom>, formula: &Formula, choice: Option<Copies>) -> usize {
    if choice == Some(Copies::Keep) {
        return 0;
    }
    let (certain, possible) = find(crystal, atoms);
    if certain.is_empty() && possible.is_empty() {
        return 0;
    }
    let mut is_kept = vec![true; atoms.len()];
    certain.iter().for_each(|&index| is_kept[index] = false);
    let mut is_original = is_kept.clone();
    possible.iter().for_each(|&index| is_original[index] = false);
    let verdict = || {
        let (operations, orders) = (crystal.space_group().operations().len() as f64, crystal.site_orders(atoms));
        let of = |is_counted: &[bool]| {
            let counted = (0..atoms.len()).filter(|&index| is_counted[index]);
            contents(counted.map(|index| (&atoms[index], operations / orders[index] as f64)))
        };
        formula.compare(&of(&is_original), &of(&is_kept))
    };
    let by_certain_copies = if certain.is_empty() { Ordering::Less } else { Ordering::Greater };
    if !possible.is_empty() && (choice == Some(Copies::Merge) || verdict().then(by_certain_copies).is_gt()) {
        is_kept = is_original;
    }
    let (listed, mut is_kept) = (atoms.len(), is_kept.into_iter());
    atoms.retain(|_| is_kept.next() == Some(true));
    listed - atoms.len()
}

pub(crate) fn cell_contents(crystal: &Crystal, atoms: &[Atom]) -> Contents {
    let operations = crystal.space_group().operations().len() as f64;
    contents(atoms.iter().zip(crystal.site_orders(atoms).into_iter().map(|order| operations / order as f64)))
}

/// The indices of the certain copies and of the possible ones.
fn find(crystal: &Crystal, atoms: &[Atom]) -> (Vec<usize>, Vec<usize>) {
    let is_cartesian = atoms.first().is_some_and(|atom| atom.occupancy_is_reduced);
    let radius = if is_cartesian { CARTESIAN_ROUNDING } else { FRACTIONAL_ROUNDING };
    let is_suspect = may_coincide(crystal, atoms, radius);
    let suspects: Vec<_> =
        (0..atoms.len()).filter(|&index| is_suspect[index] && atoms[index].occupancy > 0.0).collect();
    // The grid holds only the first atom of each site, so that a heap of atoms in one place takes no longer.
    let (mut grid, mut shared) = (Grid::new(crystal, radius, suspects.len()), BTreeMap::new());
    for (index, atom) in suspects.into_iter().map(|index| (index, &atoms[index])) {
        match grid.find(atom.site, |_, _| true) {
            Some(first) => shared.entry(first).or_insert_with(|| vec![first]).push(index),
            None => grid.insert(atom.site, index),
        }
    }

    let (mut certain, mut possible) = (Vec::new(), Vec::new());
    for (first, members) in shared {
        let reduction = if is_cartesian { crystal.site_order(atoms[first].site) } else { 1 };
        let total: f64 = members.iter().map(|&index| atoms[index].occupancy).sum();
        let is_overfull = total * reduction as f64 > OVERFULL;
        let mut originals = HashMap::new();
        for index in members {
            let atom = &atoms[index];
            let original = *originals.entry((&atom.element, atom.charge, atom.occupancy.to_bits())).or_insert(index);
            let is_moved = length(crystal.cell(), [0, 1, 2].map(|i| atom.site[i] - atoms[original].site[i])) > radius;
            // Alternative locations and the models of an ensemble share coordinates without being copies.
            match (is_moved, is_overfull) {
                _ if original == index => {}
                (true, true) => certain.push(index),
                (true, false) => possible.push(index),
                (false, _) if !is_cartesian && 2.0 * atom.occupancy > OVERFULL => certain.push(index),
                (false, true) if reduction > 1 => possible.push(index),
                (false, _) => {}
            }
        }
    }
    (certain, possible)
}
