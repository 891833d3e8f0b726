//! Points in a queue's work: to wait for, to poll and to time.

use std::fmt;
use std::ops::Range;
use std::ptr::null_mut;
use std::time::Duration;

use ocl::ffi;

use crate::driver::runtime::status::{Owned, check};
use crate::driver::runtime::{fork, query};
use crate::{Error, Result};

/// The end of one launch, one transfer, or all the work before a [`record`](crate::Device::record).
pub struct Event(Owned<ocl::core::Event>);

impl Event {
    /// The event of the command that `enqueue` puts in `queue`. The queue is flushed, or polling might never end.
    ///
    /// # Safety
    /// `queue` must be alive, and `enqueue` must store a new event if it returns 0.
    pub(crate) unsafe fn of(
        queue: ffi::cl_command_queue,
        action: &str,
        enqueue: impl FnOnce(*mut ffi::cl_event) -> i32,
    ) -> Result<Self> {
        let mut raw = null_mut();
        check(enqueue(&mut raw), action)?;
        // SAFETY: the event is new, and this is its only owner. A failed flush shows when the event is used.
        unsafe {
            ffi::clFlush(queue);
            Ok(Self(Owned::new(ocl::core::Event::from_raw_create_ptr(raw))))
        }
    }

    pub(crate) fn raw(&self) -> ffi::cl_event {
        // SAFETY: the handle is used only while `self` keeps it alive.
        unsafe { *self.0.as_ptr_ref() }
    }

    /// Whether the work is done. It never blocks; failed work is an error.
    pub fn is_done(&self) -> Result<bool> {
        fork::ensure_not_forked()?;
        // SAFETY: the event is alive, and `query` passes a buffer of the size that it states.
        let status = query::number::<i32>(|size, value, written| unsafe {
            ffi::clGetEventInfo(self.raw(), ffi::CL_EVENT_COMMAND_EXECUTION_STATUS, size, value, written)
        });
        let status = status.unwrap_or(ffi::CL_INVALID_EVENT);
        check(status.min(0), "doing an event's work").map(|()| status == ffi::CL_COMPLETE)
    }

    /// Blocks until the work is done.
    pub fn wait(&self) -> Result<()> {
        fork::ensure_not_forked()?;
        // SAFETY: the event is alive.
        check(unsafe { ffi::clWaitForEvents(1, &self.raw()) }, "waiting for an event")
    }

    /// Waits, and gives the work's start and end on the device's clock, which all its streams share.
    pub fn interval(&self) -> Result<Range<Duration>> {
        self.wait()?;
        let time = |question| {
            // SAFETY: the event is alive, and `query` passes a buffer of the size that it states.
            let nanoseconds = query::number::<u64>(|size, value, written| unsafe {
                ffi::clGetEventProfilingInfo(self.raw(), question, size, value, written)
            });
            let untimed = || Error::Unsupported("the runtime kept no times for this event".into());
            nanoseconds.map(Duration::from_nanos).ok_or_else(untimed)
        };
        Ok(time(ffi::CL_PROFILING_COMMAND_START)?..time(ffi::CL_PROFILING_COMMAND_END)?)
    }

    /// Waits, and gives how long the launch or transfer took on the device.
    pub fn duration(&self) -> Result<Duration> {
        self.interval().map(|interval| interval.end.saturating_sub(interval.start))
    }

    /// Waits for both, and gives the time from the end of `earlier` to the end of this one; zero if this came first.
    pub fn elapsed_since(&self, earlier: &Self) -> Result<Duration> {
        Ok(self.interval()?.end.saturating_sub(earlier.interval()?.end))
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").field("is_done", &self.is_done()).finish()
    }
}
