//! Your own kernels: compile, launch, stream and time them on the library's arrays. The four algorithms launch through
//! this same layer. Launching a kernel is `unsafe`, since nothing can check its indices; nothing else here is.
//!
//! ```
//! use clathra::driver::{In, Out, Source};
//! use clathra::{Device, args};
//!
//! let source = "kernel void scale(global float* y, global const float* x, float factor) {
//!     y[get_global_id(0)] = factor * x[get_global_id(0)] + OFFSET;
//! }";
//! let program = Device::best()?.compile(&Source::new("scale.cl", source).define("OFFSET", 0.5f32))?;
//! let mut scale = program.kernel("scale", 4)?;
//!
//! let (x, mut y) = ([1.0f32, 2.0, 3.0, 4.0], [0.0f32; 4]);
//! // SAFETY: one work-group of four, and both arrays have four elements.
//! unsafe { scale.launch(1, args![Out::new(&mut y), In::new(&x), 10.0f32]) }?;
//! assert_eq!(y, [10.5, 20.5, 30.5, 40.5]);
//! # Ok::<(), clathra::Error>(())
//! ```

#[cfg(target_os = "linux")]
mod affinity;
#[macro_use]
mod array;
mod device;
#[macro_use]
mod program;
mod queue;
mod runtime;

pub use array::element::{Element, Real};
pub use array::host::{HostArray, Mapped};
pub use array::input::ArrayInput;
pub use array::owned::DeviceArray;
pub use array::transfer::{HostMemory, Transfer};
pub use array::value::Value;
pub use device::attributes::Attribute;
pub use device::handle::Device;
pub use device::properties::{DeviceKind, Properties};
pub use device::stream::Stream;
pub use device::usage::Usage;
pub use program::argument::{Argument, ByValue, In, InOut, Local, Out};
pub use program::compile::Program;
pub use program::image::{Addressing, Channel, Filter, Image, Sampler};
pub use program::kernel::{Kernel, Resources};
pub use program::prepared::Prepared;
pub use program::source::{Define, Source};
pub use queue::event::Event;

pub(crate) use array::element::{Scalar, Sealed, bytes_of, bytes_of_mut, type_name};
pub(crate) use array::input::{AnyInput, Staging, rows_and_length};
pub(crate) use array::memory::Memory;
pub(crate) use array::transfer::Readback;
pub(crate) use array::value::reals;
pub(crate) use program::argument::ArgumentValue;
pub(crate) use program::kernel::with_largest_group;
pub(crate) use program::source::SourceFile;
pub(crate) use runtime::host_memory::{ensure_host_room, host_zeros};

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
