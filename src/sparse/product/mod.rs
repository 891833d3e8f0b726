//! The product of a sparse matrix and vectors on the device.

pub(crate) mod algorithm;
pub(crate) mod device_matrix;
pub(crate) mod halo;
pub(crate) mod multiplier;
pub(crate) mod plan;
pub(crate) mod planner;
pub(crate) mod scalars;
mod teams;
pub(crate) mod true_residual;
