//! The patterns of sparse matrices on the device, and the integer kernels of `cl/pattern` that derive one from another.
//! They run while a solver is set up, in one shape for CPUs and one for GPUs, and give the same result in every run.

pub(crate) mod device_pattern;
pub(crate) mod kernels;
pub(crate) mod layout;
mod rows;
mod scan;
mod slices;
mod sort;
mod symbolic;
pub(crate) mod transpose;
