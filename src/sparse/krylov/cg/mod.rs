//! Conjugate gradient.

mod directions;
mod iteration;
pub(crate) mod solver;
