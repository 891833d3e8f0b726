//! A handle to one context, one in-order queue and a program cache.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use lazy_static::lazy_static;
use ocl::ffi;

use super::discovery;
use super::program_cache::ProgramCache;
use super::properties::Properties;
use super::usage::{Counters, Usage};
use crate::driver::queue::bounce::BounceBuffers;
use crate::driver::queue::queues::{Queue, Queues};
use crate::driver::runtime::status::{Owned, check, guarded};
use crate::driver::runtime::{fork, lock, query};
use crate::{Error, Result};

lazy_static! {
    /// The devices that [`Device::select`] has opened, so that choosing one twice gives one context.
    static ref OPEN: Mutex<Vec<Weak<Shared>>> = Mutex::default();
}

/// An OpenCL device, ready for work. Clones are cheap, share everything, and can be used from several threads.
///
/// Work runs in the order in which it was submitted; anything that returns data to the host waits for it.
#[derive(Clone)]
pub struct Device {
    pub(crate) queue: Arc<Queue>,
    pub(crate) shared: Arc<Shared>,
}

pub(crate) struct Shared {
    pub(crate) programs: ProgramCache,
    // Dropped before the queues, which then wait for the unmapping.
    pub(crate) bounce: BounceBuffers,
    pub(crate) queues: Queues,
    pub(crate) context: Owned<ocl::Context>,
    pub(crate) hardware: ocl::Device,
    pub(crate) counters: Counters,
    properties: Properties,
    /// The hardware's properties. They differ from `properties` only when a test imitates another device.
    pub(crate) own_properties: Properties,
    /// Lowers what each kernel reports as its largest work-group.
    pub(crate) kernel_group_limit: AtomicUsize,
    /// What is wrong with the compiler, or `None` while it is untried.
    pub(crate) compiler_faults: Mutex<Option<Vec<&'static str>>>,
    is_debugging: AtomicBool,
    /// A stream with profiling on, made when the main queue first needs a timed event.
    pub(super) timing_queue: Mutex<Option<Arc<Queue>>>,
}

#[derive(Clone, Copy)]
enum Opening<'a> {
    /// `select` gives this same device whenever it picks the same hardware.
    Shared,
    Separate,
    Described(&'a Properties),
}

impl Device {
    /// The device that the environment variable `CLATHRA_DEVICE` names (see [`select`](Self::select)), or else the
    /// best of all platforms: a GPU before a CPU, a card before an integrated GPU.
    pub fn best() -> Result<Self> {
        Self::best_in_turn(0)
    }

    /// Like [`best`](Self::best), but equally good devices are dealt round-robin by `turn`, such as an MPI rank's
    /// number on its node.
    pub fn best_in_turn(turn: usize) -> Result<Self> {
        let spec = std::env::var_os("CLATHRA_DEVICE").unwrap_or_default();
        Self::select_in_turn(&spec.to_string_lossy(), turn).map_err(|error| match error {
            Error::NoDevice(message) if !spec.is_empty() => Error::NoDevice(format!("CLATHRA_DEVICE: {message}")),
            other => other,
        })
    }

    /// The best device that matches `spec`: `gpu`, `cpu`, an index into [`list`](Self::list), or part of the name of
    /// a device, its vendor or its runtime, in any letter case. A device that is already open is shared.
    pub fn select(spec: &str) -> Result<Self> {
        Self::select_in_turn(spec, 0)
    }

    fn select_in_turn(spec: &str, turn: usize) -> Result<Self> {
        let devices = discovery::devices()?;
        let index =
            discovery::choose(&devices.iter().map(|(_, properties)| properties).collect::<Vec<_>>(), spec, turn)?;
        Self::open(devices[index].0, Opening::Shared)
    }

    /// Describes the devices of all platforms.
    pub fn list() -> Result<Vec<Properties>> {
        Ok(discovery::devices()?.into_iter().map(|(_, properties)| properties).collect())
    }

    /// Opens the same hardware again, with a context, queue, program cache and [`usage`](Self::usage) of its own.
    pub fn reopen(&self) -> Result<Self> {
        Self::open(self.shared.hardware, Opening::Described(self.properties()))
    }

    /// For tests: like `reopen`, but with the plans and limits of `described`, as far as the hardware allows.
    #[doc(hidden)]
    pub fn imitate(&self, described: &Properties) -> Result<Self> {
        Self::open(self.shared.hardware, Opening::Described(&self.properties().imitating(&described.plausible())))
    }

    /// For tests: kernels made from now on take at most `items` in a work-group, as when registers run short.
    #[doc(hidden)]
    pub fn limit_kernel_groups(&self, items: usize) {
        self.shared.kernel_group_limit.store(items, Relaxed);
    }

    /// Works on the caller's own in-order queue, so that the caller's kernels and this library's run in sequence.
    pub fn from_queue(queue: ocl::Queue) -> Result<Self> {
        let (context, hardware) = guarded("inspecting a queue", || Ok((queue.context(), queue.device())))?;
        // SAFETY: the queue is alive, and `query` passes a buffer of the size that it states.
        let flags = query::number::<u64>(|size, value, written| unsafe {
            ffi::clGetCommandQueueInfo(queue.as_core().as_ptr(), ffi::CL_QUEUE_PROPERTIES, size, value, written)
        });
        ensure_input!(
            flags.unwrap_or(0) & ffi::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0,
            "an in-order queue is needed, but this one runs commands out of order"
        );
        fork::watch();
        Ok(Self::register(context, queue, hardware, Properties::of(hardware), Opening::Separate))
    }

    fn open(hardware: ocl::Device, opening: Opening<'_>) -> Result<Self> {
        let reusable = matches!(opening, Opening::Shared);
        fork::ensure_not_forked()?;
        let _alone = lock(&discovery::START_UP);
        let open = lock(&OPEN).iter().filter_map(Weak::upgrade).find(|open| reusable && open.hardware == hardware);
        if let Some(shared) = open {
            return Ok(Self::on_main(shared));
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
        Ok(Self::register(context, queue, hardware, Properties::of(hardware), opening))
    }

    fn register(
        context: ocl::Context,
        queue: ocl::Queue,
        hardware: ocl::Device,
        own: Properties,
        opening: Opening<'_>,
    ) -> Self {
        let shared = Arc::new(Shared {
            programs: ProgramCache::default(),
            bounce: BounceBuffers::default(),
            queues: Queues::new(queue),
            context: Owned::new(context),
            hardware,
            counters: Counters::default(),
            properties: if let Opening::Described(described) = opening { described.clone() } else { own.clone() },
            compiler_faults: Mutex::new(own.is_tested().then(Vec::new)),
            own_properties: own,
            kernel_group_limit: usize::MAX.into(),
            timing_queue: Mutex::default(),
            is_debugging: std::env::var_os("CLATHRA_DEBUG")
                .is_some_and(|value| !value.is_empty() && value != "0")
                .into(),
        });
        if matches!(opening, Opening::Shared) {
            let mut open = lock(&OPEN);
            open.retain(|device| device.strong_count() > 0);
            open.push(Arc::downgrade(&shared));
        }
        Self::on_main(shared)
    }

    /// This handle's queue, for the caller's own `ocl` code. What that queues is not ordered with other streams.
    pub fn queue(&self) -> &ocl::Queue {
        &self.queue.handle
    }

    /// The device's description and limits.
    pub fn properties(&self) -> &Properties {
        &self.shared.properties
    }

    /// The device's name.
    pub fn name(&self) -> &str {
        &self.shared.properties.name
    }

    /// Waits until all work submitted here is done. On the main queue that includes all streams.
    pub fn finish(&self) -> Result<()> {
        self.shared.queues.catch_up(&self.queue)?;
        self.queue.finish()
    }

    /// Makes the device start on all work submitted here, without waiting for it.
    pub(crate) fn flush(&self) -> Result<()> {
        // SAFETY: the queue is alive.
        check(unsafe { ffi::clFlush(self.queue.raw()) }, "starting the device's work")
    }

    /// Counts of programs, launches and memory.
    pub fn usage(&self) -> Usage {
        self.shared.counters.usage()
    }

    /// Makes every launch wait for its kernel, so that an error names the kernel that failed. Each name also goes to
    /// standard error first, since on a CPU a stray access ends the process. `CLATHRA_DEBUG=1` turns it on from the
    /// start.
    pub fn set_debugging(&self, is_on: bool) {
        self.shared.is_debugging.store(is_on, Relaxed);
    }

    pub(crate) fn is_debugging(&self) -> bool {
        self.shared.is_debugging.load(Relaxed)
    }

    /// The handle to the main queue.
    pub(crate) fn main(&self) -> Self {
        Self::on_main(self.shared.clone())
    }

    fn on_main(shared: Arc<Shared>) -> Self {
        Self { queue: shared.queues.main.clone(), shared }
    }

    pub(crate) fn raw_context(&self) -> ffi::cl_context {
        self.shared.context.as_core().as_ptr()
    }

    /// Enqueues a command. All commands pass through here, so that the main queue and the streams stay in order.
    pub(crate) fn submit<R>(&self, enqueue: impl FnOnce(ffi::cl_command_queue) -> Result<R>) -> Result<R> {
        self.shared.queues.catch_up(&self.queue)?;
        enqueue(self.queue.raw()).inspect(|_| self.shared.queues.count(&self.queue))
    }

    /// Fails unless both are the same device, or streams of it. `what` names the array in the message.
    pub(crate) fn ensure_same(&self, other: &Self, what: &str) -> Result<()> {
        ensure_input!(
            self.shared.queues.main.raw() == other.shared.queues.main.raw(),
            "{what} must be on the device that runs the work, {}, but belongs to another handle, to {}; \
             copy it through the host",
            self.name(),
            other.name()
        );
        Ok(())
    }
}

/// Handles are equal when they share a queue.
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
