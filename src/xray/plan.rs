//! Chooses the runs, the vectors and the split over atoms.

use std::fmt;

use super::reflections::Problem;
use crate::{Properties, Real};

/// How the sum is arranged. All plans agree to the working precision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plan {
    /// Reflections in a run, along which each term follows from the one before. 1 is the plain sum.
    pub run: usize,
    /// The index that changes along a run: 0, 1 or 2 for h, k or l.
    pub axis: usize,
    /// Runs in a work-item's vector: 1 for GPUs.
    pub width: usize,
    /// The most atoms, counting each symmetry image, that one work-item sums.
    pub segment: usize,
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.run, ["h", "k", "l"].get(self.axis)) {
            (2.., Some(axis)) => write!(f, "runs of {} along {axis}", self.run)?,
            _ => f.write_str("one sine a term")?,
        }
        if self.width > 1 {
            write!(f, ", vectors of {}", self.width)?;
        }
        write!(f, ", segments of {}", self.segment)
    }
}

/// Multiply-adds, counted in `cl/xray/sum_runs.cl`: for a plain term, a run's first term, and each later one.
const PLAIN_COST: usize = 52;
const FIRST_COST: usize = 76;
const LATER_COST: usize = 6;
/// Shorter segments spend their time storing sums.
const SHORTEST_SEGMENT: usize = 32;
/// One work-item adds up a reflection's segments, so their number is bounded even if the device is not yet full.
const MOST_SEGMENTS: usize = 2048;

pub(super) fn candidates<T: Real>(device: &Properties, problem: &Problem) -> Vec<Plan> {
    // Two vectors in flight hide the latency of the recurrence.
    let vectors = (2 * device.vector_width::<T>()).min(16);
    let widths = if device.is_cpu() { [vectors, 1] } else { [1, vectors] };

    let mut plans = Vec::new();
    for width in widths {
        let plan = |run, axis, runs| Plan { run, axis, width, segment: segment::<T>(device, problem, runs, width) };
        // A GPU keeps a run's sums in registers. On an H100, 3wip in f64 took 2.7, 2.3 and 2.5 ms with 16, 24 and 32.
        let longest = if width == 1 && T::BITS == 64 { 24 } else { 32 };
        let options = problem
            .directions
            .iter()
            .flat_map(|(direction, counts)| counts.iter().map(|count| (direction.axis, count)));
        let cheapest = options
            .filter(|(_, count)| count.length <= longest)
            .map(|(axis, count)| {
                (count.runs * (FIRST_COST + LATER_COST * (count.length - 1)), count.length, axis, count.runs)
            })
            .min();
        let plain = plan(1, 0, problem.present.len());
        match cheapest {
            Some((cost, length, axis, runs)) if cost < problem.present.len() * PLAIN_COST => {
                plans.extend([plan(length, axis, runs), plain]);
            }
            _ => plans.push(plain),
        }
    }
    let general = Plan { run: 1, axis: 0, width: 1, segment: segment::<T>(device, problem, problem.present.len(), 1) };
    if plans.last() != Some(&general) {
        plans.push(general);
    }
    plans
}

/// Splits the atoms until the device has work for several rounds.
fn segment<T: Real>(device: &Properties, problem: &Problem, runs: usize, width: usize) -> usize {
    let wanted_items = device.compute_units * if device.is_cpu() { 16 } else { 2048 };
    let segments = wanted_items.div_ceil(runs.div_ceil(width).max(1)).min(MOST_SEGMENTS);
    // A longer plain sum loses accuracy in f32, where F(0 0 0) adds equal terms; on a CPU it would leave the cache.
    let longest = if T::BITS == 32 || device.is_cpu() { 512 } else { 4096 };
    problem.images.div_ceil(segments.max(1)).clamp(SHORTEST_SEGMENT, longest)
}
