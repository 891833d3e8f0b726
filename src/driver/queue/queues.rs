//! A device's queues, and the order between them.
//!
//! As with CUDA's default stream, work on the main queue follows all earlier work on streams, and work on a stream
//! follows all earlier work on the main queue. Streams do not wait for each other. Counts of submissions tell when a
//! wait is needed, so a device without streams pays two atomic operations for this.

use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};

use ocl::ffi;

use super::event::Event;
use crate::Result;
use crate::driver::runtime::status::{Owned, check};
use crate::driver::runtime::{fork, lock};

/// One in-order queue.
pub(crate) struct Queue {
    pub(crate) handle: Owned<ocl::Queue>,
    /// The submissions that this queue already waits for: the streams' if it is the main queue, else the main queue's.
    followed: AtomicU64,
}

pub(crate) struct Queues {
    pub(crate) main: Arc<Queue>,
    streams: Mutex<Vec<Weak<Queue>>>,
    main_submissions: AtomicU64,
    stream_submissions: AtomicU64,
}

impl Queue {
    fn new(handle: ocl::Queue) -> Arc<Self> {
        Arc::new(Self { handle: Owned::new(handle), followed: AtomicU64::new(0) })
    }

    pub(crate) fn raw(&self) -> ffi::cl_command_queue {
        self.handle.as_core().as_ptr()
    }

    /// An event that is done when all work queued so far is.
    pub(crate) fn marker(&self) -> Result<Event> {
        // SAFETY: the queue is alive, and the call sets the event if it succeeds.
        unsafe {
            Event::of(self.raw(), "recording an event", |event| {
                ffi::clEnqueueMarkerWithWaitList(self.raw(), 0, null(), event)
            })
        }
    }

    /// Holds later work back until the event is done.
    pub(crate) fn wait_for(&self, event: &Event) -> Result<()> {
        // SAFETY: the queue and the event are alive.
        check(
            unsafe { ffi::clEnqueueBarrierWithWaitList(self.raw(), 1, &event.raw(), null_mut()) },
            "waiting for an event",
        )
    }

    pub(crate) fn finish(&self) -> Result<()> {
        fork::ensure_not_forked()?;
        // SAFETY: the queue is alive.
        check(unsafe { ffi::clFinish(self.raw()) }, "waiting for the device")
    }
}

impl Drop for Queue {
    // A runtime thread that is still at work can crash the process's exit, and no queue can wait for a dropped one.
    fn drop(&mut self) {
        if let Err(error) = self.finish() {
            log::warn!("{error}");
        }
    }
}

impl Queues {
    pub(crate) fn new(main: ocl::Queue) -> Self {
        Self {
            main: Queue::new(main),
            streams: Mutex::default(),
            main_submissions: 0.into(),
            stream_submissions: 0.into(),
        }
    }

    pub(crate) fn add_stream(&self, handle: ocl::Queue) -> Arc<Queue> {
        let (queue, mut streams) = (Queue::new(handle), lock(&self.streams));
        streams.retain(|stream| stream.strong_count() > 0);
        streams.push(Arc::downgrade(&queue));
        queue
    }

    /// Makes the main queue's next command wait for all streams, or a stream's next command for the main queue.
    pub(crate) fn catch_up(&self, queue: &Arc<Queue>) -> Result<()> {
        fork::ensure_not_forked()?;
        let is_main = Arc::ptr_eq(queue, &self.main);
        let submitted = if is_main { &self.stream_submissions } else { &self.main_submissions }.load(SeqCst);
        if submitted <= queue.followed.load(SeqCst) {
            return Ok(());
        }
        let others = if is_main {
            lock(&self.streams).iter().filter_map(Weak::upgrade).collect()
        } else {
            vec![self.main.clone()]
        };
        others.iter().try_for_each(|other| queue.wait_for(&other.marker()?))?;
        queue.followed.fetch_max(submitted, SeqCst);
        Ok(())
    }

    /// Counts a command. Call it after the command is enqueued, so that any later marker covers it.
    pub(crate) fn count(&self, queue: &Arc<Queue>) {
        if Arc::ptr_eq(queue, &self.main) { &self.main_submissions } else { &self.stream_submissions }
            .fetch_add(1, SeqCst);
    }
}
