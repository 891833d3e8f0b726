//! One vector, from either of the formats that can hold it.

use std::path::Path;

use ndarray::IxDyn;
use num_complex::Complex64;

use super::{Matrix, matrix_market};
use crate::Result;
use crate::io::file::{File, decode};
use crate::io::npy::{self, NumberKind};

/// A vector in the field that its file declares.
#[derive(Clone, Debug, PartialEq)]
pub enum Vector {
    /// Real values.
    Real(Vec<f64>),
    /// Complex values.
    Complex(Vec<Complex64>),
}

/// Reads `length` values, as a row or a column, from a `.npy` or Matrix Market file, recognised by its content.
pub fn read_vector(path: impl AsRef<Path>, length: usize) -> Result<Vector> {
    let file = File(path.as_ref());
    let check = |shape: &[usize]| match *shape {
        [found] | [found, 1] | [1, found] if found == length => Ok(()),
        _ => Err(file.error(format!("one vector of {length} values was expected, but the shape is {shape:?}"))),
    };
    // A pipe can be read only once.
    let bytes = file.bytes()?;
    if bytes.starts_with(npy::MAGIC) {
        let array = npy::parse(file, bytes)?;
        check(array.shape())?;
        return Ok(match array.kind() {
            NumberKind::Complex => Vector::Complex(array.to_array::<_, IxDyn>()?.into_iter().collect()),
            _ => Vector::Real(array.to_array::<_, IxDyn>()?.into_iter().collect()),
        });
    }
    Ok(match matrix_market::parse(file, &decode(bytes))? {
        Matrix::Real(matrix) => Vector::Real(
            check(&[matrix.rows(), matrix.columns()]).and_then(|()| matrix.to_dense())?.into_iter().collect(),
        ),
        Matrix::Complex(matrix) => Vector::Complex(
            check(&[matrix.rows(), matrix.columns()]).and_then(|()| matrix.to_dense())?.into_iter().collect(),
        ),
    })
}
