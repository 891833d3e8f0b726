//! Your own kernels: compile, launch, stream and time them on the library's arrays. The library's algorithms launch
//! through this same layer. Launching a kernel is `unsafe`, since nothing can check its indices; nothing else here is.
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
mod array;
mod device;
#[macro_use]
mod program;
mod queue;
mod runtime;

pub use array::element::{Element, Real};
pub use array::foreign::ForeignArray;
pub use array::host::{HostArray, Mapped};
pub use array::input::ArrayInput;
pub use array::owned::DeviceArray;
pub use array::transfer::{HostMemory, Transfer};
pub use array::value::Value;
pub use array::view::{ArrayOutput, DeviceView, DeviceViewMut};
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
pub use runtime::interrupt::interruptible;

pub(crate) use array::element::{DeviceStruct, Sealed, type_name};
pub(crate) use array::input::{AnyInput, rows_and_length};
pub(crate) use array::memory::Memory;
pub(crate) use array::staging::{Staged, Staging};
pub(crate) use array::transfer::{QueuedUpload, Readback};
pub(crate) use array::value::reals;
pub(crate) use program::argument::ArgumentValue;
pub(crate) use program::limits::{Pacer, index_u32, with_largest_group};
pub(crate) use program::source::SourceFile;
pub(crate) use runtime::host_memory::{ensure_host_room, host_collect, host_zeros};
pub(crate) use runtime::interrupt::poll_interrupt;
pub(crate) use runtime::lock;
