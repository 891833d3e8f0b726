//! Makes the atoms' symmetry images. Only a slab of them is on the device at a time, which bounds their memory.

use std::ops::Range;

use super::method::Method;
use super::plan::MAX_SLAB_IMAGES;
use super::problem::Problem;
use super::programs;
use super::runs::{permuted, stride};
use super::subset::Subset;
use super::upload::{Loaded, split};
use crate::driver::{Kernel, Program};
use crate::xray::symmetry::matrix::{PACKED, dot};
use crate::{Device, DeviceArray, Real, Result};

/// Multiply-adds in one launch for each compute unit. Even at two a cycle, as in some GPUs' f64, they take under 0.5 s.
const MAX_LAUNCH_COST: usize = 1 << 30;

/// `IMAGE_REALS` of `cl/xray/layout.h`, in its two forms.
const ISOTROPIC_REALS: usize = 12;
const ANISOTROPIC_REALS: usize = 20;

/// `Lattice` of `cl/xray/layout.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub(super) struct Lattice<T> {
    metric: [T; 6],
    stride: T,
    is_periodic: T,
}
generic_device_struct!(Lattice, reals: 8, words: 0);

pub(super) struct Images<T: Real> {
    pub(super) general: Program,
    expand: Kernel,
    pub(super) lattice: Lattice<T>,
    pub(super) per_atom: usize,
    /// The lattice points in a cell. Centring makes no images, but multiplies F by this.
    pub(super) centrings: u32,
    pub(super) operations: DeviceArray<T>,
    pub(super) records: DeviceArray<T>,
    /// The length of a record.
    reals: u32,
    /// 0 unless the method is the recurrence.
    max_steps: u32,
}

/// How many reals fit in `bytes` and in the device's largest allocation.
pub(super) fn scratch_reals<T>(device: &Device, bytes: usize) -> usize {
    device.properties().max_allocation_bytes.min(bytes as u64) as usize / size_of::<T>()
}

/// The most images in a slab, if each costs `cost` multiply-adds in one launch.
pub(super) fn slab_limit<T>(device: &Device, cost: usize) -> usize {
    let affordable = MAX_LAUNCH_COST * device.properties().compute_units / cost.max(1);
    affordable.min(scratch_reals::<T>(device, usize::MAX) / ANISOTROPIC_REALS).clamp(1, MAX_SLAB_IMAGES)
}

impl<T: Real> Images<T> {
    /// Allocates room for `capacity` images.
    pub(super) fn new(device: &Device, problem: &Problem, subset: &Subset<T>, capacity: usize) -> Result<Self> {
        let plan = subset.plan;
        let symmetry = problem.symmetry(plan.images);
        let per_atom = symmetry.on_atoms.len();
        // `Operation`s of `cl/xray/atom.h`.
        let mut operations = Vec::new();
        for operation in &symmetry.on_atoms {
            let (high, low) = split::<T>(permuted(operation.translation(), plan.axis));
            operations.extend(permuted(operation.real_rotation(), plan.axis).into_iter().flatten().map(T::from_f64));
            operations.extend(high.into_iter().chain(low));
        }
        let axes = permuted(problem.crystal.cell().reciprocal_axes(), plan.axis);
        let general = device.compile(&programs::general::<T>(per_atom))?;
        let reals = if subset.is_anisotropic { ANISOTROPIC_REALS } else { ISOTROPIC_REALS };
        Ok(Self {
            expand: general.loose_kernel("expand_atoms")?,
            general,
            lattice: Lattice {
                metric: PACKED.map(|(i, j)| T::from_f64(dot(axes[i], axes[j]))),
                stride: T::from_f64(stride(plan.axis, &symmetry.centrings).into()),
                is_periodic: T::from_f64(problem.is_on_lattice().into()),
            },
            per_atom,
            centrings: symmetry.centrings.len() as u32,
            operations: DeviceArray::from_host(device, &operations)?,
            records: DeviceArray::uninit(device, capacity * reals)?,
            reals: reals as u32,
            max_steps: if plan.method == Method::Recurrence { plan.max_steps() as u32 } else { 0 },
        })
    }

    /// Fills `records` with these images.
    pub(super) fn expand(&mut self, loaded: &Loaded<T>, subset: &Subset<T>, images: Range<u32>) -> Result<()> {
        let (count, listed) = (images.len(), subset.counts().iter().sum::<usize>());
        let Self { records, operations, lattice, reals, max_steps, .. } = self;
        assert!(count * *reals as usize <= records.len() && images.end as usize <= listed * self.per_atom);
        let arguments = args![
            records,
            *reals,
            &loaded.atoms,
            &subset.entries,
            &*operations,
            *lattice,
            *max_steps,
            images.start,
            count as u32
        ];
        // SAFETY: the assertion covers the images and the entries, which name loaded atoms.
        unsafe { self.expand.launch_items(count, arguments) }
    }
}
