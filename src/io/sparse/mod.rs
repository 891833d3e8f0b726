//! The files of a linear system: its matrix and its vectors.

mod format;
pub(super) mod matrix;
pub(super) mod matrix_market;
mod npz;
pub(super) mod read;
mod text;
pub(super) mod vectors;
