//! Launches a kernel, after checking it against its parameters and the device's limits.

use std::ffi::CString;
use std::fmt;
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::Relaxed;

use ndarray::{Dimension, IntoDimension};
use ocl::ffi;

use super::argument::{Argument, ArgumentValue, Kind, Retrieve};
use super::compile::Program;
use super::limits::with_largest_group;
use super::parameter::Parameter;
use crate::driver::device::handle::Device;
use crate::driver::queue::event::Event;
use crate::driver::runtime::status::{Owned, check, failure};
use crate::driver::runtime::{fork, query};
use crate::{Error, Result};

/// One kernel of a program, with a fixed work-group size, since POCL compiles the kernel again for each size.
///
/// Sizes are a number, or a pair or triple of them. A work-group is CUDA's block, and `groups` its grid: at most
/// 2^31 - 1 along the first axis and 65,535 along the others. Zero groups launch nothing.
pub struct Kernel {
    // Declared before the program, which must outlive it on Intel's runtime.
    handle: Owned<ocl::core::Kernel>,
    program: Program,
    name: String,
    pub(super) parameters: Vec<Parameter>,
    group: [usize; 3],
    resources: Resources,
    /// POCL compiles a kernel at its first launch, on another thread, and crashes if the process exits meanwhile.
    /// `process::exit` runs no destructors and exit handlers come too late, so that launch waits.
    awaits_next_launch: bool,
}

// SAFETY: only `clSetKernelArg` is not thread-safe, and it and every launch need `&mut self`.
unsafe impl Sync for Kernel {}

/// What a kernel needs of its device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resources {
    /// The most work-items in one of its work-groups.
    pub max_group_size: usize,
    /// The local memory that it declares, without [`Local`](crate::driver::Local) arguments.
    pub local_bytes: usize,
    /// The private memory of one work-item, as far as the runtime says. POCL says 1024 for every kernel.
    pub private_bytes: usize,
}

impl Program {
    /// The kernel `name`, to run in work-groups of size `group`. A size that it cannot run is [`Error::Unsupported`].
    pub fn kernel(&self, name: &str, group: impl IntoDimension) -> Result<Kernel> {
        let handle = self.create_kernel(name)?;
        let (raw, hardware) = (handle.as_ptr(), self.device.shared.hardware.as_raw());
        let ask = |question| {
            // SAFETY: both handles are alive, and `query` passes a buffer of the size that it states.
            move |size, value, written| unsafe {
                ffi::clGetKernelWorkGroupInfo(raw, hardware, question, size, value, written)
            }
        };
        let device = self.device.properties();
        let max_group_size = match query::number::<usize>(ask(ffi::CL_KERNEL_WORK_GROUP_SIZE)) {
            // NVIDIA's driver answers 256 for every kernel.
            Some(limit) if self.device.shared.own_properties.nvidia_capability.is_none() => {
                limit.min(device.max_group_size)
            }
            _ => device.max_group_size,
        };
        let resources = Resources {
            max_group_size: max_group_size.min(self.device.shared.kernel_group_limit.load(Relaxed)),
            local_bytes: query::number::<u64>(ask(ffi::CL_KERNEL_LOCAL_MEM_SIZE)).unwrap_or(0) as usize,
            private_bytes: query::number::<u64>(ask(ffi::CL_KERNEL_PRIVATE_MEM_SIZE)).unwrap_or(0) as usize,
        };
        let required =
            query::number::<[usize; 3]>(ask(ffi::CL_KERNEL_COMPILE_WORK_GROUP_SIZE)).filter(|size| size[0] > 0);
        let kernel = Kernel {
            handle,
            program: self.clone(),
            name: name.into(),
            // SAFETY: the handle is alive.
            parameters: unsafe { Parameter::list(raw, name, self) },
            group: three_axes(group)?,
            resources,
            awaits_next_launch: device.is_pocl(),
        };
        kernel.check_group(required)?;
        kernel.check_local(0, &format!("kernel `{name}`"))?;
        Ok(kernel)
    }

    /// A kernel whose work-items are independent, so that any group size will do. It is meant for `launch_items`.
    pub(crate) fn loose_kernel(&self, name: &str) -> Result<Kernel> {
        with_largest_group(self.device.properties().group_size(128), |size| self.kernel(name, size))
    }

    /// The names of a kernel's parameters that point to global memory.
    pub(super) fn global_pointers(&self, name: &str) -> Result<Vec<String>> {
        let handle = self.create_kernel(name)?;
        // SAFETY: the handle is alive.
        let parameters = unsafe { Parameter::list(handle.as_ptr(), name, self) };
        Ok(parameters.into_iter().filter(Parameter::is_global).map(|parameter| parameter.name).collect())
    }

    fn create_kernel(&self, name: &str) -> Result<Owned<ocl::core::Kernel>> {
        fork::ensure_not_forked()?;
        let (c_name, mut status) = (CString::new(name).unwrap_or_default(), 0);
        // SAFETY: the program is alive and the name ends in a NUL.
        let raw = unsafe { ffi::clCreateKernel(self.raw(), c_name.as_ptr(), &mut status) };
        // A runtime may give this status for a kernel that it lists but cannot make.
        ensure_input!(
            status != ffi::CL_INVALID_KERNEL_NAME || self.kernel_names().iter().any(|known| known == name),
            "{} has no kernel `{name}`, only {:?}",
            self.built.unit.name,
            self.kernel_names()
        );
        check(status, &format!("making kernel `{name}`"))?;
        // SAFETY: the handle is new and valid, and this is its only owner.
        Ok(Owned::new(unsafe { ocl::core::Kernel::from_raw_create_ptr(raw) }))
    }
}

impl Kernel {
    /// The kernel's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The handle on whose queue it launches.
    pub fn device(&self) -> &Device {
        &self.program.device
    }

    /// What it needs of its device.
    pub fn resources(&self) -> Resources {
        self.resources
    }

    /// Checks the arguments and queues `groups` work-groups. It waits only to copy [`Out`](crate::driver::Out) and
    /// [`InOut`](crate::driver::InOut) back.
    ///
    /// # Safety
    /// The kernel must stay within its arrays, and write only those that it is given as writable.
    pub unsafe fn launch(&mut self, groups: impl IntoDimension, arguments: &[&dyn Argument]) -> Result<()> {
        let (items, retrievals) = (self.items(groups)?, self.set_all(arguments, true)?);
        // SAFETY: the caller's promise is passed on.
        unsafe { self.enqueue(None, items, false) }?;
        retrievals.into_iter().try_for_each(|retrieve| retrieve())
    }

    /// Like [`launch`](Self::launch), with as many work-groups as cover this many work-items on each axis.
    ///
    /// # Safety
    /// As for `launch`; the kernel must ignore the work-items past the end.
    pub unsafe fn launch_items(&mut self, items: impl IntoDimension, arguments: &[&dyn Argument]) -> Result<()> {
        let items = three_axes(items)?;
        // SAFETY: the caller's promise is passed on.
        unsafe { self.launch([0, 1, 2].map(|axis| items[axis].div_ceil(self.group[axis])), arguments) }
    }

    /// Like [`launch`](Self::launch), on a [`Stream`](crate::driver::Stream) or the device's main queue. It takes
    /// no host arrays, and gives the launch's event.
    ///
    /// # Safety
    /// As for `launch`; work on other streams must not write what the kernel uses meanwhile.
    pub unsafe fn launch_on(
        &mut self,
        stream: &Device,
        groups: impl IntoDimension,
        arguments: &[&dyn Argument],
    ) -> Result<Event> {
        let items = self.items(groups)?;
        self.set_all(arguments, false)?;
        // SAFETY: the caller's promise is passed on.
        unsafe { self.enqueue(Some(stream), items, true) }?.map_or_else(|| stream.record(), Ok)
    }

    pub(crate) fn group_size(&self) -> usize {
        self.group.iter().product()
    }

    /// How many values of a pointer parameter's type an argument holds; `None` unless it is an array.
    pub(crate) fn elements(&self, index: usize, argument: &dyn Argument) -> Option<usize> {
        let value = argument.value();
        let each = self.parameters.get(index)?.bytes.filter(|&bytes| bytes > 0)?;
        matches!(value.kind, Kind::Array { .. } | Kind::Host { .. }).then(|| value.bytes / each)
    }

    /// A second handle to this kernel, whose arguments are set independently.
    pub(super) fn duplicate(&self) -> Result<Self> {
        let (program, name, parameters) = (self.program.clone(), self.name.clone(), self.parameters.clone());
        Ok(Self { handle: program.create_kernel(&name)?, program, name, parameters, ..*self })
    }

    /// The global size, in work-items on each axis, of a launch of `groups` work-groups.
    pub(crate) fn items(&self, groups: impl IntoDimension) -> Result<[usize; 3]> {
        let groups = three_axes(groups)?;
        ensure_supported!(
            groups[0] <= i32::MAX as usize && groups[1].max(groups[2]) <= usize::from(u16::MAX),
            "kernel `{}` needs {groups:?} work-groups, but at most [{}, 65535, 65535] are supported; split the problem",
            self.name,
            i32::MAX
        );
        Ok([0, 1, 2].map(|axis| groups[axis].saturating_mul(self.group[axis])))
    }

    /// Checks and sets all arguments. Host arrays are refused unless `takes_host`.
    pub(super) fn set_all<'a>(
        &mut self,
        arguments: &[&'a dyn Argument],
        takes_host: bool,
    ) -> Result<Vec<Retrieve<'a>>> {
        if arguments.len() != self.parameters.len() {
            let names: Vec<_> = self.parameters.iter().map(|parameter| parameter.name.as_str()).collect();
            let (name, count) = (&self.name, arguments.len());
            return Err(invalid!(
                "kernel `{name}` takes {} arguments ({}), but was given {count}",
                names.len(),
                names.join(", ")
            ));
        }
        let (mut retrievals, mut local_bytes) = (Vec::new(), 0usize);
        for (index, argument) in arguments.iter().enumerate() {
            let value = argument.value();
            retrievals.extend(self.set(index, &value, local_bytes, takes_host)?);
            local_bytes += if matches!(value.kind, Kind::Local) { value.bytes } else { 0 };
        }
        Ok(retrievals)
    }

    /// Checks and sets one argument. `other_local_bytes` is the local memory that the other arguments take.
    pub(crate) fn set<'a>(
        &mut self,
        index: usize,
        value: &ArgumentValue<'a>,
        other_local_bytes: usize,
        takes_host: bool,
    ) -> Result<Option<Retrieve<'a>>> {
        let parameter = &self.parameters[index];
        parameter.accept(value, self.device())?;
        let (mut handle, mut retrieve) = (null_mut(), None);
        match value.kind {
            Kind::Array { handle: memory, .. } | Kind::Image { handle: memory, .. } => handle = memory.as_ptr(),
            // SAFETY: the handle is used only while the argument keeps it alive.
            Kind::Sampler { handle: sampler, .. } => handle = unsafe { sampler.as_ptr() },
            Kind::Host { array, .. } => {
                ensure_input!(
                    takes_host,
                    "{} was given a host array, which only a plain launch copies",
                    parameter.title
                );
                (handle, retrieve) = array.stage(self.device()).map(|(handle, retrieve)| (handle, Some(retrieve)))?;
            }
            Kind::Local => self.check_local(other_local_bytes.saturating_add(value.bytes), &parameter.title)?,
            Kind::Number(_) | Kind::Null => {}
        }
        let (size, pointer) = match value.kind {
            Kind::Number(pointer) => (value.bytes, pointer),
            Kind::Local => (value.bytes, null()),
            Kind::Null => (size_of_val(&handle), null()),
            _ => (size_of_val(&handle), (&raw const handle).cast()),
        };
        // SAFETY: the pointer is null or to `size` bytes, which the runtime copies; `&mut self` excludes other threads.
        match unsafe { ffi::clSetKernelArg(self.handle.as_ptr(), index as u32, size, pointer) } {
            0 => Ok(retrieve),
            status => Err(failure(status, &format!("setting {}", parameter.title))),
        }
    }

    /// Launches with the arguments as they are set. There is no event unless one is wanted and there are work-items.
    ///
    /// # Safety
    /// Every argument must be set, and the kernel must stay within its arrays.
    pub(crate) unsafe fn enqueue(
        &mut self,
        stream: Option<&Device>,
        items: [usize; 3],
        wants_event: bool,
    ) -> Result<Option<Event>> {
        let device = stream.unwrap_or(&self.program.device);
        device.ensure_same(&self.program.device, "the kernel")?;
        if items.contains(&0) {
            return Ok(None);
        }
        let is_debugging = device.is_debugging();
        if is_debugging {
            // Earlier faults must not be blamed on this kernel.
            device.finish()?;
            eprintln!("clathra: running kernel `{}`", self.name);
        }
        let (kernel, items, group) = (self.handle.as_ptr(), items.as_ptr(), self.group.as_ptr());
        // SAFETY: every argument is set, the runtime keeps the buffers while it runs, and the caller answers for
        // bounds.
        let submitted = unsafe {
            let enqueue =
                |queue, event| ffi::clEnqueueNDRangeKernel(queue, kernel, 3, null(), items, group, 0, null(), event);
            match wants_event {
                true => device
                    .submit_timed(|queue| Event::of(queue.raw(), "", |event| enqueue(queue.raw(), event)))
                    .map(Some),
                false => device.submit(|queue| check(enqueue(queue, null_mut()), "")).map(|()| None),
            }
        };
        let event = submitted.map_err(|error| self.blame(error, "launching"))?;
        device.shared.counters.launched();
        if std::mem::take(&mut self.awaits_next_launch) || is_debugging {
            device.finish().map_err(|error| self.blame(error, "running"))?;
        }
        Ok(event)
    }

    /// Puts the kernel's name into an OpenCL error.
    fn blame(&self, error: Error, verb: &str) -> Error {
        let action = format!("{verb} kernel `{}`", self.name);
        match error {
            Error::OpenCl { status: Some(status), .. } => failure(status, &action),
            Error::OutOfMemory(_) => failure(ffi::CL_MEM_OBJECT_ALLOCATION_FAILURE, &action),
            other => other,
        }
    }

    fn check_group(&self, required: Option<[usize; 3]>) -> Result<()> {
        let (Self { name, group, .. }, device) = (self, self.device().properties());
        ensure_supported!(
            required.is_none_or(|required| required == *group),
            "kernel `{name}` requires work-groups of {:?}, not {group:?}",
            required.unwrap_or_default()
        );
        let (items, limit) =
            (group.iter().fold(1usize, |items, &length| items.saturating_mul(length)), self.resources.max_group_size);
        ensure_supported!(
            (1..=limit).contains(&items) && (0..3).all(|axis| group[axis] <= device.max_group_shape[axis]),
            "kernel `{name}` runs on {} in work-groups of 1 to {limit} items within {:?}, not {group:?}",
            device.name,
            device.max_group_shape
        );
        Ok(())
    }

    /// POCL aborts on too much local memory. `culprit` names the kernel or parameter in the message.
    fn check_local(&self, argument_bytes: usize, culprit: &str) -> Result<()> {
        let (device, bytes) = (self.device().properties(), self.resources.local_bytes.saturating_add(argument_bytes));
        ensure_supported!(
            // Hopper cards have more than they report, and the driver refuses a program that declares too much.
            bytes <= device.counted_local_bytes() || device.is_hopper() && self.program.built.unit.is_built_in,
            "{culprit} brings local memory to {bytes} bytes, but {} has {}",
            device.name,
            device.local_memory_bytes
        );
        Ok(())
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({}) in groups of {:?} on {}", self.name, self.group, self.device().name())
    }
}

fn three_axes(size: impl IntoDimension) -> Result<[usize; 3]> {
    let size = size.into_dimension();
    ensure_input!(size.ndim() <= 3, "a launch has at most three axes, but this size is {:?}", size.slice());
    Ok([0, 1, 2].map(|axis| size.slice().get(axis).copied().unwrap_or(1)))
}
