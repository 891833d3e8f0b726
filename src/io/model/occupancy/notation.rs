//! Occupancies that are not written as fractions: percentages, and SHELX's codes.

use crate::Result;
use crate::io::model::choice::Occupancies;
use crate::xray::Atom;

/// SHELX adds this to a parameter to fix it, and multiples of it to tie one to a free variable. No site holds so many
/// atoms, though mineral files put the four hydrogens of ammonium on one.
const FIXED: f64 = 10.0;

/// Turns the occupancies into fractions, and gives the indices of the atoms that had a SHELX code.
pub(crate) fn decode(atoms: &mut [Atom], notation: Option<Occupancies>) -> Result<Vec<usize>> {
    let mut coded = Vec::new();
    for (index, atom) in atoms.iter_mut().enumerate() {
        let (label, written) = (&atom.label, atom.occupancy);
        match notation {
            Some(Occupancies::Percent) => atom.occupancy /= 100.0,
            Some(Occupancies::Shelx) if written.abs() >= FIXED => {
                ensure_input!(
                    (FIXED..1.5 * FIXED).contains(&written),
                    "the occupancy {written} of `{label}` refers to a free variable of SHELX, whose value the file \
                     lacks; write the occupancy itself"
                );
                atom.occupancy -= FIXED;
                coded.push(index);
            }
            Some(_) => {}
            None => ensure_input!(
                written.abs() < FIXED,
                "`{label}` has the occupancy {written}, which may be a percentage, or SHELX's code in which 11 is a \
                 fixed 1; choose percent, shelx or as-written (--occupancies, ModelChoice::occupancies)"
            ),
        }
    }
    Ok(coded)
}
