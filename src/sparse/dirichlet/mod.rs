//! Dirichlet rows: rows that prescribe their own unknown, as a row of the identity or by a penalty on the diagonal.
//!
//! Such rows have a scale of their own, so |b| says nothing about the other rows, and identity rows whose columns were
//! kept make the matrix unsymmetric. The solver therefore sets their unknowns first. What remains is the condensed
//! system, whose right-hand side is b - Ax with only those unknowns set, and the tolerance is relative to that.
//!
//! The iteration leaves a held row's unknown alone: its residual and direction are 0. A penalty row's unknown depends a
//! little on its neighbours, so each check of the true residual begins with a Jacobi sweep over the Dirichlet rows.

pub(super) mod device;
pub(super) mod rows;
