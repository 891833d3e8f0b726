//! Finds the atoms near a point of a crystal in constant time, by a spatial hash of the unit cell.

use crate::xray::symmetry::matrix::dot;
use crate::xray::{Atom, Crystal, UnitCell};

const NONE: u32 = u32::MAX;

pub(crate) struct Grid<'a> {
    crystal: &'a Crystal,
    radius: f64,
    /// The radius along each axis, in fractional coordinates.
    reach: [f64; 3],
    /// The number of boxes along each axis.
    boxes: [i64; 3],
    /// Each bucket is a linked list in `entries`. This is the index of its last entry.
    heads: Vec<u32>,
    /// A site, the caller's index of it, and the entry before it in its bucket.
    entries: Vec<([f64; 3], u32, u32)>,
}

/// The length in Å of a fractional vector.
pub(crate) fn length(cell: &UnitCell, vector: [f64; 3]) -> f64 {
    let cartesian = cell.to_cartesian(vector);
    dot(cartesian, cartesian).sqrt()
}

/// The distance in Å between two sites, after the lattice translation that brings them closest in each coordinate.
pub(crate) fn distance(cell: &UnitCell, a: [f64; 3], b: [f64; 3]) -> f64 {
    length(cell, [0, 1, 2].map(|i| a[i] - b[i] - floor(a[i] - b[i] + 0.5) as f64))
}

/// `f64::floor` is a library call on baseline x86-64.
fn floor(x: f64) -> i64 {
    (x as i64).saturating_sub(i64::from(x < (x as i64) as f64))
}

impl<'a> Grid<'a> {
    /// For about `capacity` sites, and searches within `radius` Å.
    pub(crate) fn new(crystal: &'a Crystal, radius: f64, capacity: usize) -> Self {
        let per_angstrom = crystal.cell().reciprocal_axes().map(|axis| dot(axis, axis).sqrt());
        // With this edge a search visits at most two boxes along each axis, and a box holds few atoms.
        let edge = (2.0 * radius).max(1.0);
        Self {
            crystal,
            radius,
            reach: per_angstrom.map(|scale| (radius * scale).min(0.5)),
            boxes: per_angstrom.map(|scale| ((1.0 / (edge * scale)) as i64).max(1)),
            heads: vec![NONE; (4 * capacity).next_power_of_two()],
            entries: Vec::with_capacity(capacity),
        }
    }

    /// A grid of the atoms whose indices pass the filter.
    pub(crate) fn of(crystal: &'a Crystal, radius: f64, atoms: &[Atom], filter: impl Fn(usize) -> bool) -> Self {
        let mut grid = Self::new(crystal, radius, atoms.len());
        (0..atoms.len()).filter(|&index| filter(index)).for_each(|index| grid.insert(atoms[index].site, index));
        grid
    }

    pub(crate) fn insert(&mut self, site: [f64; 3], index: usize) {
        let Some(site) = wrapped(site) else { return };
        let bucket = self.bucket([0, 1, 2].map(|i| floor(site[i] * self.boxes[i] as f64)));
        self.entries.push((site, index as u32, self.heads[bucket]));
        self.heads[bucket] = self.entries.len() as u32 - 1;
    }

    /// The index of an entry within the radius of any symmetry image of `site`. `accept` gets each such entry's index
    /// and distance, and the first that it accepts is returned.
    pub(crate) fn find(&self, site: [f64; 3], mut accept: impl FnMut(usize, f64) -> bool) -> Option<usize> {
        let operations = self.crystal.space_group().operations();
        operations.iter().find_map(|operation| self.find_at(wrapped(operation.apply(site))?, &mut accept))
    }

    /// As `find`, but gives the nearest accepted entry.
    pub(crate) fn nearest(&self, site: [f64; 3], accept: impl Fn(usize, f64) -> bool) -> Option<usize> {
        let mut nearest = (None, f64::INFINITY);
        self.find(site, |index, distance| {
            if distance < nearest.1 && accept(index, distance) {
                nearest = (Some(index), distance);
            }
            false
        });
        nearest.0
    }

    fn find_at(&self, point: [f64; 3], accept: &mut impl FnMut(usize, f64) -> bool) -> Option<usize> {
        let place = |i: usize, side: f64| floor((point[i] + side * self.reach[i]) * self.boxes[i] as f64);
        let [xs, ys, zs] = [0, 1, 2].map(|i| place(i, -1.0)..place(i, 1.0) + 1);
        for x in xs {
            for y in ys.clone() {
                for z in zs.clone() {
                    let mut next = self.heads[self.bucket([x, y, z])];
                    while let Some(&(site, index, before)) = self.entries.get(next as usize) {
                        let distance = distance(self.crystal.cell(), site, point);
                        if distance < self.radius && accept(index as usize, distance) {
                            return Some(index as usize);
                        }
                        next = before;
                    }
                }
            }
        }
        None
    }

    /// The bucket of a box, which may lie up to one cell outside the unit cell.
    fn bucket(&self, place: [i64; 3]) -> usize {
        let inside =
            |i: usize| place[i] + self.boxes[i] * (i64::from(place[i] < 0) - i64::from(place[i] >= self.boxes[i]));
        let hash = (0..3).fold(0u64, |hash, i| (hash ^ inside(i) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        (hash >> 32) as usize & (self.heads.len() - 1)
    }
}

/// The site moved into the unit cell, unless it is so far out that its fraction has no precision.
fn wrapped(site: [f64; 3]) -> Option<[f64; 3]> {
    site.iter().all(|x| x.abs() < 1e9).then(|| site.map(|x| x - floor(x) as f64))
}
