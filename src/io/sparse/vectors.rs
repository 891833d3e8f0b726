//! Vectors from a file of any format: right-hand sides, initial guesses and near-null vectors.

use std::path::PathBuf;

use ndarray::Array2;
use num_complex::Complex64;

use crate::io::file::File;
use crate::{Result, Value};

/// A real or a complex vector, as its file declares.
#[derive(Clone, Debug, PartialEq)]
pub enum Vector {
    /// Real values.
    Real(Vec<f64>),
    /// Complex values.
    Complex(Vec<Complex64>),
}

/// One or more vectors of one length, as a file has them.
#[derive(Clone, Debug)]
pub struct Vectors {
    pub(super) path: PathBuf,
    /// One vector in each row.
    pub(super) values: Array2<Complex64>,
    pub(super) is_complex: bool,
    pub(super) are_columns: bool,
}

impl Vectors {
    /// The number of vectors.
    pub fn count(&self) -> usize {
        self.values.nrows()
    }

    /// Whether the file holds complex numbers.
    pub fn is_complex(&self) -> bool {
        self.is_complex
    }

    /// Whether the vectors are the file's columns, and not its rows.
    pub fn are_columns(&self) -> bool {
        self.are_columns
    }

    /// One vector in each row, as `run_many` takes them. Complex numbers are never made real, and a vector that is too
    /// large or too small for single precision is an error.
    pub fn to_rows<T: Value>(&self) -> Result<Array2<T>> {
        let file = File(&self.path);
        if self.is_complex && !T::IS_COMPLEX {
            return Err(file.error("real numbers were expected, but the vectors are complex"));
        }
        for vector in self.values.rows() {
            let sizes = vector.iter().filter(|value| value.is_finite()).map(|value| value.re.abs().max(value.im.abs()));
            let greatest = sizes.fold(0.0, f64::max);
            if (T::from_complex(greatest.into()).to_complex().re - greatest).abs() > 1e-6 * greatest {
                let message =
                    format!("values of size {greatest:e} are outside the range of f32; scale them, or use f64");
                return Err(file.error(message));
            }
        }
        Ok(Array2::from_shape_fn(self.values.dim(), |place| T::from_complex(self.values[place])))
    }
}
