//! Covers a list of reflections with runs: evenly spaced indices along one axis.

use rayon::slice::ParallelSliceMut;

use super::Operation;
use super::reflections::Present;

/// Three indices then fit in one sort key, and are exact in `f32`.
pub(super) const LARGEST_INDEX: i32 = 1_000_000;
const KEY_BITS: u32 = 21;

/// The lengths that plans choose among.
const RUN_LENGTHS: [usize; 6] = [4, 8, 12, 16, 24, 32];

#[derive(Clone, Copy)]
pub(super) struct Direction {
    pub(super) axis: usize,
    /// The distance between the reflections that centring leaves on a line.
    pub(super) stride: u64,
}

pub(super) struct RunCount {
    pub(super) length: usize,
    pub(super) runs: usize,
}

/// Where a reflection lies among the runs.
pub(super) struct Place {
    /// Its index in the list that was covered.
    pub(super) reflection: usize,
    pub(super) run: usize,
    /// 0 for a run's start, which is always one of the list's reflections.
    pub(super) step: usize,
}

impl Direction {
    pub(super) fn along(axis: usize, centrings: &[Operation]) -> Self {
        let is_allowed = |&stride: &i32| {
            let step = std::array::from_fn(|i| if i == axis { stride } else { 0 });
            centrings.iter().all(|centring| centring.phase_turns(step) == 0.0)
        };
        Self { axis, stride: (1..=centrings.len() as i32).find(is_allowed).unwrap_or(1) as u64 }
    }

    pub(super) fn count_runs(self, reflections: &[Present]) -> Vec<RunCount> {
        let sorted = self.sorted(reflections);
        let count =
            |length| RunCount { length, runs: self.walk(&sorted, length).last().map_or(0, |place| place.run + 1) };
        RUN_LENGTHS.map(count).into()
    }

    /// The place of each reflection, in the order of the runs.
    pub(super) fn cover(self, reflections: &[Present], length: usize) -> Vec<Place> {
        self.walk(&self.sorted(reflections), length).collect()
    }

    /// Keys that put each line's reflections together and in order, with the reflections' indices.
    fn sorted(self, reflections: &[Present]) -> Vec<(u64, usize)> {
        let field = |hkl: [f64; 3], offset: usize| (hkl[(self.axis + offset) % 3] + f64::from(LARGEST_INDEX)) as u64;
        let key = |hkl| (field(hkl, 1) << (2 * KEY_BITS)) | (field(hkl, 2) << KEY_BITS) | field(hkl, 0);
        let mut keys: Vec<_> = reflections.iter().map(|reflection| key(reflection.hkl)).zip(0..).collect();
        keys.par_sort_unstable();
        keys
    }

    fn walk(self, sorted: &[(u64, usize)], length: usize) -> impl Iterator<Item = Place> {
        let mut start = sorted.first().map_or(0, |first| first.0);
        let mut run = 0;
        sorted.iter().map(move |&(key, reflection)| {
            let distance = key - start;
            if key >> KEY_BITS != start >> KEY_BITS || distance >= length as u64 * self.stride {
                (start, run) = (key, run + 1);
            }
            Place { reflection, run, step: ((key - start) / self.stride) as usize }
        })
    }
}
