//! Site symmetry: how many operations leave an atom in place.

use std::cell::LazyCell;
use std::collections::HashMap;

use super::atom::Atom;
use crate::xray::symmetry::crystal::Crystal;
use crate::xray::symmetry::matrix::dot;
use crate::xray::symmetry::operation::Operation;
use crate::xray::symmetry::space_group::SpaceGroup;

/// A symmetry image within this distance of its atom, in Å, may be the same site.
pub(crate) const SAME_SITE: f64 = 0.1;
/// An image within this distance is the same site at any occupancy, since no experiment resolves so fine a split.
const UNRESOLVED: f64 = 0.02;
/// The summed occupancy of a full site, with an allowance for rounding.
pub(crate) const FULL: f64 = 1.05;

/// A symmetry image that lies close to its site.
pub(crate) struct NearImage {
    pub(crate) operation: Operation,
    /// In Å.
    pub(crate) distance: f64,
    /// Whether the distance is too small to resolve, or comes from rounded coordinates.
    is_rounding: bool,
}

/// The group that these images' operations generate. A distance cutoff can admit only some of a site's operations.
pub(crate) fn site_group<'a>(images: impl IntoIterator<Item = &'a NearImage>) -> Vec<Operation> {
    let group = SpaceGroup::from_operations(images.into_iter().map(|image| image.operation));
    group.map_or(vec![Operation::IDENTITY], |group| group.operations().to_vec())
}

/// The fractional shift from a site to the nearest lattice copy of its image.
pub(crate) fn shift_to_image(operation: &Operation, site: [f64; 3]) -> [f64; 3] {
    let image = operation.apply(site);
    [0, 1, 2].map(|i| image[i] - site[i] - (image[i] - site[i]).round())
}

/// A coordinate's rounding error: half a unit of its last decimal, if it has at most four. Multiples of 1/8 and 1/20
/// count as exact.
fn rounding_of(coordinate: f64) -> f64 {
    let is_multiple = |parts: f64| (coordinate * parts - (coordinate * parts).round()).abs() < 1e-7;
    if is_multiple(8.0) || is_multiple(20.0) {
        return 0.0;
    }
    [1e2, 1e3, 1e4].into_iter().find(|&parts| is_multiple(parts)).map_or(0.0, |parts| 0.5 / parts)
}

/// For each atom, the summed occupancy of all that have exactly its coordinates, as elements that share a site do.
pub(crate) fn site_occupancies(atoms: &[Atom]) -> Vec<f64> {
    let (key, mut totals) = (|atom: &Atom| atom.site.map(f64::to_bits), HashMap::new());
    atoms.iter().for_each(|atom| *totals.entry(key(atom)).or_insert(0.0) += atom.occupancy.abs());
    atoms.iter().map(|atom| totals[&key(atom)]).collect()
}

impl Crystal {
    /// The number of operations that map a fractional site onto itself, within 0.1 Å: 1 for a general position.
    pub fn site_order(&self, site: [f64; 3]) -> usize {
        let near = self.near_images(site, SAME_SITE);
        if near.is_empty() { 1 } else { site_group(&near).len() }
    }

    /// The number n by which `load` divides each atom's occupancy.
    ///
    /// It is 1 where [`Atom::occupancy_is_reduced`], else [`Atom::site_order`] where that is set, and else
    /// [`site_order`](Self::site_order). The exception is a split site: images that lie further from the atom than
    /// rounding explains count as separate atoms, if the occupancies of all add up to at most 1.
    pub fn site_orders(&self, atoms: &[Atom]) -> Vec<usize> {
        let occupancies = LazyCell::new(|| site_occupancies(atoms));
        let order = |(index, atom): (usize, &Atom)| {
            if let Some(order) = atom.given_order() {
                return order;
            }
            let near = self.near_images(atom.site, SAME_SITE);
            if near.is_empty() {
                return 1;
            }
            let merged = site_group(&near).len();
            if near.iter().all(|image| image.is_rounding) {
                return merged;
            }
            let split = site_group(near.iter().filter(|image| image.is_rounding)).len();
            if occupancies[index] * merged as f64 <= FULL * split as f64 { split } else { merged }
        };
        atoms.iter().enumerate().map(order).collect()
    }

    /// The operations, other than the identity, that move a site by less than `radius` Å. The nearest comes first.
    pub(crate) fn near_images(&self, site: [f64; 3], radius: f64) -> Vec<NearImage> {
        let mut near = Vec::new();
        for &operation in &self.space_group().operations()[1..] {
            let shift = shift_to_image(&operation, site);
            let cartesian = self.cell().to_cartesian(shift);
            if dot(cartesian, cartesian) < radius * radius {
                let (distance, rounding) = (dot(cartesian, cartesian).sqrt(), site.map(rounding_of));
                let factor = |i: usize, j: usize| (operation.rotation[i][j] - i64::from(i == j)).abs() as f64;
                let is_explained = |i: usize| shift[i].abs() <= dot([0, 1, 2].map(|j| factor(i, j)), rounding) + 1e-9;
                let is_rounding = distance < UNRESOLVED || (0..3).all(is_explained);
                near.push(NearImage { operation, distance, is_rounding });
            }
        }
        near.sort_by(|a, b| a.distance.total_cmp(&b.distance));
        near
    }
}
