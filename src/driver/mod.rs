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

#[macro_use]
mod argument;
#[macro_use]
mod element;
#[macro_use]
mod source;

#[cfg(target_os = "linux")]
mod affinity;
mod array;
mod attributes;
mod device;
mod discovery;
mod event;
mod fork;
mod host;
mod host_memory;
mod image;
mod info;
mod input;
mod kernel;
mod lane;
mod memory;
mod parameter;
mod prepared;
mod program;
mod properties;
#[cfg(target_os = "linux")]
mod stacks;
mod status;
mod stream;
mod transfer;
mod usage;
mod value;

pub use argument::{Argument, ByValue, In, InOut, Local, Out};
pub use array::DeviceArray;
pub use attributes::Attribute;
pub use device::Device;
pub use element::{Element, Real};
pub use event::Event;
pub use host::{HostArray, Mapped};
pub use image::{Addressing, Channel, Filter, Image, Sampler};
pub use input::ArrayInput;
pub use kernel::{Kernel, Resources};
pub use prepared::Prepared;
pub use program::Program;
pub use properties::{DeviceKind, Properties};
pub use source::{Define, Source};
pub use stream::Stream;
pub use transfer::{HostMemory, Transfer};
pub use usage::Usage;
pub use value::Value;

pub(crate) use argument::ArgumentValue;
pub(crate) use element::{Scalar, Sealed, bytes_of, bytes_of_mut, type_name};
pub(crate) use host_memory::{ensure_host_room, host_zeros};
pub(crate) use input::{AnyInput, Staging, rows_and_length};
pub(crate) use kernel::with_largest_group;
pub(crate) use memory::Memory;
pub(crate) use source::SourceFile;
pub(crate) use transfer::Readback;
pub(crate) use value::reals;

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
