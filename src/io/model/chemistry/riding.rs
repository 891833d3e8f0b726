//! SHELX's mark for a riding atom: a U from -0.5 to -5 is that multiple of the U(eq) of the atom that it rides on.

use std::f64::consts::PI;

use crate::Result;
use crate::io::model::geometry::grid::{Grid, distance};
use crate::xray::model::species::element_of;
use crate::xray::{Atom, Crystal, Displacement};

/// The longest bond of a hydrogen and of another riding atom, in Å.
const LONGEST_BOND_OF_HYDROGEN: f64 = 1.5;
const LONGEST_BOND: f64 = 2.0;

pub(crate) fn is_hydrogen(atom: &Atom) -> bool {
    matches!(element_of(&atom.element), Some("H" | "D"))
}

/// The multiple of its parent's U(eq), if the atom has the mark. A slightly negative U is a refined value, and no mark.
fn factor(atom: &Atom) -> Option<f64> {
    match atom.displacement {
        Displacement::Isotropic(u) if u <= -0.5 => Some(-u),
        // The usual marks also appear unconverted in a column of B.
        Displacement::Isotropic(u) if u < 0.0 && is_hydrogen(atom) => {
            [1.2, 1.5].into_iter().find(|mark| (8.0 * PI * PI * u + mark).abs() < 1e-9)
        }
        _ => None,
    }
}

/// The index and the true displacement of each riding atom. SHELX lists it after its parent; where a file has been
/// sorted since, the parent is the nearest atom.
pub(crate) fn displacements(crystal: &Crystal, atoms: &[Atom]) -> Result<Vec<(usize, Displacement)>> {
    if atoms.iter().all(|atom| factor(atom).is_none()) {
        return Ok(Vec::new());
    }
    let is_parent = |index: usize| factor(&atoms[index]).is_none() && !is_hydrogen(&atoms[index]);
    let (grid, mut previous, mut found) = (Grid::of(crystal, LONGEST_BOND, atoms, is_parent), None, Vec::new());
    for (index, atom) in atoms.iter().enumerate() {
        let Some(factor) = factor(atom) else {
            previous = Some(index).filter(|&index| is_parent(index)).or(previous);
            continue;
        };
        let longest = if is_hydrogen(atom) { LONGEST_BOND_OF_HYDROGEN } else { LONGEST_BOND };
        let parent = previous
            .filter(|&other| distance(crystal.cell(), atoms[other].site, atom.site) < longest)
            .or_else(|| grid.nearest(atom.site, |_, distance| distance < longest));
        let can_ride = factor <= 5.0 && (is_hydrogen(atom) || !atom.occupancy_is_reduced);
        let parent = parent.filter(|_| can_ride).ok_or_else(|| {
            invalid!(
                "`{}` has the negative U {:.3}; as SHELX's mark for a riding atom it must lie from -0.5 to -5, and the \
                 atom must be bonded to another; write its real U into the file",
                atom.label,
                -factor
            )
        })?;
        let equivalent = atoms[parent].displacement.u_equivalent();
        found.push((index, Displacement::Isotropic(factor * equivalent)));
    }
    Ok(found)
}
