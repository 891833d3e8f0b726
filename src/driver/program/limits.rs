//! Keeps the library's launches within what a kernel can index and a device can run.

use crate::driver::device::handle::Device;
use crate::driver::runtime::interrupt::{is_interruptible, poll_interrupt};
use crate::{Error, Result};

/// Calls `make` with work-groups of `size`, and halves that until its kernels accept it. A kernel's registers can limit
/// it to fewer work-items than its device allows.
pub(crate) fn with_largest_group<R>(mut size: usize, mut make: impl FnMut(usize) -> Result<R>) -> Result<R> {
    loop {
        match make(size) {
            Err(Error::Unsupported(_)) if size > 1 => size /= 2,
            result => return result,
        }
    }
}

/// Converts a size for a kernel that indexes with 32 bits, so that it never wraps.
pub(crate) fn index_u32(value: usize, what: &str) -> Result<u32> {
    // The signed limit leaves kernels room to round a count up to a whole work-group.
    ensure_supported!(value <= i32::MAX as usize, "{what} is {value}, but at most {} is supported", i32::MAX);
    Ok(value as u32)
}

/// Keeps an interruptible run from queueing much work ahead, since queued work cannot be cancelled.
#[derive(Default)]
pub(crate) struct Pacer {
    queued_terms: usize,
}

impl Pacer {
    /// A few multiply-adds each. That takes a compute unit 10 to 100 ms, beside which a wait costs nothing.
    const TERMS_PER_UNIT: usize = 1 << 27;

    /// Call it before a launch that sums about this many terms.
    pub(crate) fn before(&mut self, device: &Device, terms: usize) -> Result<()> {
        if is_interruptible() && self.queued_terms > Self::TERMS_PER_UNIT * device.properties().compute_units {
            self.queued_terms = 0;
            device.finish()?;
            poll_interrupt()?;
        }
        self.queued_terms = self.queued_terms.saturating_add(terms);
        Ok(())
    }
}
