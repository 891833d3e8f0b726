//! Small numerical helpers on the host.

use rayon::prelude::*;

use super::csr::CsrMatrix;
use crate::{Real, Value};

pub(crate) fn epsilon<R: Real>() -> f64 {
    R::epsilon().into()
}

/// The least number of type `R` with these `leading_bits` of `cl/sparse/polar.h`.
pub(crate) fn from_leading_bits<R: Real>(bits: u32) -> f64 {
    if R::BITS == 64 { f64::from_bits(u64::from(bits) << 32) } else { f32::from_bits(bits).into() }
}

/// The real parts of the diagonal.
pub(crate) fn diagonal_of<T: Value>(matrix: &CsrMatrix<T>) -> Vec<f64> {
    (0..matrix.rows()).into_par_iter().map(|row| matrix.get(row, row).to_complex().re).collect()
}
