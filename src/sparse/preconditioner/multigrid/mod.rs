//! Smoothed-aggregation multigrid (Vaněk, Mandel and Brezina, 1996), set up and applied on the device. Block Jacobi and
//! Chebyshev are its one-level cases.
//!
//! `scaling` gives the matrix a unit diagonal. On each `level`, `strength` and `aggregates` then choose the coarse
//! unknowns, and `galerkin` computes the transfers and the next matrix. `inverse` ends the `hierarchy`, which `setup`
//! builds and `cycle` applies. A function marked "Collective" must be called by all `ranks`.

mod aggregates;
mod algebra;
mod components;
pub(crate) mod cycle;
mod galerkin;
pub(crate) mod hierarchy;
mod inverse;
mod level;
mod near_null;
mod ranks;
pub(crate) mod scaling;
pub(crate) mod setup;
mod strength;
