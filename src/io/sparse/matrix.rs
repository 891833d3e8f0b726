//! A matrix from a file of any format.

use num_complex::Complex64;

use crate::driver::index_u32;
use crate::sparse::CsrMatrix;

/// Even an empty row costs memory, so this limits what a short file can claim.
const MOST_EMPTY_ROWS: usize = 1 << 22;

/// A real or a complex matrix, as its file declares. Integer and pattern files are real.
#[derive(Clone, Debug, PartialEq)]
pub enum Matrix {
    /// Real entries.
    Real(CsrMatrix<f64>),
    /// Complex entries.
    Complex(CsrMatrix<Complex64>),
}

/// Checks the sizes that a file declares. In a symmetric file, one entry can fill two rows.
pub(super) fn check_sizes(rows: usize, columns: usize, entries: usize) -> Result<(), String> {
    if rows.saturating_sub(entries.saturating_mul(2)) > MOST_EMPTY_ROWS {
        return Err(format!(
            "{rows} rows for {entries} entries leave over {MOST_EMPTY_ROWS} rows empty, which is the limit"
        ));
    }
    let checked = index_u32(rows, "the number of rows").and(index_u32(columns, "the number of columns"));
    checked.map(drop).map_err(|error| error.to_string())
}
