//! The files of a linear system.

mod format;
mod matrix;
mod matrix_market;
mod npz;
mod read;
mod table;
mod truncation;
mod vectors;

pub use matrix::Matrix;
pub use matrix_market::{read_matrix_market, write_matrix_market};
pub use read::{read_matrix, read_vector, read_vectors};
pub use vectors::{Vector, Vectors};
