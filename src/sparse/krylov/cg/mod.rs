//! Conjugate gradient.

mod directions;
pub(super) mod iteration;
