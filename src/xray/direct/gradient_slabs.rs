//! Cuts each species into slabs that one launch of the gradients can afford, with work-groups to fill the device.

use super::images::{scratch_reals, slab_limit};
use super::problem::Problem;
use super::programs::Tiling;
use super::subset::Subset;
use crate::xray::symmetry::matrix::transpose;
use crate::{Device, Real};

/// `MOMENTS` of `cl/xray/layout.h`.
pub(super) const MOMENTS: usize = 12;
/// The tiles that a work-group should get, since its start and end cost as much as a few.
const MIN_GROUP_TILES: usize = 16;
/// A term of a gradient costs at most this many terms of the sum.
const COST_FACTOR: usize = 5;

/// Entries of one species, whose images are on the device at one time: `Slab` of `cl/xray/gradients.cl`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub(super) struct Slab<T> {
    pub(super) to_cartesian: [[T; 3]; 3],
    pub(super) first_entry: u32,
    pub(super) entry_count: u32,
    /// The number of images, padded to whole blocks. A work-group takes one block.
    pub(super) padded: u32,
    /// The work-groups for each block, which divide the tiles among them.
    pub(super) partial_sums: u32,
    pub(super) is_anisotropic: u32,
    pub(super) accumulates: u32,
}
generic_device_struct!(Slab, reals: 9, words: 6);

pub(super) struct Slabs<T> {
    /// Each with the number of its species.
    pub(super) list: Vec<(u32, Slab<T>)>,
    /// The entries and moments that the first cut needs room for. Later cuts stay within them.
    pub(super) max_entries: usize,
    pub(super) max_moments: usize,
    empty: Slab<T>,
    per_atom: usize,
    block: usize,
    /// The work-groups that fill the device.
    groups: usize,
    /// In one launch.
    tiles: usize,
}

impl<T: Real> Slabs<T> {
    pub(super) fn new(device: &Device, problem: &Problem, subset: &Subset<T>, tiling: &Tiling, tiles: usize) -> Self {
        let per_atom = problem.images_per_atom(tiling.plan.images);
        let (properties, runs) = (device.properties(), tiles * tiling.tile);
        let cost = COST_FACTOR * tiling.plan.method.cost(runs, runs * tiling.plan.max_steps());
        let to_cartesian = transpose(&problem.crystal.cell().reciprocal_axes()).map(|row| row.map(T::from_f64));
        let mut slabs = Self {
            list: Vec::new(),
            max_entries: (slab_limit::<T>(device, cost) / per_atom).max(1),
            max_moments: scratch_reals::<T>(device, usize::MAX),
            empty: Slab { to_cartesian, is_anisotropic: subset.is_anisotropic.into(), ..Slab::default() },
            per_atom,
            block: tiling.group_size * tiling.width,
            groups: properties.compute_units * if properties.is_cpu() { 16 } else { 1536 / tiling.group_size.max(32) },
            tiles,
        };
        slabs.cut(subset.counts());
        let largest = |size: fn(&Slab<T>) -> u32| slabs.list.iter().map(|(_, slab)| size(slab) as usize).max();
        slabs.max_entries = largest(|slab| slab.entry_count).unwrap_or(1);
        slabs.max_moments = largest(|slab| slab.partial_sums * slab.padded).unwrap_or(0) * MOMENTS;
        slabs
    }

    /// `counts` has the entries of each species.
    pub(super) fn cut(&mut self, counts: &[usize]) {
        let Self { max_entries, max_moments, per_atom, block, groups, tiles, empty: mut slab, .. } = *self;
        self.list.clear();
        for (species, &entries) in (0..).zip(counts) {
            for count in (0..entries).step_by(max_entries).map(|first| max_entries.min(entries - first)) {
                let blocks = (count * per_atom).div_ceil(block);
                let worthwhile = (tiles / MIN_GROUP_TILES).max(groups / 4 / blocks);
                let fitting = max_moments / (blocks * block * MOMENTS);
                slab.partial_sums = (groups / blocks).min(worthwhile).min(fitting).clamp(1, tiles) as u32;
                (slab.entry_count, slab.padded) = (count as u32, (blocks * block) as u32);
                self.list.push((species, slab));
                slab.first_entry += slab.entry_count;
            }
        }
    }
}
