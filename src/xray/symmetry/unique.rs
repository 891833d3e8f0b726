//! The unique reflections of a crystal.

use std::collections::HashSet;
use std::f64::consts::{PI, TAU};

use num_complex::Complex64;
use rayon::prelude::*;

use super::crystal::Crystal;
use super::operation::Operation;
use super::space_group::SpaceGroup;
use crate::Result;
use crate::driver::ensure_host_room;

/// The most indices that are examined: ten times what a virus crystal at 2 Å needs.
const MAX_CANDIDATES: f64 = 2e9;
/// A reflection exactly on a limit must not be lost to rounding.
const TOLERANCE: f64 = 1e-12;

/// Which reflections [`Crystal::unique_reflections`] lists. They lie in the asymmetric unit of CCP4 and cctbx, for a
/// group on its standard axes.
///
/// ```
/// use clathra::xray::{Crystal, UniqueSet, UnitCell};
///
/// let crystal = Crystal::from_symbol(UnitCell::cubic(10.0)?, "P 1")?;
/// let shell = crystal.unique_reflections(UniqueSet::new(7.0).d_max(8.0).friedel_mates(true))?;
/// assert_eq!(shell[..2], [[-1, 0, 1], [1, 0, -1]]);
/// assert_eq!(shell.len(), 12);
/// # Ok::<(), clathra::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct UniqueSet {
    pub(crate) d_min: f64,
    d_max: f64,
    pub(crate) friedel_mates: Option<bool>,
}

impl From<f64> for UniqueSet {
    fn from(d_min: f64) -> Self {
        Self::new(d_min)
    }
}

impl UniqueSet {
    /// All reflections with d >= `d_min` in Å, Friedel mates merged unless they are known to differ.
    pub fn new(d_min: f64) -> Self {
        Self { d_min, d_max: f64::INFINITY, friedel_mates: None }
    }

    /// Keeps only those with d <= `d_max` in Å.
    #[must_use]
    pub fn d_max(self, d_max: f64) -> Self {
        Self { d_max, ..self }
    }

    /// Whether each acentric reflection is followed by its Friedel mate, as anomalous scattering needs. By
    /// default a loaded model's `unique_reflections` lists the mates if an atom has f'', and a crystal's does not.
    #[must_use]
    pub fn friedel_mates(self, friedel_mates: bool) -> Self {
        Self { friedel_mates: Some(friedel_mates), ..self }
    }

    /// Fails unless the host has room for `bytes` for each reflection. It estimates their number and lists none.
    pub(crate) fn ensure_room(self, crystal: &Crystal, bytes: usize) -> Result<()> {
        let Self { d_min, d_max, friedel_mates } = self;
        ensure_input!(d_min > 0.0, "the resolution must be a positive number of Å, but is {d_min}");
        ensure_input!(d_max >= d_min, "the low-resolution limit must be at least {d_min} Å, but is {d_max}");
        // The lattice points in the shell, over the group's order. That counts centring too, which causes absences.
        let points = 4.0 / 3.0 * PI * (d_min.powi(-3) - d_max.powi(-3)) * crystal.cell().volume();
        let operations = crystal.space_group().operations();
        let has_distinct_mates = friedel_mates == Some(true) || operations.iter().any(Operation::is_inversion);
        let count = points / operations.len() as f64 / if has_distinct_mates { 1.0 } else { 2.0 };
        let what = format!("the {count:.1e} reflections to a resolution of {d_min} Å in this cell");
        ensure_host_room((count * bytes as f64) as usize, what)
    }
}

impl Crystal {
    /// One of each set of equivalent reflections, sorted by h, k and l. Give the resolution d in Å, or a [`UniqueSet`]
    /// for a shell or for Friedel mates. Systematic absences and 0 0 0 are left out.
    pub fn unique_reflections(&self, set: impl Into<UniqueSet>) -> Result<Vec<[i32; 3]>> {
        let set @ UniqueSet { d_min, d_max, friedel_mates } = set.into();
        // Each thread's list grows by doubling, and all are then copied into one.
        set.ensure_room(self, 3 * size_of::<[i32; 3]>())?;
        let shell = d_min * (1.0 - TOLERANCE)..=d_max * (1.0 + TOLERANCE);
        let bounds = self.cell().lengths().map(|length| (length / shell.start()).floor());
        let candidates = (2.0 * bounds[0] + 1.0) * (2.0 * bounds[1] + 1.0) * (bounds[2] + 1.0);
        ensure_supported!(
            candidates <= MAX_CANDIDATES,
            "a resolution of {d_min} Å in this cell spans {candidates:.1e} indices, but at most {MAX_CANDIDATES:.0e} \
             are supported"
        );
        let [h_max, k_max, l_max] = bounds.map(|bound| bound as i32);

        let group = self.space_group();
        let (rotations, is_in_asu) = (group.factored(false).on_reflections, asymmetric_unit(group));
        // The search keeps the equivalent with the greatest l, so it can skip negative l.
        let rank = |&[h, k, l]: &[i32; 3]| (l, h, k);
        let is_wanted = |&hkl: &[i32; 3]| {
            hkl != [0; 3]
                && shell.contains(&self.cell().d_spacing(hkl))
                && equivalents(&rotations, hkl).all(|mate| rank(&mate) <= rank(&hkl))
                && !group.is_absent(hkl)
        };
        let conventional =
            |hkl| equivalents(&rotations, hkl).max_by_key(|mate| (is_in_asu(*mate), rank(mate))).unwrap_or(hkl);
        let plane = |h| (-k_max..=k_max).flat_map(move |k| (0..=l_max).map(move |l| [h, k, l]));
        let mut list: Vec<_> =
            (-h_max..=h_max).into_par_iter().flat_map_iter(|h| plane(h).filter(is_wanted).map(conventional)).collect();
        list.par_sort_unstable();
        if friedel_mates == Some(true) {
            let pair = |&hkl: &[i32; 3]| {
                [hkl, hkl.map(|index| -index)].into_iter().take(2 - usize::from(group.is_centric(hkl)))
            };
            list = list.iter().flat_map(pair).collect();
        }
        Ok(list)
    }
}

impl SpaceGroup {
    /// The list with each acentric reflection h followed by its Friedel mate -h, unless the list already holds that.
    pub fn add_friedel_mates(&self, reflections: &[[i32; 3]]) -> Vec<[i32; 3]> {
        let mut listed: HashSet<_> = reflections.iter().copied().collect();
        let pair = |&hkl: &[i32; 3]| {
            let mate = hkl.map(i32::wrapping_neg);
            [hkl, mate].into_iter().take(1 + usize::from(!self.is_centric(hkl) && listed.insert(mate)))
        };
        reflections.iter().flat_map(pair).collect()
    }

    /// F(-h) / F(h) of a centric reflection: with h R = -h, it is exp(-2 pi i h . t).
    #[cfg_attr(not(feature = "io"), expect(dead_code))]
    pub(crate) fn centric_phase_shift(&self, hkl: [i32; 3]) -> Option<Complex64> {
        let inverts = |operation: &&Operation| operation.rotate_index(hkl) == hkl.map(|index| -i64::from(index));
        let translation = self.operations().iter().find(inverts)?.translation();
        Some(Complex64::cis(-TAU * (0..3).map(|i| f64::from(hkl[i]) * translation[i]).sum::<f64>().fract()))
    }
}

/// The equivalents of a reflection, Friedel mates included.
fn equivalents(rotations: &[Operation], hkl: [i32; 3]) -> impl Iterator<Item = [i32; 3]> {
    let rotated = rotations.iter().map(move |operation| operation.rotate_index(hkl).map(|index| index as i32));
    rotated.flat_map(|mate| [mate, mate.map(|index| -index)])
}

/// The conventional asymmetric unit of the group's Laue class. Of several equivalents in it, the greatest l wins.
fn asymmetric_unit(group: &SpaceGroup) -> fn([i32; 3]) -> bool {
    match group.number().unwrap_or(1) {
        3..=74 => |[_, k, _]| k >= 0,
        75..=88 | 143..=148 | 168..=176 => |[h, k, _]| h >= 0 && k > 0,
        89..=142 | 149..=167 | 177..=194 => |[h, k, _]| h >= k && k >= 0,
        195..=206 => |[h, k, l]| h >= 0 && (l >= h && k > h || l == h && k == h),
        207.. => |[h, k, l]| k >= l && l >= h && h >= 0,
        _ => |_| true,
    }
}
