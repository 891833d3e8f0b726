//! Small, quick copies to the host.

use std::ops::Range;
use std::ptr::{null, null_mut};

use ocl::ffi;

use super::status::{Owned, check, guarded};
use super::{Device, Element, Memory};
use crate::Result;

/// Page-locked host memory that receives copies from the device, blocking or not.
/// It owns the memory, so dropping it with a copy in flight is safe.
pub(crate) struct Readback<T: Element> {
    buffer: Owned<ocl::Buffer<u8>>,
    device: Device,
    host: *mut T,
    capacity: usize,
    filled: usize,
    /// The copy in flight, or null.
    pending: ffi::cl_event,
}

// SAFETY: the mapping and the event belong to this value alone, and OpenCL allows their use from any thread.
unsafe impl<T: Element> Send for Readback<T> {}

impl<T: Element> Readback<T> {
    pub(crate) fn new(device: &Device, capacity: usize) -> Result<Self> {
        const ACTION: &str = "allocating page-locked memory";
        let bytes = capacity.max(1).saturating_mul(size_of::<T>());
        let buffer = Owned::new(guarded(ACTION, || {
            let flags = ocl::MemFlags::new().read_write().alloc_host_ptr();
            ocl::Buffer::<u8>::builder().queue(device.queue().clone()).flags(flags).len(bytes).build()
        })?);
        let (queue, memory, mut status) = (device.raw_queue()?, buffer.as_core().as_ptr(), 0);
        let access = ffi::CL_MAP_READ | ffi::CL_MAP_WRITE;
        // SAFETY: the whole of a live buffer is mapped, and stays so until `drop`.
        let host = unsafe {
            ffi::clEnqueueMapBuffer(queue, memory, ffi::CL_TRUE, access, 0, bytes, 0, null(), null_mut(), &mut status)
        };
        check(status, ACTION)?;
        Ok(Self { buffer, device: device.clone(), host: host.cast(), capacity, filled: 0, pending: null_mut() })
    }

    /// Waits for earlier work and returns `array[range]`.
    pub(crate) fn read(&mut self, array: &Memory<T>, range: Range<usize>) -> Result<&[T]> {
        self.enqueue(array, range, true)?;
        self.wait()
    }

    /// Queues a copy of `array[range]` and returns at once; [`wait`](Self::wait) gives the values.
    pub(crate) fn start(&mut self, array: &Memory<T>, range: Range<usize>) -> Result<()> {
        self.enqueue(array, range, false)?;
        // SAFETY: the queue is alive.
        check(unsafe { ffi::clFlush(array.device().raw_queue()?) }, "submitting work")
    }

    /// Waits for the last copy, but not for work queued after it, and returns its values.
    pub(crate) fn wait(&mut self) -> Result<&[T]> {
        if !self.pending.is_null() {
            super::fork::ensure_not_forked()?;
            let (event, filled) = (std::mem::replace(&mut self.pending, null_mut()), std::mem::take(&mut self.filled));
            // SAFETY: the event is ours, and is released once.
            let status = unsafe { [ffi::clWaitForEvents(1, &event), ffi::clReleaseEvent(event)] };
            check(status[0], "waiting for a copy to the host")?;
            self.filled = filled;
        }
        // SAFETY: the mapping is aligned for any OpenCL type, and a finished copy wrote its first `filled` elements.
        Ok(unsafe { std::slice::from_raw_parts(self.host, self.filled) })
    }

    fn enqueue(&mut self, array: &Memory<T>, range: Range<usize>, blocking: bool) -> Result<()> {
        ensure_input!(range.len() <= self.capacity, "{} values do not fit in room for {}", range.len(), self.capacity);
        self.wait()?;
        self.filled = 0;
        let event = (!blocking).then_some(&mut self.pending);
        // SAFETY: the mapping has room, and is neither read nor unmapped before `wait`.
        unsafe { array.enqueue_read(range.start, range.len(), self.host, event) }?;
        self.filled = range.len();
        Ok(())
    }
}

impl<T: Element> Drop for Readback<T> {
    fn drop(&mut self) {
        let waited = self.wait().map(drop);
        let unmapped = self.device.raw_queue().and_then(|queue| {
            let (memory, host) = (self.buffer.as_core().as_ptr(), self.host.cast());
            // SAFETY: this is the mapping made in `new`, and no copy into it is in flight.
            check(unsafe { ffi::clEnqueueUnmapMemObject(queue, memory, host, 0, null(), null_mut()) }, "unmapping")
        });
        if let Err(error) = waited.and(unmapped) {
            log::warn!("{error}");
        }
    }
}
