//! `clathra matrix`: describes a matrix file, and converts it.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clathra::Value;
use clathra::io::{self, Matrix};
use clathra::sparse::CsrMatrix;

use super::output::Outcome;
use super::output::format::Format;
use super::{Common, Progress};

/// 8192 x 8192, or 512 MiB of reals.
const MOST_DENSE_VALUES: usize = 1 << 26;
/// Finite-element assembly leaves a_ij and a_ji a few roundings apart.
const SYMMETRY_TOLERANCE: f64 = 1e-10;

#[derive(clap::Args)]
pub struct Arguments {
    /// A Matrix Market file, an archive from scipy.sparse.save_npz, or a dense .npy array
    matrix: PathBuf,
}

pub fn run(arguments: &Arguments, common: &Common, progress: &Progress) -> Result<Outcome> {
    progress.stage("reading the matrix");
    let start = Instant::now();
    match io::read_matrix(&arguments.matrix)? {
        Matrix::Real(matrix) => describe(arguments, common, matrix, start.elapsed()),
        Matrix::Complex(matrix) => describe(arguments, common, matrix, start.elapsed()),
    }
}

fn describe<T: Value>(arguments: &Arguments, common: &Common, matrix: CsrMatrix<T>, time: Duration) -> Result<Outcome> {
    let (rows, columns, entries) = (matrix.rows(), matrix.columns(), matrix.values().len());
    let is_hermitian = rows == columns && matrix.find_asymmetry(SYMMETRY_TOLERANCE).is_none();
    let symmetry = if T::IS_COMPLEX { "hermitian" } else { "symmetric" };
    let lengths = || (0..rows).map(|row| matrix.row(row).len());
    let diagonal = || (0..rows.min(columns)).map(|row| matrix.get(row, row).to_complex().re);
    let outcome = Outcome::new("host", "none", time)
        .fact("rows", rows)
        .fact("columns", columns)
        .fact("entries", entries)
        .fact("field", if T::IS_COMPLEX { "complex" } else { "real" })
        .fact("symmetry", if is_hermitian { symmetry } else { "general" })
        .fact("shortest_row", lengths().min())
        .fact("longest_row", lengths().max())
        .fact("mean_row", entries as f64 / rows.max(1) as f64)
        .fact("least_diagonal", diagonal().reduce(f64::min))
        .fact("greatest_diagonal", diagonal().reduce(f64::max))
        .fact("zeros_on_diagonal", diagonal().filter(|&value| value == 0.0).count());
    match common.format {
        None => return Ok(outcome),
        Some(Format::MatrixMarket) => {
            return Ok(outcome.file(move |writer, _| io::write_matrix_market(writer, &matrix)));
        }
        Some(_) => {}
    }
    ensure!(
        rows.saturating_mul(columns) <= MOST_DENSE_VALUES,
        "{}: a dense array may have at most {MOST_DENSE_VALUES} values, but this matrix is {rows} x {columns}; write it as .mtx",
        arguments.matrix.display()
    );
    Ok(outcome.matrix(matrix.to_dense()?))
}
