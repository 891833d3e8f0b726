//! A checked list of reflections, with what plans need to know about it.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::plan::Method;
use super::reflections::Reflections;
use super::runs::{LARGEST_INDEX, Shape, stride};
use crate::Result;
use crate::driver::{ensure_host_room, index_u32};
use crate::xray::symmetry::crystal::Crystal;
use crate::xray::symmetry::matrix::{apply, dot, transpose};
use crate::xray::symmetry::operation::Operation;
use crate::xray::symmetry::space_group::Factored;

/// The most points that are covered with runs at once. Their partial sums then stay under about 200 MiB.
pub(crate) const MOST_POINTS: usize = 3 << 20;
/// The most that the host holds for each reflection from `pin` to the result, with a CPU device's arrays.
pub(crate) const HOST_BYTES_PER_REFLECTION: usize = 200;
/// Runs are counted on about this many points, in whole lines.
const SAMPLE: usize = 1 << 14;
/// The arm with which they are counted.
const SAMPLE_ARM: usize = 16;

/// The reflections that are not systematically absent, each with its place in the caller's list.
pub(crate) enum Present {
    Indices(Vec<([i32; 3], u32)>),
    Points(Vec<[f64; 3]>),
}

/// An estimate of what one method along one axis would need.
pub(crate) struct Coverage {
    pub(super) method: Method,
    pub(crate) axis: usize,
    pub(crate) runs: usize,
    /// The lengths of their arms, added up.
    pub(super) steps: usize,
    pub(super) longest_arm: usize,
    pub(super) bands: usize,
}

/// A checked list of reflections.
pub struct Problem {
    pub(crate) crystal: Crystal,
    pub(crate) atoms: usize,
    pub(crate) is_anisotropic: bool,
    pub(super) outputs: usize,
    pub(super) present: Present,
    /// Whether the mates of all reflections fit in one part, so that the atoms need no images.
    pub(super) mates_fit: bool,
    /// With the symmetry on the reflections if their mates fit, else on the atoms. The plain method is the first.
    pub(super) coverages: Vec<Coverage>,
}

impl Problem {
    pub(crate) fn new(
        crystal: &Crystal,
        atoms: usize,
        is_anisotropic: bool,
        reflections: Reflections<'_>,
    ) -> Result<Self> {
        let count = reflections.len();
        ensure_host_room(count.saturating_mul(HOST_BYTES_PER_REFLECTION), format_args!("{count} reflections"))?;
        let (group, points) = (crystal.space_group(), reflections.to_points());
        let outputs = index_u32(points.len(), "the number of reflections")? as usize;
        let size = |hkl: &[f64; 3]| hkl.iter().map(|index| index.abs()).max_by(f64::total_cmp).unwrap_or(0.0);
        if let Some(place) = points.iter().position(|hkl| !(0.0..=f64::from(LARGEST_INDEX)).contains(&size(hkl))) {
            return Err(invalid!(
                "indices must lie within ±{LARGEST_INDEX}, but reflection {place} is {:?}",
                points[place]
            ));
        }

        let (present, mates_fit) = match reflections {
            Reflections::Points(_) => (Present::Points(points), false),
            Reflections::Indices(list) => {
                let numbered = list.par_iter().copied().zip(0..outputs as u32);
                let present: Vec<_> = numbered.filter(|&(hkl, _)| !group.is_absent(hkl)).collect();
                let rotations = group.factored(false).on_reflections;
                let growth =
                    |operation: &Operation| operation.rotation.as_flattened().iter().map(|r| r.abs()).sum::<i64>();
                let reach = points.iter().map(size).fold(0.0, f64::max)
                    * rotations.iter().map(growth).max().unwrap_or(1) as f64;
                let mates_fit = present.len() * rotations.len() <= MOST_POINTS && reach <= f64::from(LARGEST_INDEX);
                (Present::Indices(present), mates_fit)
            }
        };
        let crystal = crystal.clone();
        let mut problem = Self { crystal, atoms, is_anisotropic, outputs, present, mates_fit, coverages: Vec::new() };
        let symmetry = problem.symmetry(!mates_fit);
        index_u32(atoms.saturating_mul(symmetry.on_atoms.len()), "the number of atoms times operations")?;

        let along_axes = (0..3).flat_map(|axis| [(Method::Recurrence, axis), (Method::Product, axis)]);
        let options: Vec<_> = [(Method::Plain, 0)]
            .into_iter()
            .chain(along_axes.filter(|&(method, axis)| problem.allows(method, axis)))
            .collect();
        problem.coverages =
            options.into_par_iter().map(|(method, axis)| problem.coverage(&symmetry, method, axis)).collect();
        Ok(problem)
    }

    /// The highest resolution of the present reflections, in Å.
    pub(crate) fn d_min(&self) -> f64 {
        let axes = transpose(&self.crystal.cell().reciprocal_axes());
        let inverse_d_squared = |hkl| dot(apply(&axes, hkl), apply(&axes, hkl));
        let largest = match &self.present {
            Present::Indices(list) => {
                list.iter().map(|(hkl, _)| inverse_d_squared(hkl.map(f64::from))).fold(0.0, f64::max)
            }
            Present::Points(list) => list.iter().map(|&hkl| inverse_d_squared(hkl)).fold(0.0, f64::max),
        };
        largest.sqrt().recip()
    }

    pub(super) fn is_on_lattice(&self) -> bool {
        matches!(self.present, Present::Indices(_))
    }

    pub(crate) fn symmetry(&self, on_atoms: bool) -> Factored {
        let group = self.crystal.space_group();
        if self.is_on_lattice() { group.factored(on_atoms) } else { group.unfactored() }
    }

    pub(crate) fn allows(&self, method: Method, axis: usize) -> bool {
        let axes = self.crystal.cell().reciprocal_axes();
        let is_square_to = |other: usize| {
            let (a, b) = (axes[axis], axes[(axis + other) % 3]);
            dot(a, b).abs() <= 1e-15 * (dot(a, a) * dot(b, b)).sqrt()
        };
        match method {
            Method::Plain => true,
            Method::Recurrence => self.is_on_lattice(),
            Method::Product => self.is_on_lattice() && !self.is_anisotropic && is_square_to(1) && is_square_to(2),
        }
    }

    fn coverage(&self, symmetry: &Factored, method: Method, axis: usize) -> Coverage {
        let Present::Indices(present) = &self.present else {
            return Coverage { method, axis, runs: self.outputs, steps: self.outputs, longest_arm: 1, bands: 1 };
        };
        let shape = Shape { method, axis, stride: stride(axis, &symmetry.centrings), arm: SAMPLE_ARM };
        let count = present.len() * symmetry.on_reflections.len();
        let is_drawn = |line: u64| line.wrapping_mul(0x9e37_79b9_7f4a_7c15) <= u64::MAX / count.div_ceil(SAMPLE) as u64;
        let points = || mates(present, &symmetry.on_reflections).map(|(point, _)| point);
        let mut sample: Vec<_> = points().filter(|&point| is_drawn(shape.line(point))).collect();
        if sample.is_empty() {
            sample.extend(points().take(SAMPLE));
        }
        let runs = shape.cover(&sample).0;
        let scaled = |found: usize| found * count / sample.len().max(1);
        Coverage {
            method,
            axis,
            runs: scaled(runs.len()),
            steps: scaled(runs.iter().map(|run| run.arm).sum()),
            longest_arm: runs.iter().map(|run| run.arm).max().unwrap_or(1),
            bands: runs.iter().map(|run| run.start).collect::<BTreeSet<_>>().len(),
        }
    }
}

/// h R and the phase h . t of each reflection, for one operation after the other.
pub(crate) fn mates<'a>(
    reflections: &'a [([i32; 3], u32)],
    operations: &'a [Operation],
) -> impl Iterator<Item = ([i32; 3], u32)> + 'a {
    let mate =
        |operation: &Operation, hkl| (operation.rotate_index(hkl).map(|index| index as i32), operation.phase(hkl));
    operations.iter().flat_map(move |operation| reflections.iter().map(move |&(hkl, _)| mate(operation, hkl)))
}
