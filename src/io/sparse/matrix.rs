//! A matrix from a file of any format.

use num_complex::Complex64;

use crate::driver::index_u32;
use crate::sparse::CsrMatrix;

/// Each row costs memory, so a short file must not be able to claim many millions of them.
const MOST_EMPTY_ROWS: usize = 1 << 22;

/// A matrix in the field that its file declares; integer and pattern files are real.
#[derive(Clone, Debug, PartialEq)]
pub enum Matrix {
    /// Real entries.
    Real(CsrMatrix<f64>),
    /// Complex entries.
    Complex(CsrMatrix<Complex64>),
}

/// Checks the sizes that a file declares. A stored entry may stand for its mirror too.
pub(super) fn check_sizes(rows: usize, columns: usize, entries: usize) -> Result<(), String> {
    if rows.saturating_sub(entries.saturating_mul(2)) > MOST_EMPTY_ROWS {
        return Err(format!(
            "{rows} rows for {entries} entries leave over {MOST_EMPTY_ROWS} rows empty, which is the limit"
        ));
    }
    let checked = index_u32(rows, "the number of rows").and(index_u32(columns, "the number of columns"));
    checked.map(drop).map_err(|error| error.to_string())
}
