//! Calls that are checked once and launched many times.

use std::fmt;
use std::time::Duration;

use ndarray::IntoDimension;

use super::argument::{Argument, ArgumentValue, Kind};
use super::kernel::Kernel;
use crate::Result;
use crate::driver::device::handle::Device;
use crate::driver::queue::event::Event;
use crate::driver::runtime::status::{Owned, guarded};

/// A kernel with its arguments and its grid in place. It keeps its arrays alive without borrowing them, so they can be
/// read and written between launches.
pub struct Prepared {
    kernel: Kernel,
    items: [usize; 3],
    held: Vec<Held>,
}

/// Keeps an argument's buffer or sampler alive for as long as it is set.
#[derive(Default)]
struct Held {
    _memory: Option<Owned<ocl::core::Mem>>,
    _sampler: Option<Owned<ocl::core::Sampler>>,
    local_bytes: usize,
}

impl Held {
    fn new(value: &ArgumentValue<'_>) -> Result<Self> {
        guarded("keeping an argument", || {
            Ok(match value.kind {
                Kind::Array { handle, .. } | Kind::Image { handle, .. } => {
                    Self { _memory: Some(Owned::new(handle.clone())), ..Self::default() }
                }
                Kind::Sampler { handle, .. } => Self { _sampler: Some(Owned::new(handle.clone())), ..Self::default() },
                Kind::Local => Self { local_bytes: value.bytes, ..Self::default() },
                Kind::Number(_) | Kind::Host { .. } | Kind::Null => Self::default(),
            })
        })
    }
}

impl Kernel {
    /// Checks a call as [`launch`](Self::launch) does, and keeps it. It takes no host arrays.
    pub fn prepare(&self, groups: impl IntoDimension, arguments: &[&dyn Argument]) -> Result<Prepared> {
        let mut kernel = self.duplicate()?;
        kernel.set_all(arguments, false)?;
        let held = arguments.iter().map(|argument| Held::new(&argument.value())).collect::<Result<_>>()?;
        Ok(Prepared { items: kernel.items(groups)?, kernel, held })
    }
}

impl Prepared {
    /// Checks and replaces the argument of the parameter with this name.
    pub fn set(&mut self, name: &str, argument: impl Argument) -> Result<()> {
        let index = self.kernel.parameters.iter().position(|parameter| parameter.name == name);
        let index = index.ok_or_else(|| invalid!("kernel `{}` has no parameter `{name}`", self.kernel.name()))?;
        let other_local_bytes =
            self.held.iter().map(|held| held.local_bytes).sum::<usize>() - self.held[index].local_bytes;
        let held = Held::new(&argument.value())?;
        self.kernel.set(index, &argument.value(), other_local_bytes, false)?;
        self.held[index] = held;
        Ok(())
    }

    /// Changes the number of work-groups.
    pub fn set_groups(&mut self, groups: impl IntoDimension) -> Result<()> {
        self.kernel.items(groups).map(|items| self.items = items)
    }

    /// Queues the call and returns.
    ///
    /// # Safety
    /// As for [`Kernel::launch`]; and none of its arrays may be [mapped](crate::DeviceArray::map) meanwhile.
    pub unsafe fn launch(&mut self) -> Result<()> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.kernel.enqueue(None, self.items, false) }.map(drop)
    }

    /// Queues the call on a [`Stream`](crate::driver::Stream) or the device's main queue. Returns its event.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch) and [`Kernel::launch_on`].
    pub unsafe fn launch_on(&mut self, stream: &Device) -> Result<Event> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.kernel.enqueue(Some(stream), self.items, true) }?.map_or_else(|| stream.record(), Ok)
    }

    /// Runs the call, waits, and gives the kernel's time by the device's clock.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch).
    pub unsafe fn launch_timed(&mut self) -> Result<Duration> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.kernel.enqueue(None, self.items, true) }?.map_or(Ok(Duration::ZERO), |event| event.duration())
    }
}

impl fmt::Debug for Prepared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Prepared").field("kernel", &self.kernel).field("items", &self.items).finish()
    }
}
