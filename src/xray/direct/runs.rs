//! Covers points of the reciprocal lattice with runs: rows of evenly spaced points along one axis.
//! `cl/xray/layout.h` draws a run.

use rayon::slice::ParallelSliceMut;

use super::method::Method;
use crate::xray::symmetry::operation::Operation;

/// Up to this size, three indices fit in one sort key, and are exact in `f32`.
pub(super) const MAX_INDEX: i32 = 1_000_000;
const KEY_BITS: u32 = 21;

/// The direction, spacing and greatest length of the runs.
#[derive(Clone, Copy)]
pub(super) struct RunShape {
    pub(super) method: Method,
    pub(super) axis: usize,
    /// The distance between neighbours in a run. Centring can make it 2 or more.
    pub(super) stride: i32,
    /// The most points on each side of a run's centre.
    pub(super) max_steps: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Run {
    /// With the run's axis last.
    pub(super) centre: [f64; 3],
    /// The points on each side of the centre.
    pub(super) steps: usize,
    /// The |l| of a product's first step, and 0 for other methods.
    pub(super) l_start: u32,
}

/// Where a point lies among the runs.
#[derive(Clone, Copy, Default)]
pub(super) struct Position {
    pub(super) run: u32,
    /// 2 step + side, where side is 1 below the centre.
    pub(super) point: u16,
    /// Whether the run holds the point's Friedel mate instead.
    pub(super) is_friedel_mate: bool,
}

/// The distance along an axis between the reflections that these centrings allow.
pub(super) fn stride(axis: usize, centrings: &[Operation]) -> i32 {
    let is_allowed = |&stride: &i32| {
        let step = std::array::from_fn(|i| if i == axis { stride } else { 0 });
        centrings.iter().all(|centring| centring.phase(step) == 0)
    };
    (1..=centrings.len() as i32).find(is_allowed).unwrap_or(1)
}

/// Permutes three values cyclically, so that the one for `axis` is last.
pub(super) fn permuted<T: Copy>(values: [T; 3], axis: usize) -> [T; 3] {
    [1, 2, 0].map(|offset| values[(axis + offset) % 3])
}

impl RunShape {
    /// The greater of the permuted point and its Friedel mate, and whether that is the mate. The comparison starts with
    /// h and k, so the points of one line stay together.
    fn canonical(self, point: [i32; 3]) -> ([i32; 3], bool) {
        let point = permuted(point, self.axis);
        if point < [0; 3] { (point.map(|index| -index), true) } else { (point, false) }
    }

    /// A sort key that orders points by their line, and then along it.
    pub(super) fn key(self, point: [i32; 3]) -> u64 {
        let [h, k, l] = self.canonical(point).0;
        let along = if self.method == Method::Product { self.l_start(l) } else { l };
        [h, k, along].into_iter().fold(0, |key, index| key << KEY_BITS | (index + MAX_INDEX) as u64)
    }

    /// The part of the key that names the line of a reflection's mate. It is linear but for its sign, and so needs no
    /// rotation.
    pub(super) fn line_of_mate(self, operation: &Operation) -> impl Fn([i32; 3]) -> u64 {
        let line = |[h, k, _]: [i64; 3]| (h << KEY_BITS) + k;
        let ([a, b, c], origin) =
            (operation.rotation.map(|row| line(permuted(row, self.axis))), line([MAX_INDEX.into(); 3]));
        move |[h, k, l]| ((a * i64::from(h) + b * i64::from(k) + c * i64::from(l)).abs() + origin) as u64
    }

    /// The start of the range of |l| that holds `l`. All of a product's runs share these ranges, and so one table.
    fn l_start(self, l: i32) -> i32 {
        l.abs() - l.abs() / self.stride % self.max_steps as i32 * self.stride
    }

    /// The runs, and the position of each point. Repeats and Friedel mates share a position.
    pub(super) fn cover(self, points: &[[i32; 3]]) -> (Vec<Run>, Vec<Position>) {
        let mut sorted: Vec<(u64, u32)> = points.iter().map(|&point| self.key(point)).zip(0..).collect();
        sorted.par_sort_unstable();
        let span =
            if self.method == Method::Recurrence { (2 * self.max_steps as u64 - 1) * self.stride as u64 } else { 0 };
        let (mut runs, mut positions, mut rest) = (Vec::new(), vec![Position::default(); points.len()], &sorted[..]);
        while let Some(&(first, member)) = rest.first() {
            let is_within = |&&(key, _): &&(u64, u32)| key >> KEY_BITS == first >> KEY_BITS && key - first <= span;
            let members;
            (members, rest) = rest.split_at(rest.iter().take_while(is_within).count());
            let [h, k, l] = self.canonical(points[member as usize]).0;
            let length = (members[members.len() - 1].0 - first) as i32 / self.stride + 1;
            let (centre, l_start) = match self.method {
                Method::Product => (0, self.l_start(l)),
                _ => (l + length / 2 * self.stride, 0),
            };

            let mut steps = 0;
            for &(_, member) in members {
                let ([.., l], is_friedel_mate) = self.canonical(points[member as usize]);
                let step = match self.method {
                    Method::Product => (l.abs() - l_start) / self.stride,
                    _ => (l - centre).abs() / self.stride - i32::from(l < centre),
                };
                let point = 2 * step as u16 + u16::from(l < centre);
                positions[member as usize] = Position { run: runs.len() as u32, point, is_friedel_mate };
                steps = steps.max(step as usize + 1);
            }
            runs.push(Run { centre: [h, k, centre].map(f64::from), steps, l_start: l_start as u32 });
        }
        (runs, positions)
    }
}
