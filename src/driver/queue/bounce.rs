//! Large copies between ordinary host memory and a card, through page-locked bounce buffers.
//!
//! A card's copy engine reaches only page-locked memory, so its runtime bounces ordinary memory too, but on one thread:
//! 7 GB/s beside an H100, whose bus carries 50. Here several threads each take a span of the array, chunk by chunk, so
//! that one's transfer overlaps the others' `memcpy`.

use std::collections::BTreeMap;
use std::ptr::null;
use std::sync::Mutex;

use ocl::ffi;
use rayon::prelude::*;

use super::event::Event;
use super::queues::Queue;
use crate::Result;
use crate::driver::runtime::lock;
use crate::driver::runtime::status::{Owned, guarded};

const CHUNK_BYTES: usize = 4 << 20;
const MOST_THREADS: usize = 8;
/// A smaller copy ends before the threads have woken.
const LEAST_BYTES: usize = 2 << 20;

/// A device's bounce buffers. They are made at the first large copy, and kept.
#[derive(Default)]
pub(crate) struct BounceBuffers {
    idle: Mutex<Vec<Owned<ocl::MemMap<u8>>>>,
    /// The end of each range of host addresses that is page-locked already, by its start.
    locked: Mutex<BTreeMap<usize, usize>>,
}

/// Where a copy starts on the device.
#[derive(Clone, Copy)]
pub(crate) struct DeviceSide<'a> {
    pub(crate) queue: &'a Queue,
    pub(crate) buffer: &'a ocl::core::Mem,
    pub(crate) offset: usize,
}

impl BounceBuffers {
    /// Notes page-locked memory, which is faster copied directly.
    pub(crate) fn add_locked(&self, start: usize, bytes: usize) {
        lock(&self.locked).insert(start, start + bytes);
    }

    pub(crate) fn remove_locked(&self, start: usize) {
        lock(&self.locked).remove(&start);
    }

    /// Whether a copy of this memory gains from bouncing.
    pub(crate) fn suit(&self, host: &[u8]) -> bool {
        let start = host.as_ptr().addr();
        host.len() >= LEAST_BYTES && lock(&self.locked).range(..=start).next_back().is_none_or(|(_, &end)| end <= start)
    }

    /// Copies `host` to the device after the queue's earlier work, and waits.
    ///
    /// # Safety
    /// The buffer must have `host.len()` bytes from the offset on.
    pub(crate) unsafe fn upload(&self, host: &[u8], to: DeviceSide<'_>) -> Result<()> {
        let (span, chunk) = divide(host.len());
        to.queue.finish()?;
        host.par_chunks(span).enumerate().try_for_each(|(index, own)| {
            self.with_buffer(to.queue, |bounce| {
                own.chunks(chunk).zip((to.offset + index * span..).step_by(chunk)).try_for_each(|(part, offset)| {
                    bounce[..part.len()].copy_from_slice(part);
                    let (queue, buffer, start) = (to.queue.raw(), to.buffer.as_ptr(), bounce.as_ptr().cast());
                    // SAFETY: the range lies in both buffers, and the wait ends the transfer before either is reused.
                    unsafe {
                        Event::of(queue, "copying an array to the device", |event| {
                            ffi::clEnqueueWriteBuffer(queue, buffer, 0, offset, part.len(), start, 0, null(), event)
                        })
                    }?
                    .wait()
                })
            })
        })
    }

    /// Fills `host` from the device after the queue's earlier work.
    ///
    /// # Safety
    /// As for `upload`.
    pub(crate) unsafe fn download(&self, from: DeviceSide<'_>, host: &mut [u8]) -> Result<()> {
        let (span, chunk) = divide(host.len());
        // Otherwise all threads would spin while a kernel runs.
        from.queue.finish()?;
        host.par_chunks_mut(span).enumerate().try_for_each(|(index, own)| {
            self.with_buffer(from.queue, |bounce| {
                own.chunks_mut(chunk).zip((from.offset + index * span..).step_by(chunk)).try_for_each(
                    |(part, offset)| {
                        let (queue, buffer, start) =
                            (from.queue.raw(), from.buffer.as_ptr(), bounce.as_mut_ptr().cast());
                        // SAFETY: as in `upload`.
                        unsafe {
                            Event::of(queue, "copying an array to the host", |event| {
                                ffi::clEnqueueReadBuffer(queue, buffer, 0, offset, part.len(), start, 0, null(), event)
                            })
                        }?
                        .wait()?;
                        part.copy_from_slice(&bounce[..part.len()]);
                        Ok(())
                    },
                )
            })
        })
    }

    fn with_buffer(&self, queue: &Queue, work: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()> {
        let idle = lock(&self.idle).pop();
        let mut buffer = idle.map_or_else(|| page_locked(queue), Ok)?;
        work(&mut buffer).map(|()| lock(&self.idle).push(buffer))
    }
}

/// The bytes of one thread's span and of one chunk. A span has at least two chunks, so that the bus starts early.
fn divide(bytes: usize) -> (usize, usize) {
    const PAGE: usize = 4096;
    let span = bytes.div_ceil(rayon::current_num_threads().min(MOST_THREADS)).next_multiple_of(2 * PAGE);
    (span, CHUNK_BYTES.min(span / 2))
}

fn page_locked(queue: &Queue) -> Result<Owned<ocl::MemMap<u8>>> {
    let flags = ocl::MemFlags::new().read_write().alloc_host_ptr();
    guarded("allocating page-locked memory", || {
        let buffer = ocl::Buffer::<u8>::builder().queue(queue.handle.clone()).flags(flags).len(CHUNK_BYTES).build()?;
        // SAFETY: this is the buffer's only mapping, and no kernel uses it. The mapping keeps the buffer alive.
        unsafe { buffer.map().flags(ocl::MapFlags::READ | ocl::MapFlags::WRITE).enq() }.map(Owned::new)
    })
}
