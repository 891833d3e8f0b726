//! Rules out most atoms of a large model as symmetry copies, at a few nanoseconds for each image.
//!
//! The cell is divided into boxes. Each atom enters the boxes within the search radius into a Bloom filter, which is
//! small enough to stay in the cache. An image whose box is not in the filter lies near no atom. A second filter holds
//! the boxes that were entered twice, and so finds atoms that lie near each other without any operation.
//!
//! Coordinates are fractions of 2^32, so that integer overflow takes them back into the unit cell.

use rayon::prelude::*;

use crate::xray::symmetry::matrix::dot;
use crate::xray::{Atom, Crystal};

/// A box's edge, as a multiple of the search radius. Most atoms then enter one box, and few boxes hold an atom.
const EDGE: f64 = 12.0;

struct Bloom(Vec<u64>);

impl Bloom {
    /// The index of a box's word, and a mask of its three bits in that word.
    fn bits(&self, place: [u32; 3]) -> (usize, u64) {
        let mix = |hash: u64, index: u32| (hash.rotate_left(29) ^ u64::from(index)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let hash = mix(place.into_iter().fold(0, mix), 0);
        (
            (hash >> 36) as usize & (self.0.len() - 1),
            [18, 24, 30].into_iter().fold(0, |bits, at| bits | 1 << (hash >> at & 63)),
        )
    }

    fn has(&self, place: [u32; 3]) -> bool {
        let (word, bits) = self.bits(place);
        self.0[word] & bits == bits
    }

    fn add(&mut self, place: [u32; 3]) {
        let (word, bits) = self.bits(place);
        self.0[word] |= bits;
    }
}

fn fixed(fraction: f64) -> u32 {
    (fraction * 2f64.powi(32)) as i64 as u32
}

/// For each atom, whether one of its images may lie within `radius` Å of another atom.
pub(crate) fn may_coincide(crystal: &Crystal, atoms: &[Atom], radius: f64) -> Vec<bool> {
    let reach = crystal.cell().reciprocal_axes().map(|axis| radius * dot(axis, axis).sqrt());
    let boxes = reach.map(|reach| ((1.0 / (EDGE * reach)) as u32).max(1));
    let reach = reach.map(|reach| fixed(reach.min(0.5)) + 64);
    let box_along = |axis: usize, x: u32| ((u64::from(x) * u64::from(boxes[axis])) >> 32) as u32;
    let box_of = |site: [u32; 3]| [0, 1, 2].map(|i| box_along(i, site[i]));
    let sites: Vec<_> = atoms.iter().map(|atom| atom.site.map(fixed)).collect();

    let [mut once, mut twice] = [(); 2].map(|()| Bloom(vec![0; (atoms.len() / 2).next_power_of_two()]));
    for site in &sites {
        let ends = [0, 1, 2]
            .map(|i| [site[i].wrapping_sub(reach[i]), site[i].wrapping_add(reach[i])].map(|x| box_along(i, x)));
        let is_distinct = |corner: &usize| (0..3).all(|i| corner >> i & 1 == 0 || ends[i][0] != ends[i][1]);
        for place in (0..8).filter(is_distinct).map(|corner| [0, 1, 2].map(|i| ends[i][corner >> i & 1])) {
            if once.has(place) { twice.add(place) } else { once.add(place) }
        }
    }

    let operations = crystal.space_group().operations()[1..].iter();
    let operations: Vec<_> = operations.map(|one| (one.rotation(), one.translation().map(fixed))).collect();
    let is_suspect = |&site: &[u32; 3]| {
        let image = |(rotation, shift): &([[i32; 3]; 3], [u32; 3])| {
            [0, 1, 2]
                .map(|i| (0..3).fold(shift[i], |sum, j| sum.wrapping_add(site[j].wrapping_mul(rotation[i][j] as u32))))
        };
        // No early exit, so that the CPU can overlap the look-ups.
        operations.iter().fold(twice.has(box_of(site)), |found, operation| found | once.has(box_of(image(operation))))
    };
    sites.par_iter().with_min_len(1 << 14).map(is_suspect).collect()
}
