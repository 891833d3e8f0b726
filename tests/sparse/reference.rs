//! The sparse product and conjugate gradient in plain serial Rust and `Complex64`.

use clathra::Value;
use clathra::num_complex::Complex64;
use clathra::sparse::CsrMatrix;

pub fn widen<T: Value>(vector: &[T]) -> Vec<Complex64> {
    vector.iter().map(|value| value.to_complex()).collect()
}

pub fn multiply<T: Value>(matrix: &CsrMatrix<T>, x: &[Complex64]) -> Vec<Complex64> {
    (0..matrix.rows()).map(|row| matrix.row(row).map(|(column, value)| value.to_complex() * x[column]).sum()).collect()
}

pub fn norm(vector: impl IntoIterator<Item = Complex64>) -> f64 {
    vector.into_iter().fold(0.0, |norm, value| norm.hypot(value.norm()))
}

/// |a - b| / |b|.
pub fn distance(a: &[Complex64], b: &[Complex64]) -> f64 {
    assert_eq!(a.len(), b.len());
    norm(a.iter().zip(b).map(|(a, b)| a - b)) / norm(b.iter().copied()).max(f64::MIN_POSITIVE)
}

pub fn relative_residual<T: Value>(matrix: &CsrMatrix<T>, x: &[T], b: &[T]) -> f64 {
    distance(&multiply(matrix, &widen(x)), &widen(b))
}

/// The iterate after some iterations from 0.
pub fn iterate<T: Value>(matrix: &CsrMatrix<T>, b: &[T], jacobi: bool, iterations: usize) -> Vec<Complex64> {
    let dot = |a: &[Complex64], b: &[Complex64]| a.iter().zip(b).map(|(a, b)| (a.conj() * b).re).sum::<f64>();
    let (mut x, mut p) = (vec![Complex64::ZERO; b.len()], vec![Complex64::ZERO; b.len()]);
    let (mut r, mut last_rz) = (widen(b), 1.0);
    for _ in 0..iterations {
        let z: Vec<_> =
            (0..r.len()).map(|i| if jacobi { r[i] / matrix.get(i, i).to_complex().re } else { r[i] }).collect();
        let rz = dot(&r, &z);
        (0..p.len()).for_each(|i| p[i] = z[i] + rz / last_rz * p[i]);
        let q = multiply(matrix, &p);
        let alpha = rz / dot(&p, &q);
        (0..x.len()).for_each(|i| (x[i], r[i]) = (x[i] + alpha * p[i], r[i] - alpha * q[i]));
        last_rz = rz;
    }
    x
}
