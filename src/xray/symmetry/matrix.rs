//! Vectors of three and 3 x 3 matrices.

use std::array::from_fn;
use std::iter::Sum;
use std::ops::{Mul, Sub};

pub(crate) type Matrix<T = f64> = [[T; 3]; 3];

/// The row and column of each entry of a packed symmetric matrix.
pub(crate) const PACKED: [(usize, usize); 6] = [(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)];

pub(crate) fn dot<T: Copy + Mul<Output = T> + Sum>(a: [T; 3], b: [T; 3]) -> T {
    (0..3).map(|i| a[i] * b[i]).sum()
}

pub(crate) fn apply<T: Copy + Mul<Output = T> + Sum>(matrix: &Matrix<T>, vector: [T; 3]) -> [T; 3] {
    matrix.map(|row| dot(row, vector))
}

pub(crate) fn transpose<T: Copy>(matrix: &Matrix<T>) -> Matrix<T> {
    from_fn(|i| from_fn(|j| matrix[j][i]))
}

pub(crate) fn multiply<T: Copy + Mul<Output = T> + Sum>(a: &Matrix<T>, b: &Matrix<T>) -> Matrix<T> {
    let columns = transpose(b);
    a.map(|row| apply(&columns, row))
}

pub(crate) fn determinant<T: Copy + Mul<Output = T> + Sub<Output = T> + Sum>([a, b, c]: &Matrix<T>) -> T {
    dot(*a, from_fn(|i| b[(i + 1) % 3] * c[(i + 2) % 3] - b[(i + 2) % 3] * c[(i + 1) % 3]))
}

/// M S M^T, for a packed symmetric S.
pub(crate) fn transform_symmetric(matrix: &Matrix, [s11, s22, s33, s12, s13, s23]: [f64; 6]) -> [f64; 6] {
    let product = multiply(matrix, &[[s11, s12, s13], [s12, s22, s23], [s13, s23, s33]]);
    PACKED.map(|(i, j)| dot(product[i], matrix[j]))
}

pub(crate) fn inverse(matrix: &Matrix) -> Matrix {
    let entry = |i: usize, j: usize| matrix[i % 3][j % 3];
    let cofactor = |i, j| entry(i + 1, j + 1) * entry(i + 2, j + 2) - entry(i + 1, j + 2) * entry(i + 2, j + 1);
    from_fn(|i| from_fn(|j| cofactor(j, i) / determinant(matrix)))
}
