//! The sparse product and the Krylov methods in plain serial Rust and `Complex64`.

use clathra::Value;
use clathra::num_complex::Complex64;
use clathra::sparse::{CsrMatrix, Method};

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

/// Conjugate gradient's iterate after some iterations from 0.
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

type Vector = Vec<Complex64>;

fn dot(a: &[Complex64], b: &[Complex64]) -> Complex64 {
    a.iter().zip(b).map(|(a, b)| a.conj() * b).sum()
}

/// a + factor b.
fn add(a: &[Complex64], factor: Complex64, b: &[Complex64]) -> Vector {
    a.iter().zip(b).map(|(a, b)| a + factor * b).collect()
}

fn divide(a: &[Complex64], diagonal: &[Complex64]) -> Vector {
    a.iter().zip(diagonal).map(|(a, d)| a / d).collect()
}

/// The iterate of a method with Jacobi after some iterations from 0. The diagonal has no zero.
pub fn iterate_of<T: Value>(
    method: Method,
    restart: usize,
    matrix: &CsrMatrix<T>,
    b: &[T],
    iterations: usize,
) -> Vector {
    let (b, diagonal) = (widen(b), Vec::from_iter((0..b.len()).map(|i| matrix.get(i, i).to_complex())));
    let (sizes, ones) = (Vec::from_iter(diagonal.iter().map(|d| d.norm().into())), vec![Complex64::ONE; b.len()]);
    match method {
        Method::Minres => least_residual(matrix, &b, &sizes, &sizes, iterations),
        Method::BiCgStab => bicgstab(matrix, &b, &diagonal, iterations),
        Method::Gmres => (0..iterations).step_by(restart).fold(vec![Complex64::ZERO; b.len()], |x, done| {
            let r = add(&b, -Complex64::ONE, &multiply(matrix, &x));
            add(&x, Complex64::ONE, &least_residual(matrix, &r, &diagonal, &ones, restart.min(iterations - done)))
        }),
        other => panic!("{other} has no reference here"),
    }
}

/// The x in the preconditioned Krylov space of this dimension with the least sum of |r_i|^2 / divisor_i. The images of
/// its basis are made orthonormal in that norm, so each coefficient is a projection.
fn least_residual<T: Value>(
    matrix: &CsrMatrix<T>,
    b: &[Complex64],
    diagonal: &[Complex64],
    divisors: &[Complex64],
    dimension: usize,
) -> Vector {
    let (mut x, mut basis) = (vec![Complex64::ZERO; b.len()], Vec::<[Vector; 2]>::new());
    let weighted = |a: &[Complex64], b: &[Complex64]| dot(a, &divide(b, divisors));
    for _ in 0..dimension {
        let mut direction = divide(basis.last().map_or(b, |[_, image]| image), diagonal);
        let mut image = multiply(matrix, &direction);
        for [old, old_image] in basis.iter().chain(&basis) {
            let part = -weighted(old_image, &image);
            (direction, image) = (add(&direction, part, old), add(&image, part, old_image));
        }
        let length = weighted(&image, &image).re.sqrt();
        let [direction, image] = [direction, image].map(|vector| Vec::from_iter(vector.iter().map(|v| v / length)));
        x = add(&x, weighted(&image, b), &direction);
        basis.push([direction, image]);
    }
    x
}

fn bicgstab<T: Value>(matrix: &CsrMatrix<T>, b: &[Complex64], diagonal: &[Complex64], iterations: usize) -> Vector {
    let (mut x, mut r, mut p) = (vec![Complex64::ZERO; b.len()], b.to_vec(), b.to_vec());
    for _ in 0..iterations {
        let (rho, y) = (dot(b, &r), divide(&p, diagonal));
        let v = multiply(matrix, &y);
        let alpha = rho / dot(b, &v);
        let s = add(&r, -alpha, &v);
        let z = divide(&s, diagonal);
        let t = multiply(matrix, &z);
        let omega = dot(&t, &s) / dot(&t, &t);
        (x, r) = (add(&add(&x, alpha, &y), omega, &z), add(&s, -omega, &t));
        p = add(&r, dot(b, &r) / rho * alpha / omega, &add(&p, -omega, &v));
    }
    x
}
