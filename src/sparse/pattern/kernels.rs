//! A program whose kernels each run a few times, during a set-up.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Mutex, MutexGuard};

use crate::driver::{Argument, Kernel, Program, Source, lock, with_largest_group};
use crate::{Device, DeviceArray, Result};

/// Every GPU takes groups of this size, and 32 of them fill one of NVIDIA's compute units.
const GROUP_SIZE: usize = 64;
const GROUPS_PER_UNIT: usize = 32;
/// Waking another core pays from about this many rows or entries on.
const CPU_WORK_PER_GROUP: usize = 4096;
const CPU_GROUPS_PER_UNIT: usize = 8;
pub(super) const COUNTERS: usize = 1024;

pub(crate) struct Kernels {
    program: Program,
    /// 1 on a CPU.
    pub(crate) group_size: usize,
    /// Kernels are made at their first launch.
    made: Mutex<HashMap<&'static str, Kernel>>,
    /// The counters of a launch, or the sums of a scan's work-groups.
    counters: Mutex<DeviceArray<u32>>,
}

impl Kernels {
    /// `source` gives the program for a size of work-group.
    pub(crate) fn new(device: &Device, source: impl Fn(usize) -> Source) -> Result<Self> {
        let wanted = if device.properties().is_cpu() { 1 } else { device.properties().group_size(GROUP_SIZE) };
        with_largest_group(wanted, |group_size| {
            let program = device.compile(&source(group_size).define("GROUP_SIZE", group_size))?;
            program.kernel_names().first().map(|name| program.kernel(name, group_size)).transpose()?;
            let counters = Mutex::new(DeviceArray::uninit(device, COUNTERS)?);
            Ok(Self { program, group_size, made: Mutex::default(), counters })
        })
    }

    /// The kernels of `cl/pattern`.
    pub(crate) fn for_patterns(device: &Device) -> Result<Self> {
        let files = [
            cl_file!("common/group.h"),
            cl_file!("sparse/slice.h"),
            cl_file!("pattern/entries.h"),
            cl_file!("pattern/scan.cl"),
            cl_file!("pattern/sort.cl"),
            cl_file!("pattern/transpose.cl"),
            cl_file!("pattern/symbolic.cl"),
            cl_file!("pattern/rows.cl"),
            cl_file!("pattern/slices.cl"),
        ];
        Self::new(device, |group_size| {
            let room = device.properties().local_memory_bytes.saturating_sub(256) / (4 * group_size);
            Source::built_in(&files)
                .define("MOST_DIGIT_BITS", most_digit_bits(group_size))
                .define("LIST", room.clamp(1, 64))
        })
    }

    pub(crate) fn device(&self) -> &Device {
        &self.program.device
    }

    pub(super) fn counters(&self) -> MutexGuard<'_, DeviceArray<u32>> {
        lock(&self.counters)
    }

    /// An array whose values are arbitrary until a kernel writes them.
    pub(crate) fn array<E: crate::Element>(&self, length: usize) -> Result<DeviceArray<E>> {
        DeviceArray::uninit(self.device(), length)
    }

    /// The work-groups for a loop over `count` rows or entries.
    pub(crate) fn groups_for(&self, count: usize) -> usize {
        let (each, per_unit) = match self.group_size {
            1 => (CPU_WORK_PER_GROUP, CPU_GROUPS_PER_UNIT),
            size => (size, GROUPS_PER_UNIT),
        };
        count.div_ceil(each).min(per_unit * self.device().properties().compute_units.max(1))
    }

    /// # Safety
    /// As for [`Kernel::launch`].
    pub(crate) unsafe fn launch(&self, name: &'static str, groups: usize, arguments: &[&dyn Argument]) -> Result<()> {
        let mut made = lock(&self.made);
        let kernel = match made.entry(name) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(self.program.kernel(name, self.group_size)?),
        };
        // SAFETY: the caller's promise.
        unsafe { kernel.launch(groups, arguments) }
    }

    /// Launches a kernel that loops over `count` rows or entries.
    ///
    /// # Safety
    /// As for [`Kernel::launch`].
    pub(crate) unsafe fn run(&self, name: &'static str, count: usize, arguments: &[&dyn Argument]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.launch(name, self.groups_for(count), arguments) }
    }

    /// Like [`run`](Self::run), with `N` counters that start at 0 before the other arguments. It waits for them.
    ///
    /// # Safety
    /// As for [`Kernel::launch`].
    pub(crate) unsafe fn count<const N: usize>(
        &self,
        name: &'static str,
        count: usize,
        arguments: &[&dyn Argument],
    ) -> Result<[u32; N]> {
        const { assert!(N <= COUNTERS) };
        let (mut counters, mut found) = (self.counters(), [0; N]);
        counters.memory_mut().clear()?;
        // SAFETY: the caller's promise.
        unsafe { self.run(name, count, &[args![&mut *counters], arguments].concat()) }?;
        counters.memory().read_at(0, &mut found).map(|()| found)
    }
}

/// Each work-item has a counter for each digit: in local memory on a GPU, and in the first cache on a CPU.
pub(super) fn most_digit_bits(group_size: usize) -> u32 {
    if group_size == 1 { 11 } else { 4 }
}
