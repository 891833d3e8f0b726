//! Launches a kernel, after checking it against the device's limits.

use std::ffi::CString;
use std::ptr::{null, null_mut};

use ndarray::{Dimension, IntoDimension};
use ocl::ffi;

use super::argument::Parameter;
use super::status::{Owned, check, failure};
use super::{Argument, Program, info};
use crate::Result;

const POCL: &str = "Portable Computing Language";
/// POCL keeps a work-group's private memory on a thread's stack, and crashes near 4 MiB.
const PRIVATE_BYTES_PER_GROUP: u64 = 2 << 20;

/// One kernel of a program, with its work-group size. That is always fixed: POCL compiles again for each new one.
pub(crate) struct Kernel {
    // Declared before the program, which must outlive it on Intel's runtime.
    handle: Owned<ocl::core::Kernel>,
    program: Program,
    name: &'static str,
    parameters: Vec<Parameter>,
    group: [usize; 3],
    declared_local_bytes: usize,
    /// POCL compiles a kernel at its first launch, on another thread, and crashes if the process exits meanwhile.
    /// `process::exit` runs no destructors and exit handlers come too late, so that launch waits.
    awaits_next_launch: bool,
}

impl Program {
    /// The kernel `name`, to run in work-groups of `group` work-items: a number, or a pair or triple of them.
    /// A size that the device cannot run is [`Error::Unsupported`](crate::Error::Unsupported).
    pub(crate) fn kernel(&self, name: &'static str, group: impl IntoDimension) -> Result<Kernel> {
        super::fork::ensure_not_forked()?;
        let c_name = CString::new(name).map_err(|_| invalid!("a kernel's name cannot hold a NUL"))?;
        let mut status = 0;
        // SAFETY: the program is alive and the name ends in a NUL.
        let raw = unsafe { ffi::clCreateKernel(self.built.program().as_core().as_ptr(), c_name.as_ptr(), &mut status) };
        check(status, &format!("making kernel `{name}`"))?;
        // SAFETY: the handle is new and valid, and this is its only owner.
        let (handle, parameters) = unsafe { (ocl::core::Kernel::from_raw_create_ptr(raw), Parameter::list(raw, name)) };

        let hardware = self.device.0.hardware.as_raw();
        let ask = |question| {
            // SAFETY: both handles are alive, and `info` passes a buffer of the size that it states.
            move |size, value, written| unsafe {
                ffi::clGetKernelWorkGroupInfo(raw, hardware, question, size, value, written)
            }
        };
        let kernel = Kernel {
            handle: Owned::new(handle),
            program: self.clone(),
            name,
            parameters,
            group: three_axes(group),
            declared_local_bytes: info::number::<u64>(ask(ffi::CL_KERNEL_LOCAL_MEM_SIZE)).unwrap_or(0) as usize,
            awaits_next_launch: self.device.properties().platform == POCL,
        };

        let device = self.device.properties();
        let items = kernel.group.iter().fold(1usize, |items, &length| items.saturating_mul(length));
        let limit = match info::number::<usize>(ask(ffi::CL_KERNEL_WORK_GROUP_SIZE)) {
            // NVIDIA's driver answers 256 for every kernel.
            Some(limit) if device.nvidia_capability.is_none() => limit,
            _ => device.max_group_size,
        };
        ensure_supported!(
            (1..=limit).contains(&items),
            "kernel `{name}` runs in work-groups of 1 to {limit} items on {}, not {items}",
            device.name
        );
        let private_bytes = info::number::<u64>(ask(ffi::CL_KERNEL_PRIVATE_MEM_SIZE)).unwrap_or(0) * items as u64;
        ensure_supported!(
            !device.is_cpu() || private_bytes <= PRIVATE_BYTES_PER_GROUP,
            "kernel `{name}` needs {private_bytes} bytes of private memory for {items} work-items, but at most \
             {PRIVATE_BYTES_PER_GROUP} are safe; use smaller work-groups"
        );
        kernel.ensure_local_fits(0)?;
        Ok(kernel)
    }
}

impl Kernel {
    /// Queues `groups` work-groups (a number, or a pair or triple) and returns without waiting. None is no error.
    /// GPUs allow only 65,535 groups along the second and third axes, so put what is unbounded first.
    ///
    /// # Safety
    /// The kernel must stay within the arrays that it is given, for these arguments and this many work-groups.
    pub(crate) unsafe fn launch(&mut self, groups: impl IntoDimension, arguments: &[&dyn Argument]) -> Result<()> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.enqueue(three_axes(groups), arguments) }
    }

    /// Queues enough work-groups along one axis for `items` work-items. The kernel must ignore those past the end.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch).
    pub(crate) unsafe fn launch_items(&mut self, items: usize, arguments: &[&dyn Argument]) -> Result<()> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.launch(items.div_ceil(self.group[0]), arguments) }
    }

    unsafe fn enqueue(&mut self, groups: [usize; 3], arguments: &[&dyn Argument]) -> Result<()> {
        let device = &self.program.device;
        let queue = device.raw_queue()?;
        self.set(arguments)?;
        if groups.contains(&0) {
            return Ok(());
        }
        ensure_supported!(
            groups[0] <= i32::MAX as usize && groups[1].max(groups[2]) <= usize::from(u16::MAX),
            "kernel `{}` needs {groups:?} work-groups, but at most [{}, 65535, 65535] are supported; split the problem",
            self.name,
            i32::MAX
        );
        let items = [0, 1, 2].map(|axis| groups[axis].saturating_mul(self.group[axis]));
        let (kernel, items, group) = (self.handle.as_ptr(), items.as_ptr(), self.group.as_ptr());
        // SAFETY: every argument is set, the runtime keeps the buffers while it runs, and the caller answers for bounds.
        let status =
            unsafe { ffi::clEnqueueNDRangeKernel(queue, kernel, 3, null(), items, group, 0, null(), null_mut()) };
        if status != 0 {
            return Err(failure(status, &format!("launching kernel `{}`", self.name)));
        }
        device.0.counters.launched();
        if std::mem::take(&mut self.awaits_next_launch) { device.finish() } else { Ok(()) }
    }

    fn set(&self, arguments: &[&dyn Argument]) -> Result<()> {
        ensure_input!(
            arguments.len() == self.parameters.len(),
            "kernel `{}` takes {} arguments, but was given {}",
            self.name,
            self.parameters.len(),
            arguments.len()
        );
        let mut local_bytes = 0usize;
        for (index, (parameter, argument)) in self.parameters.iter().zip(arguments).enumerate() {
            let value = argument.value();
            parameter.accept(&value, &self.program.device)?;
            local_bytes = local_bytes.saturating_add(value.local_bytes());
            self.ensure_local_fits(local_bytes)?;
            let (size, pointer) = value.raw();
            // SAFETY: the pointer is null or to `size` bytes, which the runtime copies; `Kernel` is not `Sync`.
            let status = unsafe { ffi::clSetKernelArg(self.handle.as_ptr(), index as u32, size, pointer) };
            if status != 0 {
                return Err(failure(status, &format!("setting {}", parameter.title)));
            }
        }
        Ok(())
    }

    /// POCL aborts on too much local memory.
    fn ensure_local_fits(&self, argument_bytes: usize) -> Result<()> {
        let device = self.program.device.properties();
        let bytes = self.declared_local_bytes.saturating_add(argument_bytes);
        ensure_supported!(
            bytes <= device.local_memory_bytes,
            "kernel `{}` needs {bytes} bytes of local memory, but {} has {}",
            self.name,
            device.name,
            device.local_memory_bytes
        );
        Ok(())
    }
}

fn three_axes(size: impl IntoDimension) -> [usize; 3] {
    let size = size.into_dimension();
    [0, 1, 2].map(|axis| size.slice().get(axis).copied().unwrap_or(1))
}
