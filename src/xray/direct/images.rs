//! Makes the atoms' images a slab at a time, so that their memory stays bounded.

use std::ops::Range;

use super::plan::{Method, Plan};
use super::problem::Problem;
use super::programs;
use super::runs::{stride, turned};
use super::upload::{Loaded, split};
use crate::driver::{Kernel, Program, index_u32};
use crate::xray::symmetry::matrix::{PACKED, dot};
use crate::{Device, DeviceArray, Real, Result};

pub(crate) const SLAB_IMAGES: usize = 1 << 18;
/// Multiply-adds in one launch for each compute unit: under half a second, even on a GPU with two a cycle in f64.
const LAUNCH_COST: usize = 1 << 30;

/// `IMAGE_REALS` of `cl/xray/layout.h`, in its two forms.
const ISOTROPIC_REALS: usize = 12;
const ANISOTROPIC_REALS: usize = 20;

/// `Lattice` of `cl/xray/layout.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub(crate) struct Lattice<T> {
    metric: [T; 6],
    stride: T,
    wraps: T,
}
generic_device_struct!(Lattice, reals: 8, words: 0);

pub(crate) struct Images<T: Real> {
    pub(crate) general: Program,
    expand: Kernel,
    pub(crate) lattice: Lattice<T>,
    /// Images of each atom.
    pub(crate) order: usize,
    pub(crate) operations: DeviceArray<T>,
    pub(super) records: DeviceArray<T>,
    /// `IMAGE_REALS` of `cl/xray/layout.h`.
    reals: u32,
    /// 0 where no recurrence is used.
    arm: u32,
}

/// How many reals fit in `bytes` and in the device's largest allocation.
pub(super) fn scratch_reals<T>(device: &Device, bytes: usize) -> usize {
    device.properties().max_allocation_bytes.min(bytes as u64) as usize / size_of::<T>()
}

/// The most images in a slab, if each costs `cost` multiply-adds in one launch.
pub(super) fn slab_limit<T>(device: &Device, cost: usize) -> usize {
    let affordable = LAUNCH_COST * device.properties().compute_units / cost.max(1);
    affordable.min(scratch_reals::<T>(device, usize::MAX) / ANISOTROPIC_REALS).clamp(1, SLAB_IMAGES)
}

impl<T: Real> Images<T> {
    /// With room for `most` images.
    pub(crate) fn new(device: &Device, problem: &Problem, plan: &Plan, most: usize) -> Result<Self> {
        let symmetry = problem.symmetry(plan.images);
        let order = symmetry.on_atoms.len();
        index_u32(problem.atoms.saturating_mul(order), "the number of atoms times operations")?;
        // `Operation`s of `cl/xray/atom.h`.
        let mut operations = Vec::new();
        for operation in &symmetry.on_atoms {
            let (high, low) = split::<T>(turned(operation.translation(), plan.axis));
            operations.extend(turned(operation.real_rotation(), plan.axis).into_iter().flatten().map(T::from_f64));
            operations.extend(high.into_iter().chain(low));
        }
        let axes = turned(problem.crystal.cell().reciprocal_axes(), plan.axis);
        let general = device.compile(&programs::general::<T>(order))?;
        let reals = if problem.is_anisotropic { ANISOTROPIC_REALS } else { ISOTROPIC_REALS };
        Ok(Self {
            expand: general.loose_kernel("expand_atoms")?,
            general,
            lattice: Lattice {
                metric: PACKED.map(|(i, j)| T::from_f64(dot(axes[i], axes[j]))),
                stride: T::from_f64(stride(plan.axis, &symmetry.centrings).into()),
                wraps: T::from_f64(problem.is_on_lattice().into()),
            },
            order,
            operations: DeviceArray::from_host(device, &operations)?,
            records: DeviceArray::uninit(device, most * reals)?,
            reals: reals as u32,
            arm: if plan.method == Method::Recurrence { plan.arm() as u32 } else { 0 },
        })
    }

    /// Fills `records` with these images.
    pub(crate) fn make(&mut self, loaded: &Loaded<T>, images: Range<u32>) -> Result<()> {
        let count = images.len();
        let Self { records, operations, lattice, reals, arm, .. } = self;
        assert!(count * *reals as usize <= records.len() && images.end as usize <= loaded.atoms.len() * self.order);
        let arguments = args![records, *reals, &loaded.atoms, &*operations, *lattice, *arm, images.start, count as u32];
        // SAFETY: the assertion covers both arrays.
        unsafe { self.expand.launch_items(count, arguments) }
    }
}
