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
use crate::driver::lock;
use crate::driver::runtime::fork;
use crate::driver::runtime::status::{Owned, check};

/// One in-order queue.
pub(crate) struct Lane {
    pub(crate) queue: Owned<ocl::Queue>,
    /// How much of the other side's work this lane already follows.
    followed: AtomicU64,
}

pub(crate) struct Lanes {
    pub(crate) main: Arc<Lane>,
    streams: Mutex<Vec<Weak<Lane>>>,
    main_submissions: AtomicU64,
    stream_submissions: AtomicU64,
}

impl Lane {
    fn new(queue: ocl::Queue) -> Arc<Self> {
        Arc::new(Self { queue: Owned::new(queue), followed: AtomicU64::new(0) })
    }

    pub(crate) fn raw(&self) -> ffi::cl_command_queue {
        self.queue.as_core().as_ptr()
    }

    /// An event that is done when all work queued so far is.
    pub(crate) fn mark(&self) -> Result<Event> {
        // SAFETY: the queue is alive, and the call sets the event if it succeeds.
        unsafe {
            Event::of(self.raw(), "recording an event", |event| {
                ffi::clEnqueueMarkerWithWaitList(self.raw(), 0, null(), event)
            })
        }
    }

    /// Holds later work back until the event is done.
    pub(crate) fn follow(&self, event: &Event) -> Result<()> {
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

impl Drop for Lane {
    // No runtime thread may still be at work when the process ends, and nothing can follow a queue that is gone.
    fn drop(&mut self) {
        if let Err(error) = self.finish() {
            log::warn!("{error}");
        }
    }
}

impl Lanes {
    pub(crate) fn new(main: ocl::Queue) -> Self {
        Self {
            main: Lane::new(main),
            streams: Mutex::default(),
            main_submissions: 0.into(),
            stream_submissions: 0.into(),
        }
    }

    pub(crate) fn add_stream(&self, queue: ocl::Queue) -> Arc<Lane> {
        let (lane, mut streams) = (Lane::new(queue), lock(&self.streams));
        streams.retain(|stream| stream.strong_count() > 0);
        streams.push(Arc::downgrade(&lane));
        lane
    }

    /// Makes the lane's next work follow what it must.
    pub(crate) fn catch_up(&self, lane: &Arc<Lane>) -> Result<()> {
        fork::ensure_not_forked()?;
        let is_main = Arc::ptr_eq(lane, &self.main);
        let submitted = if is_main { &self.stream_submissions } else { &self.main_submissions }.load(SeqCst);
        if submitted <= lane.followed.load(SeqCst) {
            return Ok(());
        }
        let leaders = if is_main {
            lock(&self.streams).iter().filter_map(Weak::upgrade).collect()
        } else {
            vec![self.main.clone()]
        };
        leaders.iter().try_for_each(|leader| lane.follow(&leader.mark()?))?;
        lane.followed.fetch_max(submitted, SeqCst);
        Ok(())
    }

    /// Counts work once it is in the queue, where a later mark will cover it.
    pub(crate) fn count(&self, lane: &Arc<Lane>) {
        if Arc::ptr_eq(lane, &self.main) { &self.main_submissions } else { &self.stream_submissions }
            .fetch_add(1, SeqCst);
    }
}
