//! The files of a linear system.

mod matrix_market;
mod vector;

pub use matrix_market::{Matrix, read_matrix_market, write_matrix_market};
pub use vector::{Vector, read_vector};
