//! Covers points of the reciprocal lattice with runs: evenly spaced points along one axis.

use rayon::slice::ParallelSliceMut;

use super::plan::Method;
use crate::xray::symmetry::operation::Operation;

/// Three indices then fit in one sort key, and are exact in `f32`.
pub(crate) const LARGEST_INDEX: i32 = 1_000_000;
const KEY_BITS: u32 = 21;

/// What decides which points share a run.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub(super) method: Method,
    pub(crate) axis: usize,
    /// The distance between the points that centring leaves on a line.
    pub(super) stride: i32,
    /// The most points on each side of a run's centre.
    pub(super) arm: usize,
}

/// `Tile` in `cl/xray/layout.h` describes a run.
#[derive(Clone, Copy)]
pub(crate) struct Run {
    /// With the run's axis last.
    pub(super) centre: [f64; 3],
    pub(super) arm: usize,
    /// A product's arms begin at plus and minus this.
    pub(crate) start: u32,
}

/// Where a point lies among the runs.
#[derive(Clone, Copy, Default)]
pub(crate) struct Place {
    pub(crate) run: u32,
    /// Twice the step along the arm, plus 1 on the lower arm.
    pub(crate) point: u16,
    /// Whether the run holds the point's Friedel mate in its stead.
    pub(super) is_mirrored: bool,
}

/// The distance along an axis between the reflections that these centrings allow.
pub(super) fn stride(axis: usize, centrings: &[Operation]) -> i32 {
    let is_allowed = |&stride: &i32| {
        let step = std::array::from_fn(|i| if i == axis { stride } else { 0 });
        centrings.iter().all(|centring| centring.phase(step) == 0)
    };
    (1..=centrings.len() as i32).find(is_allowed).unwrap_or(1)
}

/// The same three values, with that of `axis` last.
pub(crate) fn turned<T: Copy>(values: [T; 3], axis: usize) -> [T; 3] {
    [1, 2, 0].map(|offset| values[(axis + offset) % 3])
}

impl Shape {
    /// The point or its Friedel mate, turned, and whether it is the mate. Whole lines go to the same side.
    fn folded(self, point: [i32; 3]) -> ([i32; 3], bool) {
        let point = turned(point, self.axis);
        if point < [0; 3] { (point.map(|index| -index), true) } else { (point, false) }
    }

    /// Puts each line's points together and in order.
    pub(crate) fn key(self, point: [i32; 3]) -> u64 {
        let [h, k, l] = self.folded(point).0;
        let along = if self.method == Method::Product { self.band_start(l) } else { l };
        [h, k, along].into_iter().fold(0, |key, index| key << KEY_BITS | (index + LARGEST_INDEX) as u64)
    }

    pub(crate) fn line(self, point: [i32; 3]) -> u64 {
        self.key(point) >> KEY_BITS
    }

    /// Products begin at fixed values of |l|, so that the runs of all lines share a few rows of one table.
    fn band_start(self, l: i32) -> i32 {
        l.abs() - l.abs() / self.stride % self.arm as i32 * self.stride
    }

    /// The runs, and the place of each point. Repeats and Friedel mates share a place.
    pub(super) fn cover(self, points: &[[i32; 3]]) -> (Vec<Run>, Vec<Place>) {
        let mut sorted: Vec<(u64, u32)> = points.iter().map(|&point| self.key(point)).zip(0..).collect();
        sorted.par_sort_unstable();
        let reach = if self.method == Method::Recurrence { (2 * self.arm as u64 - 1) * self.stride as u64 } else { 0 };
        let (mut runs, mut places, mut rest) = (Vec::new(), vec![Place::default(); points.len()], &sorted[..]);
        while let Some(&(first, member)) = rest.first() {
            let is_within = |&&(key, _): &&(u64, u32)| key >> KEY_BITS == first >> KEY_BITS && key - first <= reach;
            let members;
            (members, rest) = rest.split_at(rest.iter().take_while(is_within).count());
            let [h, k, l] = self.folded(points[member as usize]).0;
            let length = (members[members.len() - 1].0 - first) as i32 / self.stride + 1;
            let (centre, start) = match self.method {
                Method::Product => (0, self.band_start(l)),
                _ => (l + length / 2 * self.stride, 0),
            };

            let mut arm = 0;
            for &(_, member) in members {
                let ([.., l], is_mirrored) = self.folded(points[member as usize]);
                let step = match self.method {
                    Method::Product => (l.abs() - start) / self.stride,
                    _ => (l - centre).abs() / self.stride - i32::from(l < centre),
                };
                let point = 2 * step as u16 + u16::from(l < centre);
                places[member as usize] = Place { run: runs.len() as u32, point, is_mirrored };
                arm = arm.max(step as usize + 1);
            }
            runs.push(Run { centre: [h, k, centre].map(f64::from), arm, start: start as u32 });
        }
        (runs, places)
    }
}
