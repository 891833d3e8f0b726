//! Checks of a matrix's entries, with their messages.

use rayon::prelude::*;

use super::csr::{CsrMatrix, differs_from_mirror};
use super::row_kinds::{RowKind, RowKinds};
use crate::{Error, Result, Value};

/// a_ij and a_ji may differ by this fraction of sqrt(a_ii a_jj). Files round to a few digits, and the solver judges by
/// the true residual anyway.
pub(crate) const MOST_ASYMMETRY: f64 = 1e-4;

/// `position` gives an entry's row and column as the caller knows them.
pub(crate) fn ensure_finite<T: Value>(
    matrix: &CsrMatrix<T>,
    position: impl Fn(usize, usize) -> (usize, usize),
) -> Result<()> {
    let not_finite = |row| matrix.row(row).find(|entry| !entry.1.to_complex().is_finite()).map(|entry| (row, entry));
    let Some((row, (column, value))) = (0..matrix.rows()).into_par_iter().find_map_first(not_finite) else {
        return Ok(());
    };
    let (row, column) = position(row, column);
    Err(invalid!("the matrix must be finite, but has {value:?} in row {row}, column {column}, counted from 0"))
}

/// The matrix is square, and messages number its rows and columns from `first`. Identity rows and their columns are
/// exempt.
pub(crate) fn ensure_hermitian<T: Value>(
    matrix: &CsrMatrix<T>,
    diagonal: &[f64],
    kinds: &RowKinds,
    first: usize,
) -> Result<()> {
    let size = |row: usize, column: usize| diagonal[row].abs().sqrt() * diagonal[column].abs().sqrt();
    let is_fault = |row, column, value, mirror| {
        mirrors_differ(value, mirror, size(row, column))
            && ![kinds.of(row), kinds.of(column)].contains(&RowKind::Identity)
    };
    match matrix.find_mirrors(is_fault) {
        Some((row, column)) => {
            Err(asymmetry((first + row, first + column), matrix.get(row, column), matrix.get(column, row)))
        }
        None => Ok(()),
    }
}

/// `size` is the geometric mean of the two diagonal entries.
pub(crate) fn mirrors_differ<T: Value>(value: T, mirror: T, size: f64) -> bool {
    differs_from_mirror(value, mirror, MOST_ASYMMETRY, size)
}

pub(crate) fn asymmetry<T: Value>((row, column): (usize, usize), value: T, mirror: T) -> Error {
    invalid!(
        "this method needs a {} matrix with both triangles stored, but entry ({row}, {column}) is {value:?} and \
         entry ({column}, {row}) is {mirror:?}, counted from 0",
        if T::IS_COMPLEX { "Hermitian" } else { "symmetric" }
    )
}
