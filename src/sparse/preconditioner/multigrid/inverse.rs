//! Explicit inverses, of the coarsest level and of block Jacobi's blocks. The host computes them, in double precision.

use std::sync::Arc;

use num_complex::Complex64;
use rayon::prelude::*;

use super::level::Level;
use super::ranks::Numbering;
use crate::driver::index_u32;
use crate::sparse::matrix::csr::{CsrMatrix, Pattern};
use crate::sparse::matrix::dense::{invert, invert_hermitian};
use crate::{Real, Result, Value};

pub(super) struct Inverse<U> {
    pub(super) matrix: CsrMatrix<U>,
    /// The least pivot, which estimates the least eigenvalue.
    pub(super) least_pivot: f64,
}

/// The least pivot, and the inverse of a square matrix row by row. A pivot up to `negligible` counts as 0.
fn inverted<U: Value>(
    size: usize,
    entries: impl Iterator<Item = (usize, usize, Complex64)>,
    is_hermitian: bool,
    negligible: f64,
) -> (f64, Vec<U>) {
    let mut dense = vec![U::Double::default(); size * size];
    entries.for_each(|(row, column, value)| dense[row * size + column] = Value::from_complex(value));
    // A row of zeros, as a dependent near-null vector leaves, says nothing about the others' condition.
    for (row, values) in dense.chunks_exact_mut(size.max(1)).enumerate() {
        if values.iter().all(|&value| value == U::Double::default()) {
            values[row] = Value::from_complex(Complex64::ONE);
        }
    }
    let least = if is_hermitian { invert_hermitian } else { invert }(&mut dense, size, negligible);
    (least, dense.into_iter().map(|value| U::from_complex(value.to_complex())).collect())
}

/// The inverses of the diagonal blocks of `size` rows.
pub(super) fn of_blocks<U: Value>(level: &Level<U>, size: usize, negligible: f64) -> Result<Inverse<U>> {
    let (matrix, rows, is_hermitian) = (level.matrix.to_host()?, level.rows(), level.is_hermitian);
    let span = |row: usize| row / size * size..rows.min(row / size * size + size);
    let block = |first: usize| {
        let entries = span(first).flat_map(|row| matrix.row(row).map(move |(column, value)| (row, column, value)));
        let inside = entries.filter(|entry| span(first).contains(&entry.1));
        let moved = inside.map(|(row, column, value)| (row - first, column - first, value.to_complex()));
        inverted::<U>(span(first).len(), moved, is_hermitian, negligible)
    };
    index_u32(rows * size.min(rows), "the number of entries in a preconditioner")?;
    let (pivots, blocks): (Vec<f64>, Vec<_>) = (0..rows).into_par_iter().step_by(size).map(block).unzip();
    let (mut offsets, mut columns) = (vec![0], Vec::new());
    for row in 0..rows {
        columns.extend(span(row).map(|column| column as u32));
        offsets.push(columns.len() as u32);
    }
    let matrix =
        CsrMatrix { pattern: Arc::new(Pattern { column_count: rows, offsets, columns }), values: blocks.concat() };
    Ok(Inverse { matrix, least_pivot: pivots.into_iter().fold(f64::INFINITY, f64::min) })
}

/// Collective. This rank's rows of the inverse of a whole level, and the numbering of their columns.
pub(super) fn of_level<U: Value>(level: &Level<U>, negligible: f64) -> Result<(Inverse<U>, Numbering)> {
    let (matrix, mut numbering) = (level.matrix.to_host()?, level.numbering.clone());
    let entry = |(row, column, value): (usize, usize, U)| {
        [numbering.global(row) as f64, numbering.global(column) as f64, value.to_complex().re, value.to_complex().im]
    };
    let all = numbering.ranks.gather(&Vec::from_iter(matrix.triplets().flat_map(entry)))?.concat();
    // Pivots say how near the matrix is to a singular one only in a basis of unit vectors.
    let masses =
        level.masses.as_ref().map_or_else(|| Ok(vec![U::Real::from_f64(1.0); level.rows()]), |own| own.to_vec())?;
    let roots =
        numbering.ranks.gather(&Vec::from_iter(masses.into_iter().map(|mass| f64::sqrt(mass.into()))))?.concat();
    let scaled = |row: usize, column: usize, value: Complex64| value / (roots[row] * roots[column]);
    let entries = all.as_chunks().0.iter().map(|&[row, column, re, im]| {
        let (row, column) = (row as usize, column as usize);
        (row, column, scaled(row, column, Complex64::new(re, im)))
    });
    let size = numbering.size();
    let (least_pivot, dense) = inverted::<U>(size, entries, level.is_hermitian, negligible);

    (0..size).for_each(|global| _ = numbering.local(global));
    let (rows, order) = (level.rows(), Vec::from_iter((0..size).map(|local| numbering.global(local))));
    let values = numbering.own.clone().flat_map(|row| order.iter().map(move |&column| (row, column)));
    let values =
        values.map(|(row, column)| U::from_complex(scaled(row, column, dense[row * size + column].to_complex())));
    let offsets = (0..=rows).map(|row| (row * size) as u32).collect();
    let pattern = Pattern { column_count: size, offsets, columns: (0..rows).flat_map(|_| 0..size as u32).collect() };
    let matrix = CsrMatrix { pattern: Arc::new(pattern), values: values.collect() };
    Ok((Inverse { matrix, least_pivot }, numbering))
}
