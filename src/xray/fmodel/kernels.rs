//! The program in `cl/fmodel`.

use crate::driver::{Kernel, Program, Source};
use crate::{Device, Properties, Real, Result};

/// A bin of about 100 reflections is one work-group's, and the fit keeps 120 sums in each work-item's registers.
const GROUP_SIZE: usize = 64;

fn group_size(device: &Properties) -> usize {
    if device.is_cpu() { 1 } else { device.group_size(GROUP_SIZE) }
}

pub(super) fn source<T: Real>(device: &Properties) -> Source {
    let files = [
        cl_file!("common/group.h"),
        cl_file!("xray/atom.h"),
        cl_file!("fmodel/reflection.h"),
        cl_file!("fmodel/mask.cl"),
        cl_file!("fmodel/scales.cl"),
        cl_file!("fmodel/target.cl"),
        cl_file!("fmodel/map.cl"),
    ];
    Source::built_in(&files).real::<T>().define("GROUP_SIZE", group_size(device))
}

pub(super) struct Kernels(Program);

impl Kernels {
    pub(super) fn new<T: Real>(device: &Device) -> Result<Self> {
        device.compile(&source::<T>(device.properties())).map(Self)
    }

    pub(super) fn device(&self) -> &Device {
        &self.0.device
    }

    pub(super) fn get(&self, name: &str) -> Result<Kernel> {
        self.0.kernel(name, group_size(self.device().properties()))
    }
}

/// The work-groups for a kernel that loops over `count` indices.
pub(super) fn groups_for(kernel: &Kernel, count: usize) -> usize {
    let device = kernel.device().properties();
    count.div_ceil(GROUP_SIZE).clamp(1, device.compute_units.max(1) * if device.is_cpu() { 8 } else { 32 })
}
