//! A unit cell with its symmetry.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::matrix::dot;
use super::{Operation, SpaceGroup, UnitCell, symbols};
use crate::Result;

/// An image closer than this, in Å, is the atom itself. Rounded coordinates stay below 0.02 Å, and the two halves of a
/// disordered atom are further apart.
const SAME_SITE: f64 = 0.1;
/// The most indices that `unique_reflections` examines: ten times what a virus crystal at 2 Å needs.
const MOST_CANDIDATES: f64 = 2e9;

/// A unit cell and a space group that fits it.
#[derive(Clone, Debug, PartialEq)]
pub struct Crystal {
    cell: UnitCell,
    space_group: SpaceGroup,
}

impl Crystal {
    /// Fails if the group's operations would change the cell's lengths by over 1% or its angles by over a degree.
    pub fn new(cell: UnitCell, space_group: SpaceGroup) -> Result<Self> {
        match space_group.misfit(&cell) {
            None => Ok(Self { cell, space_group }),
            Some(operation) => {
                Err(invalid!("the cell {cell} is impossible in {space_group}: `{operation}` would distort it"))
            }
        }
    }

    /// Takes the symbols of [`SpaceGroup::from_symbol`]. Where one leaves the axes open, as `R -3` and `P 21` do, the
    /// cell decides.
    pub fn from_symbol(cell: UnitCell, symbol: &str) -> Result<Self> {
        let mut settings = symbols::settings(symbol)?;
        let fitting = settings.iter().position(|group| group.misfit(&cell).is_none());
        Self::new(cell, settings.swap_remove(fitting.unwrap_or(0)))
    }

    /// The unit cell.
    pub fn cell(&self) -> &UnitCell {
        &self.cell
    }

    /// The space group.
    pub fn space_group(&self) -> &SpaceGroup {
        &self.space_group
    }

    /// The number of operations that map a fractional site onto itself, within 0.1 Å: 1 for a general position.
    pub fn site_order(&self, site: [f64; 3]) -> usize {
        let stays = |operation: &&Operation| {
            let image = operation.apply(site);
            let shift = self.cell.to_cartesian([0, 1, 2].map(|i| image[i] - site[i] - (image[i] - site[i]).round()));
            dot(shift, shift) < SAME_SITE * SAME_SITE
        };
        // Near the limit only some of the site's operations pass; together they generate the rest.
        let near = self.space_group.operations().iter().filter(stays).copied();
        SpaceGroup::from_operations(near).map_or(1, |group| group.operations().len())
    }

    /// One of each set of equivalent reflections with d >= `d_min` in Å, sorted by h, k and l. Friedel mates are
    /// merged; systematic absences and 0 0 0 are left out.
    pub fn unique_reflections(&self, d_min: f64) -> Result<Vec<[i32; 3]>> {
        ensure_input!(d_min > 0.0, "the resolution must be a positive number of Å, but is {d_min}");
        // A reflection exactly on the limit must not be lost to rounding.
        let d_min = d_min * (1.0 - 1e-12);
        let bounds = self.cell.lengths().map(|length| (length / d_min).floor());
        let candidates = (2.0 * bounds[0] + 1.0) * (2.0 * bounds[1] + 1.0) * (bounds[2] + 1.0);
        ensure_supported!(
            candidates <= MOST_CANDIDATES,
            "a resolution of {d_min:.4} Å in this cell spans {candidates:.1e} indices, but at most {MOST_CANDIDATES:.0e} \
             are supported"
        );
        let [h_max, k_max, l_max] = bounds.map(|bound| bound as i32);

        let mut seen = BTreeSet::new();
        let rotations: Vec<_> = self.space_group.operations().iter().filter(|op| seen.insert(op.rotation)).collect();
        // The greatest of its mates stands for them all. This order gives the usual wedges, in which runs are long.
        let rank = |[h, k, l]: [i64; 3]| (h >= 0 && k >= 0 && l >= 0, l, h, k);
        let is_unique = |&hkl: &[i32; 3]| {
            let own = rank(hkl.map(i64::from));
            let mut mates = rotations.iter().map(|operation| operation.rotate_index(hkl));
            hkl != [0; 3]
                && self.cell.d_spacing(hkl) >= d_min
                && mates.all(|mate| rank(mate) <= own && rank(mate.map(|index| -index)) <= own)
                && !self.space_group.is_absent(hkl)
        };
        let plane = |h| (-k_max..=k_max).flat_map(move |k| (0..=l_max).map(move |l| [h, k, l]));
        Ok((-h_max..=h_max).into_par_iter().flat_map_iter(|h| plane(h).filter(is_unique)).collect())
    }
}
