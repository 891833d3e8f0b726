//! Estimates the largest eigenvalue, which a Chebyshev smoother needs, by a few Lanczos steps under Gershgorin's bound.

use rayon::prelude::*;

use crate::Value;
use crate::sparse::matrix::algebra::{ROWS_PER_CHUNK, conj, row_times, scaled, square};
use crate::sparse::matrix::csr::CsrMatrix;
use crate::sparse::partition::local_rows::LocalRows;

const LANCZOS_STEPS: usize = 15;
/// Lanczos approaches the largest eigenvalue from below.
const MARGIN: f64 = 1.1;

/// A pseudo-random number in [-1, 1) for each row, for a start vector that favours no eigenvector.
pub(crate) fn noise(row: usize) -> f64 {
    ((row as u64 + 1).wrapping_pow(2).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as f64 / 8_388_608.0 - 1.0
}

/// About the largest eigenvalue of D^-1 A, and not much below it. `inverse` is that of the diagonal D.
pub(super) fn largest_eigenvalue<T: Value>(matrix: &CsrMatrix<T>, inverse: &[f64]) -> f64 {
    let roots: Vec<f64> = inverse.iter().map(|entry| entry.sqrt()).collect();
    let row_sum = |row: usize| {
        roots[row] * matrix.row(row).map(|(column, value)| square(value).sqrt() * roots[column]).sum::<f64>()
    };
    let gershgorin =
        (0..matrix.rows()).into_par_iter().with_min_len(ROWS_PER_CHUNK).map(row_sum).reduce(|| 1.0, f64::max);
    lanczos(LocalRows { block: matrix, coupling: None }, &roots, gershgorin)
}

/// Collective. The same for R A R, where R is the diagonal matrix of `roots`. A coupling is already scaled.
pub(super) fn lanczos<T: Value>(rows: LocalRows<'_, T>, roots: &[f64], gershgorin: f64) -> f64 {
    let (matrix, sum) = (rows.block, |own: f64| rows.sum([own])[0]);
    let start = |row| T::from_complex(noise(rows.first_row() + row).into());
    let (mut current, mut before): (Vec<T>, _) = ((0..roots.len()).map(start).collect(), vec![T::zero(); roots.len()]);
    let mut norm = sum(current.iter().map(|&value| square(value)).sum()).sqrt();
    let (mut tridiagonal, mut estimate) = (Vec::new(), 1.0f64);
    while tridiagonal.len() < LANCZOS_STEPS && norm > 1e-12 && MARGIN * estimate < gershgorin {
        current.iter_mut().for_each(|value| *value = scaled(*value, norm.recip()));
        let mut alpha = sum_over(&mut before, |row, value| {
            let image = row_times(matrix, row, |column| scaled(current[column], roots[column]));
            *value = scaled(image, roots[row]) - scaled(*value, norm);
            (conj(current[row]) * *value).to_complex().re
        });
        if let Some(coupling) = rows.coupling {
            let ghosts = coupling.ghosts_of(&current);
            for (row, term) in coupling.triplets().map(|(row, ghost, value)| (row, value * ghosts[ghost])) {
                before[row] = before[row] + term;
                alpha += (conj(current[row]) * term).to_complex().re;
            }
        }
        let alpha = sum(alpha);
        tridiagonal.push((alpha, if tridiagonal.is_empty() { 0.0 } else { norm }));
        let squares = sum_over(&mut before, |row, value| {
            *value = *value - scaled(current[row], alpha);
            square(*value)
        });
        (current, before, norm) = (before, current, sum(squares).sqrt());
        estimate = largest_of(&tridiagonal, gershgorin);
    }
    gershgorin.min(MARGIN * estimate.max(1.0))
}

/// Calls `change` on each value in parallel, and adds up its results in a fixed order.
fn sum_over<T: Value>(values: &mut [T], change: impl Fn(usize, &mut T) -> f64 + Sync) -> f64 {
    let piece = |(number, values): (usize, &mut [T])| {
        (number * ROWS_PER_CHUNK..).zip(values).map(|(row, value)| change(row, value)).sum()
    };
    values.par_chunks_mut(ROWS_PER_CHUNK).enumerate().map(piece).collect::<Vec<f64>>().iter().sum()
}

/// The largest eigenvalue of a tridiagonal matrix T, by bisection: x lies above all eigenvalues if every pivot of x I -
/// T is positive. A row of T is given as (diagonal, subdiagonal).
fn largest_of(tridiagonal: &[(f64, f64)], bound: f64) -> f64 {
    let is_above = |x: f64| {
        let next = |pivot: f64, &(diagonal, beside): &(f64, f64)| {
            Some(x - diagonal - beside * beside / pivot).filter(|&pivot| pivot > 0.0)
        };
        tridiagonal.iter().try_fold(1.0, next).is_some()
    };
    let halve = |(low, high): (f64, f64), _| {
        if is_above(low.midpoint(high)) { (low, low.midpoint(high)) } else { (low.midpoint(high), high) }
    };
    (0..40).fold((0.0, bound), halve).1
}
