//! Keeps the library's launches within what a kernel can index and a device can run.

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
