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

/// The `mpi` crate, with a start-up that suits a process with threads and ends the job when one rank fails.
#[cfg(feature = "mpi")]
pub mod mpi {
    #[doc(no_inline)]
    pub use ::mpi::*;

    pub use crate::distributed::universe::{Universe, initialize, initialize_with_threading};
}

// Their types appear in this crate's signatures.
#[cfg(feature = "sprs")]
pub use sprs;
pub use {anyhow, half, ndarray, num_complex, ocl};
