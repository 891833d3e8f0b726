//! Further queues on a device, and the order between them.

use std::ops::Deref;
use std::sync::Arc;

use ocl::ffi;

use super::handle::Device;
use crate::Result;
use crate::driver::lock;
use crate::driver::queue::event::Event;
use crate::driver::queue::queues::Lane;
use crate::driver::runtime::query;
use crate::driver::runtime::status::guarded;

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
        Ok(Stream(Self { lane: self.new_lane()?, shared: self.shared.clone() }))
    }

    /// An event that is done when all work submitted here so far is.
    pub fn record(&self) -> Result<Event> {
        self.submit_timed(|lane| lane.mark())
    }

    /// Holds later work here back until the event is done. The host does not wait.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        // SAFETY: the event is alive, and `query` passes a buffer of the size that it states.
        let context = query::number::<usize>(|size, value, written| unsafe {
            ffi::clGetEventInfo(event.raw(), ffi::CL_EVENT_CONTEXT, size, value, written)
        });
        ensure_input!(
            context == Some(self.raw_context() as usize),
            "the event belongs to another device than {}",
            self.name()
        );
        self.submit(|_| self.lane.follow(event))
    }

    fn new_lane(&self) -> Result<Arc<Lane>> {
        let profiling = Some(ocl::CommandQueueProperties::new().profiling());
        let queue =
            guarded("making a stream", || ocl::Queue::new(&self.shared.context, self.shared.hardware, profiling))?;
        Ok(self.shared.lanes.add_stream(queue))
    }

    /// Submits a command whose event has times. Keeping times slows a queue's short round trips, so the main queue
    /// keeps none, and such a command takes a detour through a stream, in its place in the order.
    pub(crate) fn submit_timed<R>(&self, enqueue: impl FnOnce(&Lane) -> Result<R>) -> Result<R> {
        if !Arc::ptr_eq(&self.lane, &self.shared.lanes.main) {
            return self.submit(|_| enqueue(&self.lane));
        }
        let mut slot = lock(&self.shared.timing_lane);
        let lane = match &*slot {
            Some(lane) => lane.clone(),
            None => slot.insert(self.new_lane()?).clone(),
        };
        drop(slot);
        self.submit(|_| Ok(()))?;
        let result = Self { lane: lane.clone(), shared: self.shared.clone() }.submit(|_| enqueue(&lane))?;
        self.submit(|_| Ok(result))
    }
}
