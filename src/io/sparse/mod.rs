//! The files of a linear system.

mod format;
pub(super) mod matrix;
pub(super) mod matrix_market;
mod npz;
pub(super) mod read;
mod table;
mod truncation;
pub(super) mod vectors;
