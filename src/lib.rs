#![doc = include_str!("../README.md")]

#[macro_use]
mod error;
#[macro_use]
pub mod driver;
mod base;

pub mod algebra;
pub mod conv;
pub mod fft;
pub mod matched_filter;
pub mod peaks;
pub mod sparse;
pub mod xray;

#[cfg(feature = "mpi")]
pub mod distributed;
#[cfg(feature = "io")]
pub mod io;

pub use base::{Algorithm, Base, Compiled, Pinned, Resident};
pub use driver::{ArrayInput, Device, DeviceArray, DeviceKind, Element, Properties, Real, Usage, Value};
pub use error::{Error, Result};

// Their types appear in this crate's signatures.
#[cfg(feature = "mpi")]
pub use mpi;
#[cfg(feature = "sprs")]
pub use sprs;
pub use {anyhow, half, ndarray, num_complex, ocl};
