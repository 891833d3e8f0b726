//! Reads a matrix or vectors in whichever format the file's content shows.

use std::path::Path;

use ndarray::{Array2, ArrayD, Axis, Ix2};
use num_complex::Complex64;

use super::format::Content;
use super::matrix::{Matrix, check_sizes};
use super::npz::Archive;
use super::vectors::{Vector, Vectors};
use super::{matrix_market, text};
use crate::io::file::File;
use crate::io::npy::{self, NpyArray, NumberKind};
use crate::sparse::CsrMatrix;
use crate::{Result, Value};

/// Sparse vectors are made dense, so this limits the memory that a short file can claim.
const MOST_UNSTORED_ZEROS: usize = 1 << 26;

/// Reads a Matrix Market file, an archive from `scipy.sparse.save_npz`, or a dense `.npy` array, recognised by its
/// content. The error for another well-known format names it.
pub fn read_matrix(path: impl AsRef<Path>) -> Result<Matrix> {
    let file = File(path.as_ref());
    match Content::of(file)? {
        Content::MatrixMarket(text) | Content::OtherText(text) => matrix_market::parse(file, &text),
        Content::Npz(bytes) => Archive::new(file, bytes)?.matrix(),
        Content::Npy(bytes) => match npy::parse(file, bytes)? {
            array if array.kind() == NumberKind::Complex => without_zeros(file, &array).map(Matrix::Complex),
            array => without_zeros(file, &array).map(Matrix::Real),
        },
    }
}

fn without_zeros<T: Value>(file: File<'_>, array: &NpyArray) -> Result<CsrMatrix<T>> {
    let dense = array.to_array::<T, Ix2>()?;
    check_sizes(dense.nrows(), dense.ncols(), dense.len()).map_err(|message| file.error(message))?;
    let entries = dense.indexed_iter().filter(|(_, value)| **value != T::zero());
    CsrMatrix::from_triplets(dense.nrows(), dense.ncols(), entries.map(|((row, column), &value)| (row, column, value)))
}

/// Reads vectors of `length` values from a `.npy`, `.npz`, Matrix Market or plain text file, recognised by its content.
/// They are the file's columns if those have that length, and otherwise its rows.
pub fn read_vectors(path: impl AsRef<Path>, length: usize) -> Result<Vectors> {
    read_up_to(File(path.as_ref()), length, usize::MAX)
}

/// Reads one vector of `length` values, as a row or a column, in any format of [`read_vectors`].
pub fn read_vector(path: impl AsRef<Path>, length: usize) -> Result<Vector> {
    let Vectors { values, is_complex, .. } = read_up_to(File(path.as_ref()), length, 1)?;
    Ok(match is_complex {
        true => Vector::Complex(values.into_iter().collect()),
        false => Vector::Real(values.iter().map(|value| value.re).collect()),
    })
}

/// Reads at least one vector, and at most `most`.
fn read_up_to(file: File<'_>, length: usize, most: usize) -> Result<Vectors> {
    let are_columns = |shape: &[usize]| match *shape {
        [rows] if rows == length => Ok(true),
        [rows, count] if rows == length && (1..=most).contains(&count) && (length > 0 || count == 1) => Ok(true),
        [count, columns] if columns == length && (1..=most).contains(&count) && (length > 0 || count == 1) => Ok(false),
        _ => {
            let what = if most == 1 {
                format!("one vector of {length} values was")
            } else {
                format!("vectors of {length} values were")
            };
            Err(file.error(format!("{what} expected, but the shape is {shape:?}")))
        }
    };
    let of_array = |array: NpyArray| -> Result<_> {
        are_columns(array.shape())?;
        let values: ArrayD<Complex64> = array.to_array()?;
        let values = if values.ndim() == 1 { values.insert_axis(Axis(1)) } else { values };
        Ok((values.into_dimensionality().map_err(|error| file.error(error))?, array.kind() == NumberKind::Complex))
    };
    let of_matrix = |matrix: Matrix| -> Result<(Array2<Complex64>, bool)> {
        let (matrix, is_complex) = match matrix {
            Matrix::Real(matrix) => (matrix.map(Value::to_complex), false),
            Matrix::Complex(matrix) => (matrix, true),
        };
        let (rows, columns) = (matrix.rows(), matrix.columns());
        are_columns(&[rows, columns])?;
        if rows.saturating_mul(columns) - matrix.values().len() > MOST_UNSTORED_ZEROS.max(length) {
            return Err(file.error(format!(
                "vectors were expected, but this is a sparse matrix of {rows} x {columns} that leaves out over \
                 {MOST_UNSTORED_ZEROS} zeros, which is the limit"
            )));
        }
        Ok((matrix.to_dense()?, is_complex))
    };
    let (values, is_complex) = match Content::of(file)? {
        Content::Npy(bytes) => of_array(npy::parse(file, bytes)?),
        Content::MatrixMarket(text) => of_matrix(matrix_market::parse(file, &text)?),
        Content::OtherText(table) => text::parse(file, &table, length),
        Content::Npz(bytes) => {
            let mut archive = Archive::new(file, bytes)?;
            archive.only_array()?.map_or_else(|| of_matrix(archive.matrix()?), of_array)
        }
    }?;
    let are_columns = are_columns(values.shape())?;
    let values = if are_columns { values.reversed_axes() } else { values };
    Ok(Vectors { path: file.0.into(), values, is_complex, are_columns })
}
