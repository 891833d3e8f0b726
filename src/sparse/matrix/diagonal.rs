//! What a matrix's diagonal tells the solver.

use rayon::prelude::*;

use super::csr::CsrMatrix;
use super::row_kinds::RowKinds;
use crate::Value;
use crate::sparse::preconditioner::choice::Preconditioner;

/// The real parts of the diagonal.
pub(crate) fn diagonal_of<T: Value>(matrix: &CsrMatrix<T>) -> Vec<f64> {
    (0..matrix.rows()).into_par_iter().map(|row| matrix.get(row, row).to_complex().re).collect()
}

/// What stands for a row's entry when the solver divides by it. It is positive.
pub(crate) fn divisor(kinds: &RowKinds, row: usize, entry: f64) -> f64 {
    if kinds.sign * entry > 0.0 && !kinds.is_held(row) { entry.abs() } else { 1.0 }
}

/// Of the diagonal in the free rows, times its sign.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extremes {
    /// Of the positive entries; infinity and 0 without any.
    pub(crate) least: f64,
    pub(crate) greatest: f64,
    /// The first row, with its entry, that shows the matrix not to be definite.
    pub(crate) not_positive: Option<(usize, f64)>,
}

impl Extremes {
    /// A row of zeros is no fault: a graph's Laplacian has one for each isolated node.
    pub(crate) fn of(entries: &[f64], kinds: &RowKinds, is_zero_row: impl Fn(usize) -> bool) -> Self {
        let free = || entries.iter().copied().enumerate().filter(|&(row, _)| kinds.is_free(row));
        let positive = || free().map(|(_, entry)| kinds.sign * entry).filter(|&entry| entry > 0.0);
        Self {
            least: positive().fold(f64::INFINITY, f64::min),
            greatest: positive().fold(0.0, f64::max),
            not_positive: free().find(|&(row, entry)| kinds.sign * entry <= 0.0 && !is_zero_row(row)),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Diagonal {
    pub(crate) not_positive: Option<(usize, f64)>,
    /// The norm that residuals are scaled to. With a diagonal of size a, r . r and p . q differ by a factor of a; this
    /// puts them on either side of 1, so that neither leaves the range of `f32`.
    pub(crate) balance: f64,
    /// Its greatest entry over its least.
    pub(crate) spread: f64,
    /// 1 for a positive definite matrix, -1 for a negative definite one, and 0 for an operator, which may be either.
    pub(crate) sign: f64,
}

impl Diagonal {
    pub(crate) fn new<T: Value>(extremes: Extremes, sign: f64, preconditioner: &Preconditioner<T>) -> Self {
        let (least, greatest) = if extremes.greatest > 0.0 { (extremes.least, extremes.greatest) } else { (1.0, 1.0) };
        let balance = least.powf(0.125) * greatest.powf(0.125);
        Self {
            not_positive: extremes.not_positive,
            balance: if matches!(preconditioner, Preconditioner::None) { balance.recip() } else { balance },
            spread: greatest / least,
            sign,
        }
    }
}
