//! A handle to one context, one in-order queue and a program cache.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use lazy_static::lazy_static;
use ocl::ffi;

use super::program::ProgramCache;
use super::status::{Owned, check, guarded};
use super::{Properties, discovery, fork, info, lock};
use crate::{Error, Result};

lazy_static! {
    /// The devices that [`Device::select`] has opened, so that choosing one twice gives one context.
    static ref OPEN: Mutex<Vec<Weak<Shared>>> = Mutex::default();
}

/// An OpenCL device, ready for work. Clones are cheap, share everything, and can be used from several threads.
///
/// Work runs in the order in which it was submitted; anything that returns data to the host waits for it.
#[derive(Clone)]
pub struct Device(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub(super) programs: ProgramCache,
    pub(super) queue: Owned<ocl::Queue>,
    pub(super) context: Owned<ocl::Context>,
    pub(super) hardware: ocl::Device,
    pub(super) counters: Counters,
    properties: Properties,
}

#[derive(Default)]
pub(super) struct Counters {
    programs_built: AtomicU64,
    launches: AtomicU64,
    allocations: AtomicU64,
    bytes_in_use: AtomicU64,
    peak_bytes: AtomicU64,
    bytes_to_host: AtomicU64,
}

/// What a device has done since it was opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// Programs compiled; those taken from the cache do not count.
    pub programs_built: u64,
    /// Kernels launched.
    pub launches: u64,
    /// Arrays allocated.
    pub allocations: u64,
    /// The size of the arrays that exist now.
    pub bytes_in_use: u64,
    /// The most that `bytes_in_use` has been.
    pub peak_bytes: u64,
    /// Data copied from the device to the host.
    pub bytes_to_host: u64,
}

impl Device {
    /// The device that the environment variable `CLATHRA_DEVICE` names (see [`select`](Self::select)), or else the
    /// best of all platforms: a GPU before a CPU, a card before an integrated GPU.
    pub fn best() -> Result<Self> {
        let spec = std::env::var_os("CLATHRA_DEVICE").unwrap_or_default();
        Self::select(&spec.to_string_lossy()).map_err(|error| match error {
            Error::NoDevice(message) if !spec.is_empty() => Error::NoDevice(format!("CLATHRA_DEVICE: {message}")),
            other => other,
        })
    }

    /// The best device that matches `spec`: `gpu`, `cpu`, an index into [`list`](Self::list), or part of the name of
    /// a device, its vendor or its runtime, in any letter case. A device that is already open is shared.
    pub fn select(spec: &str) -> Result<Self> {
        let devices = discovery::devices()?;
        let index = discovery::choose(&devices.iter().map(|(_, properties)| properties).collect::<Vec<_>>(), spec)?;
        Self::open(devices[index].0, true)
    }

    /// Describes the devices of all platforms.
    pub fn list() -> Result<Vec<Properties>> {
        Ok(discovery::devices()?.into_iter().map(|(_, properties)| properties).collect())
    }

    /// Opens the same hardware again, with a context, queue, program cache and [`usage`](Self::usage) of its own.
    pub fn reopen(&self) -> Result<Self> {
        Self::open(self.0.hardware, false)
    }

    /// Works on the caller's own in-order queue, so that the caller's kernels and this library's run in sequence.
    pub fn from_queue(queue: ocl::Queue) -> Result<Self> {
        let (context, hardware) = guarded("inspecting a queue", || Ok((queue.context(), queue.device())))?;
        // SAFETY: the queue is alive, and `info` passes a buffer of the size that it states.
        let flags = info::number::<u64>(|size, value, written| unsafe {
            ffi::clGetCommandQueueInfo(queue.as_core().as_ptr(), ffi::CL_QUEUE_PROPERTIES, size, value, written)
        });
        ensure_input!(
            flags.unwrap_or(0) & ffi::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0,
            "an in-order queue is needed, but this one runs commands out of order"
        );
        fork::watch();
        Ok(Self::register(context, queue, hardware, false))
    }

    fn open(hardware: ocl::Device, reusable: bool) -> Result<Self> {
        fork::ensure_not_forked()?;
        let _alone = lock(&discovery::START_UP);
        let open = lock(&OPEN).iter().filter_map(Weak::upgrade).find(|open| reusable && open.hardware == hardware);
        if let Some(shared) = open {
            return Ok(Self(shared));
        }
        let (context, queue) = guarded("opening the device", || {
            let ocl::enums::DeviceInfoResult::Platform(platform) = hardware.info(ocl::enums::DeviceInfo::Platform)?
            else {
                return Err("the device names no platform".into());
            };
            let context = ocl::Context::builder().platform(platform.into()).devices(hardware).build()?;
            let queue = ocl::Queue::new(&context, hardware, None)?;
            Ok((context, queue))
        })?;
        Ok(Self::register(context, queue, hardware, reusable))
    }

    fn register(context: ocl::Context, queue: ocl::Queue, hardware: ocl::Device, reusable: bool) -> Self {
        let shared = Arc::new(Shared {
            programs: ProgramCache::default(),
            queue: Owned::new(queue),
            context: Owned::new(context),
            hardware,
            counters: Counters::default(),
            properties: Properties::of(hardware),
        });
        if reusable {
            let mut open = lock(&OPEN);
            open.retain(|device| device.strong_count() > 0);
            open.push(Arc::downgrade(&shared));
        }
        Self(shared)
    }

    /// The queue that all work goes through, for the caller's own `ocl` code.
    pub fn queue(&self) -> &ocl::Queue {
        &self.0.queue
    }

    /// The device's description and limits.
    pub fn properties(&self) -> &Properties {
        &self.0.properties
    }

    /// The device's name.
    pub fn name(&self) -> &str {
        &self.0.properties.name
    }

    /// Waits until all submitted work is done.
    pub fn finish(&self) -> Result<()> {
        self.0.finish()
    }

    /// Counts of programs, launches and memory.
    pub fn usage(&self) -> Usage {
        let counters = &self.0.counters;
        Usage {
            programs_built: counters.programs_built.load(Relaxed),
            launches: counters.launches.load(Relaxed),
            allocations: counters.allocations.load(Relaxed),
            bytes_in_use: counters.bytes_in_use.load(Relaxed),
            peak_bytes: counters.peak_bytes.load(Relaxed),
            bytes_to_host: counters.bytes_to_host.load(Relaxed),
        }
    }

    /// The queue for a raw call.
    pub(super) fn raw_queue(&self) -> Result<ffi::cl_command_queue> {
        self.0.raw_queue()
    }

    /// Fails unless work on `other` is ordered with work on `self`. `what` names the array in the message.
    pub(crate) fn ensure_same(&self, other: &Self, what: &str) -> Result<()> {
        ensure_input!(
            self == other,
            "{what} must be on the device that runs the work, {}, but belongs to another handle, to {}; \
             copy it through the host",
            self.name(),
            other.name()
        );
        Ok(())
    }
}

/// Handles are equal when they share a queue, and so can share arrays.
impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.queue().as_core().as_ptr() == other.queue().as_core().as_ptr()
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.name()).finish()
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.properties().fmt(f)
    }
}

impl Shared {
    fn raw_queue(&self) -> Result<ffi::cl_command_queue> {
        fork::ensure_not_forked()?;
        Ok(self.queue.as_core().as_ptr())
    }

    fn finish(&self) -> Result<()> {
        // SAFETY: the queue lives as long as `self`.
        check(unsafe { ffi::clFinish(self.raw_queue()?) }, "waiting for the device")
    }
}

impl Drop for Shared {
    // No runtime thread may still be at work when the process ends.
    fn drop(&mut self) {
        if let Err(error) = self.finish() {
            log::warn!("{error}");
        }
    }
}

impl Counters {
    pub(super) fn built_program(&self) {
        self.programs_built.fetch_add(1, Relaxed);
    }

    pub(super) fn launched(&self) {
        self.launches.fetch_add(1, Relaxed);
    }

    pub(super) fn allocated(&self, bytes: u64) {
        self.allocations.fetch_add(1, Relaxed);
        self.peak_bytes.fetch_max(self.bytes_in_use.fetch_add(bytes, Relaxed) + bytes, Relaxed);
    }

    pub(super) fn freed(&self, bytes: u64) {
        self.bytes_in_use.fetch_sub(bytes, Relaxed);
    }

    pub(super) fn downloaded(&self, bytes: usize) {
        self.bytes_to_host.fetch_add(bytes as u64, Relaxed);
    }
}
