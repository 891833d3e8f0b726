//! Chooses the method, the runs' axis and length, the vector width and the split over atoms.

use std::fmt;

use super::method::Method;
use super::problem::{Problem, RunEstimate};
use crate::driver::index_u32;
use crate::{Properties, Real, Result};

/// How the sum is arranged. All plans agree to the working precision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plan {
    /// How the terms are computed.
    pub method: Method,
    /// The index that changes along a run: 0, 1 or 2 for h, k or l.
    pub axis: usize,
    /// The most reflections in a run: a multiple of 8, or 1 for the plain method.
    pub run: usize,
    /// Runs in a work-item's vector: 1 for GPUs.
    pub width: usize,
    /// The most atoms, counting each image, that one work-item sums.
    pub segment: usize,
    /// Whether the symmetry operations are applied to the atoms, to make images of them. Otherwise they are applied to
    /// the reflections, which gives longer runs but takes memory for each symmetry mate.
    pub images: bool,
    /// The density's points along each edge of the cell, and zeros for a direct sum. Of the other sizes, the density
    /// has only `width`, which counts points.
    pub grid: [usize; 3],
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let axis = ["h", "k", "l"].get(self.axis).unwrap_or(&"?");
        match self.method {
            Method::Plain => f.write_str("one sine a term")?,
            Method::Density => write!(f, "density on {} x {} x {} points", self.grid[0], self.grid[1], self.grid[2])?,
            Method::Recurrence => write!(f, "recurrence in runs of {} along {axis}", self.run)?,
            Method::Product => write!(f, "product in runs of {} along {axis}", self.run)?,
        }
        if self.width > 1 {
            write!(f, ", vectors of {}", self.width)?;
        }
        if self.method == Method::Density {
            return Ok(());
        }
        write!(f, ", segments of {} {}", self.segment, if self.images { "images" } else { "atoms" })
    }
}

/// The work-items that share a tile of runs on a GPU.
pub(super) const GROUP_SIZE: usize = 64;
/// Shorter segments spend their time storing sums.
pub(super) const MIN_SEGMENT_IMAGES: usize = 32;
const MAX_SLAB_SEGMENTS: usize = 8192;
/// A slab is the images that are on the device at one time.
pub(super) const MAX_SLAB_IMAGES: usize = 1 << 18;

impl RunEstimate {
    /// The multiply-adds for one image, including the runs that pad the tiles, and a product's table.
    fn cost(&self, width: usize) -> usize {
        let tile = if width == 1 && self.method != Method::Plain { GROUP_SIZE } else { width };
        let padded = self.runs.next_multiple_of(tile * self.l_ranges.max(1));
        let table = if self.method == Method::Product { Method::Plain.cost(16 * self.l_ranges * width, 0) } else { 0 };
        self.method.cost(padded, self.steps * padded / self.runs.max(1)) + table
    }
}

impl Plan {
    /// The multiply-adds of the direct sum for F, if the problem has an estimate for this plan.
    pub(in crate::xray) fn cost(&self, problem: &Problem) -> Option<f64> {
        let estimate = problem.estimates.iter().find(|found| (found.method, found.axis) == (self.method, self.axis))?;
        Some(estimate.cost(self.width) as f64 * problem.atoms as f64 * problem.images_per_atom(self.images) as f64)
    }

    /// The most points on each side of a run's centre.
    pub(super) fn max_steps(&self) -> usize {
        self.run.div_ceil(2)
    }

    pub(in crate::xray) fn check(&self, problem: &Problem) -> Result<()> {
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
        let images = problem.atoms.saturating_mul(3 * problem.images_per_atom(self.images));
        index_u32(images, "three times the number of atoms times operations").map(drop)
    }
}

/// Each method along its cheapest axis, the cheapest first: for this kind of device, then for the other kind. Then come
/// the best plan with images, and the general one.
pub(in crate::xray) fn candidates<T: Real>(device: &Properties, problem: &Problem) -> Vec<Plan> {
    let mut plans = Vec::new();
    for has_vectors in [device.is_cpu(), !device.is_cpu()] {
        // Two vectors in flight hide the polynomials' latency; the recurrence interleaves two images instead.
        let width = |method| match method {
            _ if !has_vectors => 1,
            Method::Recurrence => device.vector_width::<T>(),
            _ => (2 * device.vector_width::<T>()).min(16),
        };
        let cost = |estimate: &&RunEstimate| estimate.cost(width(estimate.method));
        let mut cheapest: Vec<_> = [Method::Plain, Method::Recurrence, Method::Product]
            .into_iter()
            .filter_map(|method| problem.estimates.iter().filter(|estimate| estimate.method == method).min_by_key(cost))
            .collect();
        cheapest.sort_by_key(cost);
        plans.extend(cheapest.iter().map(|estimate| plan::<T>(device, problem, estimate, width(estimate.method))));
    }
    let general = Plan { images: true, ..plan::<T>(device, problem, &problem.estimates[0], 1) };
    plans.extend([Plan { images: true, ..plans[0] }].into_iter().filter(|_| problem.mates_fit));
    plans.retain(|plan| *plan != general);
    plans.push(general);
    plans
}

fn plan<T: Real>(device: &Properties, problem: &Problem, estimate: &RunEstimate, width: usize) -> Plan {
    // A GPU keeps a run's sums in registers. Those of 16 steps in f64 are too many for AMD's.
    let is_tight = T::BITS == 64 && !device.is_cpu() && device.nvidia_capability.is_none();
    let max_steps = match estimate.method {
        _ if width == 1 => estimate.max_steps.next_multiple_of(8).min(if is_tight { 12 } else { 16 }),
        _ if estimate.max_steps < 16 => 16,
        // In f32 the recurrence drifts with the square of its length.
        Method::Recurrence if T::BITS == 32 => 32,
        _ => 48,
    };
    let images = !problem.mates_fit;

    // Split the atoms until there are work-items to fill the device several times.
    let wanted_items = device.compute_units * if device.is_cpu() { 16 } else { 2048 };
    let segments = wanted_items.div_ceil(estimate.runs.div_ceil(width).max(1)).min(MAX_SLAB_SEGMENTS);
    // A segment's sum is not compensated, so a long one loses accuracy in f32. On a CPU it would overflow the cache.
    let longest = if T::BITS == 32 || device.is_cpu() { 512 } else { 4096 };
    let slab = (problem.atoms * problem.images_per_atom(images)).min(MAX_SLAB_IMAGES);
    let segment = slab.div_ceil(segments.max(1)).clamp(MIN_SEGMENT_IMAGES, longest);
    let run = if estimate.method == Method::Plain { 1 } else { 2 * max_steps };
    Plan { method: estimate.method, axis: estimate.axis, run, width, segment, images, grid: [0; 3] }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DeviceKind;
    use crate::xray::{Crystal, Reflections, UnitCell};

    fn cpu() -> Properties {
        Properties { kind: DeviceKind::Cpu, compute_units: 2, vector_width_f32: 8, ..Properties::default() }
    }

    fn crystal(symbol: &str, angles: [f64; 3]) -> Crystal {
        Crystal::from_symbol(UnitCell::new([40.0, 50.0, 60.0], angles).unwrap(), symbol).unwrap()
    }

    /// 20,000 atoms at every `step`-th unique reflection to 1.5 Å.
    fn problem(crystal: &Crystal, is_anisotropic: bool, step: usize) -> Problem {
        let reflections: Vec<_> = crystal.unique_reflections(1.5).unwrap().into_iter().step_by(step).collect();
        Problem::new(crystal, 20_000, is_anisotropic, (&reflections).into()).unwrap()
    }

    #[test]
    fn the_method_follows_the_cell_the_atoms_and_the_density_of_the_list() {
        let (monoclinic, triclinic) = (crystal("P 21", [90.0, 105.0, 90.0]), crystal("P 1", [80.0, 105.0, 95.0]));
        for device in [cpu(), Properties::default()] {
            let best = |problem| candidates::<f64>(&device, &problem)[0];
            let product = best(problem(&monoclinic, false, 1));
            assert_eq!((product.method, product.axis, product.images), (Method::Product, 1, false));
            assert_eq!(best(problem(&monoclinic, true, 1)).method, Method::Recurrence);
            assert_eq!(best(problem(&triclinic, false, 1)).method, Method::Recurrence);
            assert_eq!(best(problem(&triclinic, false, 211)).method, Method::Plain);
        }
    }

    #[test]
    fn a_cpu_takes_vectors_and_long_runs_and_f32_shortens_the_recurrence() {
        let problem = problem(&crystal("P 1", [80.0, 105.0, 95.0]), false, 1);
        let sizes = |plans: Vec<Plan>| (plans[0].width, plans[0].run);
        assert_eq!(sizes(candidates::<f64>(&cpu(), &problem)), (4, 96));
        assert_eq!(sizes(candidates::<f32>(&cpu(), &problem)), (8, 64));
        let nvidia = Properties { nvidia_capability: Some((9, 0)), ..Properties::default() };
        assert_eq!(sizes(candidates::<f64>(&nvidia, &problem)), (1, 32));
        assert_eq!(sizes(candidates::<f64>(&Properties::default(), &problem)), (1, 24));
        assert_eq!(candidates::<f64>(&cpu(), &problem)[0].segment, 512);
    }

    #[test]
    fn every_candidate_is_valid_and_the_general_plan_is_last() {
        let crystal = crystal("C 2", [90.0, 105.0, 90.0]);
        let off_lattice = Problem::new(&crystal, 5, false, Reflections::Points(&[[0.5; 3]])).unwrap();
        for problem in [problem(&crystal, false, 1), off_lattice] {
            let plans = candidates::<f32>(&cpu(), &problem);
            plans.iter().for_each(|plan| plan.check(&problem).unwrap());
            assert!(matches!(plans.last(), Some(Plan { method: Method::Plain, width: 1, images: true, .. })));
        }
    }
}
