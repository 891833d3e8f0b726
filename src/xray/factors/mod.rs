//! Structure factors and their gradients under [`Base`](crate::Base), by the direct sum or from the density.

pub(super) mod algorithm;
pub(super) mod workspace;
