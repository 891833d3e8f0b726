//! Sparse and small dense algebra on the host, in parallel. Zeros are kept, so a result's pattern depends only on the
//! operands' patterns.

use std::sync::Arc;

use rayon::prelude::*;

use super::csr::{CsrMatrix, Pattern};
use crate::driver::index_u32;
use crate::{Real, Result, Value};

/// Rows in one parallel task. It is fixed, so that sums do not depend on the number of threads.
pub(crate) const ROWS_PER_CHUNK: usize = 2048;

pub(crate) fn epsilon<R: Real>() -> f64 {
    R::epsilon().into()
}

pub(crate) fn converted<T: Value, U: Value>(value: T) -> U {
    U::from_complex(value.to_complex())
}

pub(crate) fn conj<T: Value>(value: T) -> T {
    T::from_complex(value.to_complex().conj())
}

pub(crate) fn scaled<T: Value>(value: T, factor: f64) -> T {
    T::from_complex(value.to_complex() * factor)
}

pub(crate) fn square<T: Value>(value: T) -> f64 {
    value.to_complex().norm_sqr()
}

/// The real parts of the diagonal.
pub(crate) fn diagonal_of<T: Value>(matrix: &CsrMatrix<T>) -> Vec<f64> {
    (0..matrix.rows()).into_par_iter().map(|row| matrix.get(row, row).to_complex().re).collect()
}

/// One row of A x.
pub(crate) fn row_times<T: Value>(matrix: &CsrMatrix<T>, row: usize, x: impl Fn(usize) -> T) -> T {
    let span = matrix.pattern.span(row);
    let entries = matrix.pattern.columns[span.clone()].iter().zip(&matrix.values[span]);
    entries.fold(T::zero(), |sum, (&column, &value)| sum + value * x(column as usize))
}

/// A matrix of the same pattern, with `map(row, column, value)` for each value.
pub(crate) fn map_entries<T: Value, U: Value>(
    matrix: &CsrMatrix<T>,
    map: impl Fn(usize, usize, T) -> U + Sync,
) -> CsrMatrix<U> {
    let (pattern, mut values) = (&matrix.pattern, vec![U::zero(); matrix.values.len()]);
    let (mut pieces, mut rest) = (Vec::new(), &mut values[..]);
    for first in (0..matrix.rows()).step_by(ROWS_PER_CHUNK) {
        let rows = first..matrix.rows().min(first + ROWS_PER_CHUNK);
        let count = (pattern.offsets[rows.end] - pattern.offsets[first]) as usize;
        let piece;
        (piece, rest) = rest.split_at_mut(count);
        pieces.push((rows, piece));
    }
    pieces.into_par_iter().for_each(|(rows, piece)| {
        let mut targets = piece.iter_mut();
        for row in rows {
            matrix.row(row).zip(&mut targets).for_each(|((column, value), target)| *target = map(row, column, value));
        }
    });
    CsrMatrix { pattern: pattern.clone(), values }
}

/// A sparse accumulator, which sums the terms of one row of a result.
pub(crate) struct Accumulator<T> {
    /// Each column's index in `entries`. It is never cleared, so it counts only if that entry has the column.
    positions: Vec<u32>,
    entries: Vec<(u32, T)>,
}

impl<T: Value> Accumulator<T> {
    #[inline]
    pub(crate) fn add(&mut self, column: usize, value: T) {
        match self.entries.get_mut(self.positions[column] as usize) {
            Some((own, sum)) if *own == column as u32 => *sum = *sum + value,
            _ => {
                self.positions[column] = self.entries.len() as u32;
                self.entries.push((column as u32, value));
            }
        }
    }

    /// Adds `factor` times a row of a matrix.
    #[inline]
    pub(crate) fn add_row(&mut self, factor: T, matrix: &CsrMatrix<T>, row: usize) {
        let span = matrix.pattern.span(row);
        for (&column, &value) in matrix.pattern.columns[span.clone()].iter().zip(&matrix.values[span]) {
            self.add(column as usize, factor * value);
        }
    }
}

/// The matrix whose rows `fill(row, accumulator)` computes.
pub(crate) fn by_rows<T: Value>(
    rows: usize,
    columns: usize,
    fill: impl Fn(usize, &mut Accumulator<T>) + Sync,
) -> Result<CsrMatrix<T>> {
    let step = rows.div_ceil(64).clamp(1, ROWS_PER_CHUNK);
    let piece = |sums: &mut Accumulator<T>, first: usize| {
        let (mut lengths, mut indices, mut values) = (Vec::new(), Vec::new(), Vec::new());
        for row in first..rows.min(first + step) {
            fill(row, sums);
            sums.entries.sort_unstable_by_key(|&(column, _)| column);
            lengths.push(sums.entries.len() as u32);
            indices.extend(sums.entries.iter().map(|entry| entry.0));
            values.extend(sums.entries.drain(..).map(|entry| entry.1));
        }
        (lengths, indices, values)
    };
    let empty = || Accumulator { positions: vec![0; columns], entries: Vec::new() };
    let pieces: Vec<_> = (0..rows).into_par_iter().step_by(step).map_init(empty, piece).collect();
    let count = pieces.iter().map(|piece| piece.1.len()).sum();
    index_u32(count, "the number of entries in a preconditioner")?;
    let mut pattern = Pattern { column_count: columns, offsets: vec![0], columns: Vec::with_capacity(count) };
    let mut values = Vec::with_capacity(count);
    for (lengths, indices, own) in pieces {
        pattern.offsets.extend(lengths.iter().scan(values.len() as u32, |end, length| {
            *end += length;
            Some(*end)
        }));
        pattern.columns.extend(indices);
        values.extend(own);
    }
    Ok(CsrMatrix { pattern: Arc::new(pattern), values })
}

pub(crate) fn product<T: Value>(a: &CsrMatrix<T>, b: &CsrMatrix<T>) -> Result<CsrMatrix<T>> {
    by_rows(a.rows(), b.columns(), |row, sums| a.row(row).for_each(|(column, value)| sums.add_row(value, b, column)))
}

/// The number of multiplications in [`product`].
pub(crate) fn product_cost<T: Value>(a: &CsrMatrix<T>, b: &CsrMatrix<T>) -> usize {
    a.pattern.columns.par_iter().with_min_len(ROWS_PER_CHUNK).map(|&column| b.pattern.span(column as usize).len()).sum()
}

/// The conjugate transpose.
pub(crate) fn adjoint<T: Value>(matrix: &CsrMatrix<T>) -> CsrMatrix<T> {
    let mut offsets = vec![0u32; matrix.columns() + 1];
    matrix.pattern.columns.iter().for_each(|&column| offsets[column as usize + 1] += 1);
    (1..offsets.len()).for_each(|row| offsets[row] += offsets[row - 1]);
    let (mut next, mut columns, mut values) =
        (offsets.clone(), vec![0; matrix.values.len()], vec![T::zero(); matrix.values.len()]);
    matrix.triplets().for_each(|(row, column, value)| {
        (columns[next[column] as usize], values[next[column] as usize]) = (row as u32, conj(value));
        next[column] += 1;
    });
    CsrMatrix { pattern: Arc::new(Pattern { column_count: matrix.rows(), offsets, columns }), values }
}

/// Inverts a Hermitian matrix of `size` rows in place, by Gauss-Jordan with the largest pivot first, and returns the
/// least pivot. Unknowns whose pivots are under `negligible`, as in a singular matrix, get a row of the identity.
pub(crate) fn invert<T: Value>(matrix: &mut [T], size: usize, negligible: f64) -> f64 {
    let (mut left, mut least): (Vec<usize>, _) = ((0..size).collect(), f64::INFINITY);
    loop {
        let diagonal = |k: usize| matrix[k * size + k].to_complex().re;
        let Some(place) = (0..left.len()).max_by(|&a, &b| diagonal(left[a]).total_cmp(&diagonal(left[b]))) else {
            break;
        };
        let pivot = diagonal(left[place]);
        least = least.min(pivot);
        if pivot.is_nan() || pivot <= negligible {
            break;
        }
        let k = left.swap_remove(place);
        matrix[k * size + k] = T::one();
        let pivot_row: Vec<T> = matrix[k * size..][..size].iter().map(|&value| scaled(value, pivot.recip())).collect();
        for row in matrix.chunks_exact_mut(size) {
            let factor = std::mem::replace(&mut row[k], T::zero());
            row.iter_mut().zip(&pivot_row).for_each(|(value, &other)| *value = *value - factor * other);
        }
        matrix[k * size..][..size].copy_from_slice(&pivot_row);
    }
    for k in left {
        (0..size).for_each(|other| (matrix[k * size + other], matrix[other * size + k]) = (T::zero(), T::zero()));
        matrix[k * size + k] = T::one();
    }
    least
}
