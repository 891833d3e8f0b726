//! Conjugate gradient.

pub(crate) mod delayed_update;
pub(crate) mod iteration;
pub(crate) mod scalars;
pub(crate) mod solver;
pub(crate) mod steps;
