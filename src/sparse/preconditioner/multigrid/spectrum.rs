//! Bounds the spectrum that a smoother must damp.

use rayon::prelude::*;

use crate::Value;
use crate::sparse::matrix::algebra::{PIECE, conj, row_times, scaled, square};
use crate::sparse::matrix::csr::CsrMatrix;

const LANCZOS_STEPS: usize = 15;
/// Lanczos approaches the largest eigenvalue from below.
const MARGIN: f64 = 1.1;

/// The rest of a matrix of which Lanczos has one block. The defaults are those of a block that is the whole.
pub(crate) trait Rest<T> {
    fn first_row(&self) -> usize {
        0
    }

    /// The sum over all blocks.
    fn sum(&self, own: f64) -> f64 {
        own
    }

    /// What the other blocks add to A x, with the row of each term.
    fn terms(&self, _x: &[T]) -> Vec<(usize, T)> {
        Vec::new()
    }
}

impl<T> Rest<T> for () {}

/// About the largest eigenvalue of D^-1 A, and not much below it. `inverse` is that of the diagonal D.
pub(super) fn largest_eigenvalue<T: Value>(matrix: &CsrMatrix<T>, inverse: &[f64]) -> f64 {
    let roots: Vec<f64> = inverse.iter().map(|entry| entry.sqrt()).collect();
    let row_sum = |row: usize| {
        roots[row] * matrix.row(row).map(|(column, value)| square(value).sqrt() * roots[column]).sum::<f64>()
    };
    let gershgorin = (0..matrix.rows()).into_par_iter().with_min_len(PIECE).map(row_sum).reduce(|| 1.0, f64::max);
    lanczos(matrix, &roots, gershgorin, &())
}

/// The same for the Hermitian `roots` A `roots`, whose eigenvalues are at most `gershgorin`.
pub(crate) fn lanczos<T: Value>(matrix: &CsrMatrix<T>, roots: &[f64], gershgorin: f64, rest: &impl Rest<T>) -> f64 {
    // It favours no eigenvector.
    let start = |row: usize| {
        T::from_complex(
            (((row as u64 + 1).wrapping_pow(2).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as f64 / 8_388_608.0 - 1.0)
                .into(),
        )
    };
    let mut current: Vec<T> = (rest.first_row()..).take(matrix.rows()).map(start).collect();
    let (mut before, mut norm) =
        (vec![T::zero(); current.len()], rest.sum(current.iter().map(|&value| square(value)).sum()).sqrt());
    let (mut tridiagonal, mut estimate) = (Vec::new(), 1.0f64);
    while tridiagonal.len() < LANCZOS_STEPS && norm > 1e-12 && MARGIN * estimate < gershgorin {
        current.iter_mut().for_each(|value| *value = scaled(*value, norm.recip()));
        let mut alpha = sum_over(&mut before, |row, value| {
            let image = row_times(matrix, row, |column| scaled(current[column], roots[column]));
            *value = scaled(image, roots[row]) - scaled(*value, norm);
            (conj(current[row]) * *value).to_complex().re
        });
        for (row, term) in rest.terms(&current) {
            before[row] = before[row] + term;
            alpha += (conj(current[row]) * term).to_complex().re;
        }
        let alpha = rest.sum(alpha);
        tridiagonal.push((alpha, if tridiagonal.is_empty() { 0.0 } else { norm }));
        let squares = sum_over(&mut before, |row, value| {
            *value = *value - scaled(current[row], alpha);
            square(*value)
        });
        (current, before, norm) = (before, current, rest.sum(squares).sqrt());
        estimate = largest_of(&tridiagonal, gershgorin);
    }
    gershgorin.min(MARGIN * estimate.max(1.0))
}

/// Changes each value, and adds up what that returns in a fixed order.
fn sum_over<T: Value>(values: &mut [T], change: impl Fn(usize, &mut T) -> f64 + Sync) -> f64 {
    let piece = |(number, values): (usize, &mut [T])| {
        (number * PIECE..).zip(values).map(|(row, value)| change(row, value)).sum()
    };
    values.par_chunks_mut(PIECE).enumerate().map(piece).collect::<Vec<f64>>().iter().sum()
}

/// By bisection: x lies above all eigenvalues if every pivot of x - T is positive. Rows are (diagonal, entry before).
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
