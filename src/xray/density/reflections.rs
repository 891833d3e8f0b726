//! The reflections and the operations that relate them, as `cl/density/reflections.cl` reads them.

use crate::xray::direct::problem::{Present, Problem};
use crate::xray::direct::upload::split;
use crate::{Device, DeviceArray, Real, Result};

/// Reflections that are not systematically absent.
pub(super) struct ReflectionList<T: Real> {
    /// For each one h, k, l and its index in the caller's list.
    pub(super) indices: DeviceArray<i32>,
    pub(super) count: u32,
    /// `Operation`s of `cl/xray/atom.h`, one for each rotation.
    pub(super) operations: DeviceArray<T>,
    pub(super) rotations: u32,
    pub(super) centrings: u32,
}

fn present(problem: &Problem) -> &[([i32; 3], u32)] {
    match &problem.present {
        Present::Indices(list) => list,
        Present::Points(_) => &[],
    }
}

impl<T: Real> ReflectionList<T> {
    /// In the caller's order.
    pub(super) fn new(device: &Device, problem: &Problem) -> Result<Self> {
        Self::of(device, problem, present(problem).iter())
    }

    /// With the reflections that symmetry or Friedel's law relates next to each other. The array has the start of each
    /// such set, and then the end.
    pub(super) fn in_sets(device: &Device, problem: &Problem) -> Result<(Self, DeviceArray<u32>)> {
        let (list, rotations) = (present(problem), problem.symmetry(false).on_reflections);
        // Indices that a grid holds are under 2^20 in size, so the key is linear, and a Friedel mate's is its negative.
        let key = |[h, k, l]: [i64; 3]| ((h << 42) + (k << 21) + l).abs();
        let set = |hkl| rotations.iter().map(|operation| key(operation.rotate_index(hkl))).max();
        let mut sorted: Vec<_> = list.iter().map(|entry| (set(entry.0).unwrap_or(0), entry)).collect();
        sorted.sort_by_key(|&(set, _)| set);
        let is_start = |&i: &usize| i == 0 || i == sorted.len() || sorted[i].0 != sorted[i - 1].0;
        let starts: Vec<_> = (0..=sorted.len()).filter(is_start).map(|i| i as u32).collect();
        Ok((
            Self::of(device, problem, sorted.iter().map(|&(_, entry)| entry))?,
            DeviceArray::from_host(device, &starts)?,
        ))
    }

    fn of<'a>(device: &Device, problem: &Problem, list: impl Iterator<Item = &'a ([i32; 3], u32)>) -> Result<Self> {
        let indices: Vec<_> = list.map(|&([h, k, l], index)| [h, k, l, index as i32]).collect();
        let symmetry = problem.symmetry(false);
        let mut operations = Vec::new();
        for operation in &symmetry.on_reflections {
            let (high, low) = split::<T>(operation.translation());
            operations.extend(operation.real_rotation().into_iter().flatten().map(T::from_f64).chain(high).chain(low));
        }
        Ok(Self {
            indices: DeviceArray::from_host(device, indices.as_flattened())?,
            count: indices.len() as u32,
            operations: DeviceArray::from_host(device, &operations)?,
            rotations: symmetry.on_reflections.len() as u32,
            centrings: symmetry.centrings.len() as u32,
        })
    }
}
