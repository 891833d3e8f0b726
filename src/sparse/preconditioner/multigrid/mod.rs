//! Smoothed-aggregation multigrid. Block Jacobi and Chebyshev are its one-level cases.

pub(crate) mod aggregates;
pub(crate) mod cycle;
pub(crate) mod hierarchy;
pub(crate) mod setup;
pub(crate) mod spectrum;
