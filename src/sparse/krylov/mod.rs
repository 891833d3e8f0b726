//! What Krylov methods share: the system, the options and the test for convergence.

pub(crate) mod cg;
mod classify;
pub(crate) mod convergence;
pub(crate) mod dirichlet;
pub(crate) mod loaded;
pub(crate) mod options;
pub(crate) mod system;
