//! Further queues on a device, and the order between them.

use std::ops::Deref;

use ocl::ffi;

use super::status::guarded;
use super::{Device, Event, info};
use crate::Result;

/// A queue whose work can overlap that of other streams. It dereferences to a [`Device`] that shares the arrays and
/// programs of the first, so kernels, transfers and whole algorithms can run on it.
///
/// As with CUDA's default stream, work on a stream follows all earlier work on the device's main queue, and the
/// reverse.
/// Between two streams there is no order but what [`wait_for`](Device::wait_for) sets.
#[derive(Clone, Debug)]
pub struct Stream(Device);

impl Deref for Stream {
    type Target = Device;

    fn deref(&self) -> &Device {
        &self.0
    }
}

impl Device {
    /// A new stream.
    pub fn stream(&self) -> Result<Stream> {
        let queue =
            guarded("making a stream", || super::device::timed_queue(&self.shared.context, self.shared.hardware))?;
        Ok(Stream(Self { lane: self.shared.lanes.add_stream(queue), shared: self.shared.clone() }))
    }

    /// An event that is done when all work submitted here so far is.
    pub fn record(&self) -> Result<Event> {
        self.submit(|_| self.lane.mark())
    }

    /// Holds later work here back until the event is done. The host does not wait.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        // SAFETY: the event is alive, and `info` passes a buffer of the size that it states.
        let context = info::number::<usize>(|size, value, written| unsafe {
            ffi::clGetEventInfo(event.raw(), ffi::CL_EVENT_CONTEXT, size, value, written)
        });
        ensure_input!(
            context == Some(self.raw_context() as usize),
            "the event belongs to another device than {}",
            self.name()
        );
        self.submit(|_| self.lane.follow(event))
    }
}
