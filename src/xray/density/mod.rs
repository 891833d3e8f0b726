//! Structure factors and their gradients from the atoms' density on a grid. `cl/density/layout.h` explains the
//! method.

pub(super) mod gradients;
mod grid;
pub(super) mod plan;
mod reflections;
pub(super) mod sampler;
mod sites;
