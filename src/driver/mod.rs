//! The layer over OpenCL: devices, arrays, programs and launches.

#[macro_use]
mod argument;
#[macro_use]
mod element;
#[macro_use]
mod program;

mod array;
mod device;
mod discovery;
mod fork;
mod info;
mod input;
mod kernel;
mod memory;
mod properties;
mod readback;
mod status;
#[cfg(test)]
mod tests;

pub use array::DeviceArray;
pub use device::{Device, Usage};
pub use element::{Element, Real};
pub use input::ArrayInput;
pub use properties::{DeviceKind, Properties};

pub(crate) use argument::{Argument, Local};
pub(crate) use element::{Scalar, Sealed};
pub(crate) use input::{AnyInput, Staging};
pub(crate) use kernel::Kernel;
pub(crate) use memory::Memory;
pub(crate) use program::{Program, Source, SourceFile};
pub(crate) use readback::Readback;

use crate::Result;

/// Converts a size for a kernel that indexes with 32 bits, so that it never wraps.
pub(crate) fn index_u32(value: usize, what: &str) -> Result<u32> {
    // The signed limit leaves kernels room to round a count up to a whole work-group.
    ensure_supported!(value <= i32::MAX as usize, "{what} is {value}, but at most {} is supported", i32::MAX);
    Ok(value as u32)
}

/// Locks a mutex whose data stays valid if a holder panics.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
