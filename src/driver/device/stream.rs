//! Further queues on a device, and the order between them.

use std::ops::Deref;
use std::sync::Arc;

use ocl::ffi;

use super::handle::Device;
use crate::Result;
use crate::driver::queue::event::Event;
use crate::driver::queue::queues::Queue;
use crate::driver::runtime::status::guarded;
use crate::driver::runtime::{lock, query};

/// A queue whose work can overlap that of other streams. It dereferences to a [`Device`] that shares the arrays and
/// programs of the first, so kernels, transfers and whole algorithms can run on it.
///
/// As with CUDA's default stream, work on a stream follows all earlier work on the device's main queue, and the
/// reverse. Between two streams there is no order but what [`wait_for`](Device::wait_for) sets.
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
        Ok(Stream(Self { queue: self.new_queue()?, shared: self.shared.clone() }))
    }

    /// An event that is done when all work submitted here so far is.
    pub fn record(&self) -> Result<Event> {
        self.submit_timed(|queue| queue.marker())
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
        self.submit(|_| self.queue.wait_for(event))
    }

    fn new_queue(&self) -> Result<Arc<Queue>> {
        let profiling = Some(ocl::CommandQueueProperties::new().profiling());
        let queue =
            guarded("making a stream", || ocl::Queue::new(&self.shared.context, self.shared.hardware, profiling))?;
        Ok(self.shared.queues.add_stream(queue))
    }

    /// Submits a command whose event can be timed. Profiling slows a queue's short round trips, so the main queue has
    /// it off, and runs such a command on a hidden stream.
    pub(crate) fn submit_timed<R>(&self, enqueue: impl FnOnce(&Queue) -> Result<R>) -> Result<R> {
        if !Arc::ptr_eq(&self.queue, &self.shared.queues.main) {
            return self.submit(|_| enqueue(&self.queue));
        }
        let mut slot = lock(&self.shared.timing_queue);
        let queue = match &*slot {
            Some(queue) => queue.clone(),
            None => slot.insert(self.new_queue()?).clone(),
        };
        drop(slot);
        // The empty submissions order the command after the main queue's earlier work, and before its later work.
        self.submit(|_| Ok(()))?;
        let result = Self { queue: queue.clone(), shared: self.shared.clone() }.submit(|_| enqueue(&queue))?;
        self.submit(|_| Ok(result))
    }
}
