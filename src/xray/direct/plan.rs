//! Chooses the method, the runs, the vectors and the split over atoms.

use std::fmt;

use super::images::SLAB_IMAGES;
use super::problem::{Coverage, Problem};
use crate::{Properties, Real, Result};

/// How the terms are found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// A sine and an exponential for each term. For any points.
    Plain,
    /// Along a run of reflections, each term follows from the one before. For integer reflections.
    Recurrence,
    /// Along a run, the sum is a matrix product. For isotropic atoms and an axis perpendicular to the other two.
    Product,
}

/// How the sum is arranged. All plans agree to the working precision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plan {
    /// How the terms are found.
    pub method: Method,
    /// The index that changes along a run: 0, 1 or 2 for h, k or l.
    pub axis: usize,
    /// The most reflections in a run: a multiple of 8, or 1 for the plain method.
    pub run: usize,
    /// Runs in a work-item's vector: 1 for GPUs.
    pub width: usize,
    /// The most atoms, counting each image, that one work-item sums.
    pub segment: usize,
    /// Whether the operations make images of the atoms. If not they make mates of the reflections, which gives longer
    /// runs but takes memory for each mate.
    pub images: bool,
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let axis = ["h", "k", "l"].get(self.axis).unwrap_or(&"?");
        match self.method {
            Method::Plain => f.write_str("one sine a term")?,
            Method::Recurrence => write!(f, "recurrence in runs of {} along {axis}", self.run)?,
            Method::Product => write!(f, "product in runs of {} along {axis}", self.run)?,
        }
        if self.width > 1 {
            write!(f, ", vectors of {}", self.width)?;
        }
        write!(f, ", segments of {} {}", self.segment, if self.images { "images" } else { "atoms" })
    }
}

/// The work-items that share a tile of runs on a GPU.
pub(crate) const GROUP_SIZE: usize = 64;
/// Shorter segments spend their time storing sums.
const SHORTEST_SEGMENT: usize = 32;
/// In one slab.
const MOST_SEGMENTS: usize = 8192;

impl Method {
    /// The multiply-adds for one image, as counted in `cl/xray`, along runs whose arms add up to `steps`.
    pub(crate) fn cost(self, runs: usize, steps: usize) -> usize {
        match self {
            Self::Plain => 48 * runs,
            Self::Recurrence => 76 * runs + 12 * steps,
            Self::Product => 44 * runs + 4 * steps,
        }
    }
}

impl Coverage {
    /// The multiply-adds for one image, with the runs that fill up the tiles and a product's table.
    fn cost(&self, width: usize) -> usize {
        let tile = if width == 1 && self.method != Method::Plain { GROUP_SIZE } else { width };
        let padded = self.runs.next_multiple_of(tile * self.bands.max(1));
        let table = if self.method == Method::Product { Method::Plain.cost(16 * self.bands * width, 0) } else { 0 };
        self.method.cost(padded, self.steps * padded / self.runs.max(1)) + table
    }
}

impl Plan {
    pub(super) fn arm(&self) -> usize {
        self.run.div_ceil(2)
    }

    pub(crate) fn check(&self, problem: &Problem) -> Result<()> {
        let is_run_valid = match self.method {
            Method::Plain => self.run == 1,
            _ => self.run.is_multiple_of(8) && (8..=if self.width == 1 { 64 } else { 128 }).contains(&self.run),
        };
        ensure_supported!(
            is_run_valid && self.axis < 3 && [1, 2, 4, 8, 16].contains(&self.width) && self.segment > 0,
            "plan `{self}` has a size out of range"
        );
        ensure_supported!(
            problem.is_on_lattice() || self.method == Method::Plain && self.images,
            "plan `{self}` needs integer reflections"
        );
        ensure_supported!(
            problem.allows(self.method, self.axis),
            "plan `{self}` needs isotropic atoms and an axis perpendicular to the other two"
        );
        ensure_supported!(self.images || problem.mates_fit, "plan `{self}` cannot hold the mates of these reflections");
        Ok(())
    }
}

pub(crate) fn candidates<T: Real>(device: &Properties, problem: &Problem) -> Vec<Plan> {
    let plain = &problem.coverages[0];
    let mut plans = Vec::new();
    for has_vectors in [device.is_cpu(), !device.is_cpu()] {
        // Two vectors in flight hide the polynomials' latency; the recurrence takes two atoms abreast instead.
        let width = |method| match method {
            _ if !has_vectors => 1,
            Method::Recurrence => device.vector_width::<T>(),
            _ => (2 * device.vector_width::<T>()).min(16),
        };
        let cost = |coverage: &&Coverage| coverage.cost(width(coverage.method));
        let mut cheapest: Vec<_> = [Method::Plain, Method::Recurrence, Method::Product]
            .into_iter()
            .filter_map(|method| problem.coverages.iter().filter(|coverage| coverage.method == method).min_by_key(cost))
            .collect();
        cheapest.sort_by_key(cost);
        plans.extend(cheapest.iter().map(|coverage| plan::<T>(device, problem, coverage, width(coverage.method))));
    }
    let general = Plan { images: true, ..plan::<T>(device, problem, plain, 1) };
    plans.extend([Plan { images: true, ..plans[0] }].into_iter().filter(|_| problem.mates_fit));
    plans.retain(|plan| *plan != general);
    plans.push(general);
    plans
}

fn plan<T: Real>(device: &Properties, problem: &Problem, coverage: &Coverage, width: usize) -> Plan {
    let arm = match coverage.method {
        // A GPU keeps an arm's sums in registers.
        _ if width == 1 => coverage.longest_arm.next_multiple_of(8).min(16),
        _ if coverage.longest_arm < 16 => 16,
        // In f32 the recurrence drifts with the square of its length.
        Method::Recurrence if T::BITS == 32 => 32,
        _ => 48,
    };
    let images = !problem.mates_fit;

    // Split the atoms until the device has work for several rounds.
    let wanted_items = device.compute_units * if device.is_cpu() { 16 } else { 2048 };
    let segments = wanted_items.div_ceil(coverage.runs.div_ceil(width).max(1)).min(MOST_SEGMENTS);
    // A longer plain sum loses accuracy in f32, where F(0 0 0) adds equal terms; on a CPU it would leave the cache.
    let longest = if T::BITS == 32 || device.is_cpu() { 512 } else { 4096 };
    let slab = (problem.atoms * problem.symmetry(images).on_atoms.len()).min(SLAB_IMAGES);
    let segment = slab.div_ceil(segments.max(1)).clamp(SHORTEST_SEGMENT, longest);
    let run = if coverage.method == Method::Plain { 1 } else { 2 * arm };
    Plan { method: coverage.method, axis: coverage.axis, run, width, segment, images }
}
