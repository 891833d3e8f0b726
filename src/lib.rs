#![doc = include_str!("../README.md")]

#[macro_use]
mod error;
#[macro_use]
pub mod driver;
mod base;

pub mod algebra;
pub mod conv;
pub mod dynamic;
pub mod fft;
pub mod gw;
pub mod matched_filter;
pub mod network;
pub mod peaks;
pub mod sparse;
pub mod xray;

#[cfg(feature = "mpi")]
pub mod distributed;
#[cfg(feature = "io")]
pub mod io;

pub use base::{Algorithm, Base, Compiled, Pinned, Resident};
pub use driver::{
    ArrayInput, ArrayOutput, Device, DeviceArray, DeviceKind, DeviceView, DeviceViewMut, Element, Properties, Real,
    Usage, Value,
};
pub use error::{Error, Result};

/// The `mpi` crate, with a start-up that suits a process with threads and ends the job when one rank fails.
#[cfg(feature = "mpi")]
pub mod mpi {
    #[doc(no_inline)]
    pub use ::mpi::*;

    pub use crate::distributed::universe::{Universe, initialize, initialize_with_threading};
}

/// The manual's examples run as tests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../docs/conv.md")]
    mod conv {}
    #[cfg(feature = "io")]
    #[doc = include_str!("../docs/crystal-files.md")]
    mod crystal_files {}
    #[doc = include_str!("../docs/density.md")]
    mod density {}
    #[doc = include_str!("../docs/devices.md")]
    mod devices {}
    #[cfg(feature = "mpi")]
    #[doc = include_str!("../docs/distributed.md")]
    mod distributed {}
    #[doc = include_str!("../docs/fft.md")]
    mod fft {}
    #[doc = include_str!("../docs/filter.md")]
    mod filter {}
    #[cfg(feature = "io")]
    #[doc = include_str!("../docs/fmodel.md")]
    mod fmodel {}
    #[doc = include_str!("../docs/kernels.md")]
    mod kernels {}
    #[doc = include_str!("../docs/multigrid.md")]
    mod multigrid {}
    #[cfg(feature = "io")]
    #[doc = include_str!("../docs/network.md")]
    mod network {}
    #[doc = include_str!("../docs/ocl-convolution.md")]
    mod ocl_convolution {}
    #[doc = include_str!("../docs/peaks.md")]
    mod peaks {}
    #[doc = include_str!("../docs/search.md")]
    mod search {}
    #[doc = include_str!("../docs/sparse.md")]
    mod sparse {}
    #[doc = include_str!("../docs/strain.md")]
    mod strain {}
    #[doc = include_str!("../docs/waveforms.md")]
    mod waveforms {}
    #[doc = include_str!("../docs/xray.md")]
    mod xray {}
}

// Their types appear in this crate's signatures.
#[cfg(feature = "sprs")]
pub use sprs;
pub use {anyhow, half, ndarray, num_complex, ocl};
