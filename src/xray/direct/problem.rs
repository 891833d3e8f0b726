//! A checked list of reflections, with what plans need to know about it.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::method::Method;
use super::runs::{MAX_INDEX, RunShape, stride};
use crate::Result;
use crate::driver::{ensure_host_room, index_u32};
use crate::xray::symmetry::crystal::Crystal;
use crate::xray::symmetry::matrix::dot;
use crate::xray::symmetry::operation::Operation;
use crate::xray::symmetry::reflections::Reflections;
use crate::xray::symmetry::space_group::Factored;

/// The most mates in one batch of reflections. The batch's partial sums then stay under about 200 MiB.
pub(super) const MAX_POINTS: usize = 3 << 20;
/// The peak host memory for each reflection, from `pin` to the result. It includes a CPU device's arrays.
pub(in crate::xray) const HOST_BYTES_PER_REFLECTION: usize = 200;
/// Runs are estimated from a sample of whole lines with about this many points.
const SAMPLE_POINTS: usize = 1 << 14;
/// The most steps in a run of that sample.
const SAMPLE_STEPS: usize = 16;

/// The reflections that are not systematically absent, each with its index in the caller's list.
pub(in crate::xray) enum Present {
    Indices(Vec<([i32; 3], u32)>),
    Points(Vec<[f64; 3]>),
}

/// An estimate of the runs that one method needs along one axis.
pub(super) struct RunEstimate {
    pub(super) method: Method,
    pub(super) axis: usize,
    pub(super) runs: usize,
    /// Summed over the runs.
    pub(super) steps: usize,
    pub(super) max_steps: usize,
    pub(super) l_ranges: usize,
}

/// A checked list of reflections.
pub struct Problem {
    pub(in crate::xray) crystal: Crystal,
    pub(in crate::xray) atoms: usize,
    /// Whether too few atoms were isotropic at `pin` to be worth a product of their own. It guides only the plan.
    pub(super) is_mostly_anisotropic: bool,
    /// The length of the caller's list, absences included.
    pub(in crate::xray) reflections: usize,
    pub(in crate::xray) present: Present,
    /// The highest resolution of the present reflections, in Å.
    pub(in crate::xray) d_min: f64,
    /// Whether the mates of all reflections fit in one batch, so that the atoms need no images.
    pub(super) mates_fit: bool,
    /// For plans that use images only if the mates do not fit. The plain method's estimate is first.
    pub(super) estimates: Vec<RunEstimate>,
}

impl Problem {
    pub(in crate::xray) fn new(
        crystal: &Crystal,
        atoms: usize,
        is_mostly_anisotropic: bool,
        reflections: Reflections<'_>,
    ) -> Result<Self> {
        let count = reflections.len();
        ensure_host_room(count.saturating_mul(HOST_BYTES_PER_REFLECTION), format_args!("{count} reflections"))?;
        let (group, points) = (crystal.space_group(), reflections.to_points());
        index_u32(count, "the number of reflections")?;
        let size = |hkl: &[f64; 3]| hkl.iter().map(|index| index.abs()).max_by(f64::total_cmp).unwrap_or(0.0);
        for (index, hkl) in points.iter().enumerate() {
            let is_valid = size(hkl) <= f64::from(MAX_INDEX);
            ensure_input!(is_valid, "indices must lie within ±{MAX_INDEX}, but reflection {index} is {hkl:?}");
        }

        let (present, mates_fit) = match reflections {
            Reflections::Points(_) => (Present::Points(points), false),
            Reflections::Indices(list) => {
                let numbered = list.par_iter().copied().zip(0..count as u32);
                let present: Vec<_> = numbered.filter(|&(hkl, _)| !group.is_absent(hkl)).collect();
                let rotations = group.factored(false).on_reflections;
                let norm =
                    |operation: &Operation| operation.rotation.as_flattened().iter().map(|r| r.abs()).sum::<i64>();
                let max_mate_index =
                    points.iter().map(size).fold(0.0, f64::max) * rotations.iter().map(norm).max().unwrap_or(1) as f64;
                let mates_fit = present.len() * rotations.len() <= MAX_POINTS && max_mate_index <= f64::from(MAX_INDEX);
                (Present::Indices(present), mates_fit)
            }
        };
        let d_star_sq = |hkl| crystal.cell().inverse_d_squared(hkl);
        let largest = match &present {
            Present::Indices(list) => list.iter().map(|(hkl, _)| d_star_sq(hkl.map(f64::from))).fold(0.0, f64::max),
            Present::Points(list) => list.iter().copied().map(d_star_sq).fold(0.0, f64::max),
        };
        let mut problem = Self {
            crystal: crystal.clone(),
            atoms,
            is_mostly_anisotropic,
            reflections: count,
            present,
            d_min: largest.sqrt().recip(),
            mates_fit,
            estimates: Vec::new(),
        };
        let symmetry = problem.symmetry(!mates_fit);

        let along_axes = (0..3).flat_map(|axis| [(Method::Recurrence, axis), (Method::Product, axis)]);
        let options: Vec<_> = [(Method::Plain, 0)]
            .into_iter()
            .chain(along_axes.filter(|&(method, axis)| problem.allows(method, axis)))
            .collect();
        problem.estimates =
            options.into_par_iter().map(|(method, axis)| problem.estimate(&symmetry, method, axis)).collect();
        Ok(problem)
    }

    pub(in crate::xray) fn is_on_lattice(&self) -> bool {
        matches!(self.present, Present::Indices(_))
    }

    /// How the operations are divided between atoms and reflections.
    pub(in crate::xray) fn symmetry(&self, on_atoms: bool) -> Factored {
        let group = self.crystal.space_group();
        if self.is_on_lattice() { group.factored(on_atoms) } else { group.unfactored() }
    }

    pub(super) fn images_per_atom(&self, on_atoms: bool) -> usize {
        self.symmetry(on_atoms).on_atoms.len()
    }

    pub(super) fn allows(&self, method: Method, axis: usize) -> bool {
        let axes = self.crystal.cell().reciprocal_axes();
        let is_normal_to = |other: usize| {
            let (a, b) = (axes[axis], axes[(axis + other) % 3]);
            dot(a, b).abs() <= 1e-15 * (dot(a, a) * dot(b, b)).sqrt()
        };
        match method {
            Method::Plain => true,
            Method::Density => false,
            Method::Recurrence => self.is_on_lattice(),
            Method::Product => {
                self.is_on_lattice() && !self.is_mostly_anisotropic && is_normal_to(1) && is_normal_to(2)
            }
        }
    }

    fn estimate(&self, symmetry: &Factored, method: Method, axis: usize) -> RunEstimate {
        let Present::Indices(present) = &self.present else {
            let runs = self.reflections;
            return RunEstimate { method, axis, runs, steps: runs, max_steps: 1, l_ranges: 1 };
        };
        let shape = RunShape { method, axis, stride: stride(axis, &symmetry.centrings), max_steps: SAMPLE_STEPS };
        let count = present.len() * symmetry.on_reflections.len();
        // A multiplicative hash picks the lines.
        let (mut sample, share) = (Vec::new(), u64::MAX / count.div_ceil(SAMPLE_POINTS).max(1) as u64);
        for operation in &symmetry.on_reflections {
            let line = shape.line_of_mate(operation);
            let drawn = present.iter().filter(|&&(hkl, _)| line(hkl).wrapping_mul(0x9e37_79b9_7f4a_7c15) <= share);
            sample.extend(drawn.map(|&(hkl, _)| operation.rotate_index(hkl).map(|index| index as i32)));
        }
        if sample.is_empty() {
            sample.extend(mates(present, &symmetry.on_reflections).map(|(point, _)| point).take(SAMPLE_POINTS));
        }
        let runs = shape.cover(&sample).0;
        let scaled = |found: usize| found * count / sample.len().max(1);
        RunEstimate {
            method,
            axis,
            runs: scaled(runs.len()),
            steps: scaled(runs.iter().map(|run| run.steps).sum()),
            max_steps: runs.iter().map(|run| run.steps).max().unwrap_or(1),
            l_ranges: runs.iter().map(|run| run.l_start).collect::<BTreeSet<_>>().len(),
        }
    }
}

/// Each reflection's mate h R and phase shift h . t, as [operation][reflection].
pub(super) fn mates<'a>(
    reflections: &'a [([i32; 3], u32)],
    operations: &'a [Operation],
) -> impl Iterator<Item = ([i32; 3], u32)> + 'a {
    let mate =
        |operation: &Operation, hkl| (operation.rotate_index(hkl).map(|index| index as i32), operation.phase(hkl));
    operations.iter().flat_map(move |operation| reflections.iter().map(move |&(hkl, _)| mate(operation, hkl)))
}
