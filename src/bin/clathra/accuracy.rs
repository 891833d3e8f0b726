//! What the built-in problems share: numbers to fill them with, and the measure of a result's error.

use clathra::num_complex::{Complex, Complex64};
use clathra::{Real, Value};

/// The largest difference over the largest expected value. A NaN or another length gives infinity.
pub fn relative_error(found: &[impl Value], expected: &[impl Value]) -> f64 {
    let differences = found.iter().zip(expected).map(|(a, b)| (a.to_complex() - b.to_complex()).norm());
    let error = differences.map(|difference| if difference.is_nan() { f64::INFINITY } else { difference });
    let size = expected.iter().map(|value| value.to_complex().norm()).fold(f64::MIN_POSITIVE, f64::max);
    if found.len() == expected.len() { error.fold(0.0, f64::max) / size } else { f64::INFINITY }
}

pub fn widen<T: Real>(values: Vec<Complex<T>>) -> Vec<Complex64> {
    values.into_iter().map(|value| Complex64::new(value.re.into(), value.im.into())).collect()
}

/// A fixed sequence in -1 to 1 without a pattern, which single precision holds exactly.
pub fn noise(index: usize) -> f64 {
    (4096.0 * (index as f64).powi(2).sin()).round() / 4096.0
}

pub fn complex_noise<T: Real>(index: usize) -> Complex<T> {
    Complex::new(T::from_f64(noise(2 * index)), T::from_f64(noise(2 * index + 1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_nan_or_missing_value_passes() {
        assert_eq!(relative_error(&[1.0, -4.0], &[2.0, -4.0]), 0.25);
        assert_eq!(relative_error(&[f64::NAN, 4.0], &[2.0, 4.0]), f64::INFINITY);
        assert_eq!(relative_error(&[2.0], &[2.0, 4.0]), f64::INFINITY);
    }
}
