//! The Fourier transform in double-double arithmetic, whose error is far below that of `f64`.
//!
//! An `f64` transform cannot judge another: for 9600 points `rustfft` is off by 16 epsilon, the whole tolerance.

use std::f64::consts::TAU;

use clathra::num_complex::Complex64;

/// The value is `high + low`.
#[derive(Clone, Copy)]
struct DoubleDouble {
    high: Complex64,
    low: Complex64,
}

impl From<Complex64> for DoubleDouble {
    fn from(high: Complex64) -> Self {
        Self { high, low: Complex64::ZERO }
    }
}

impl DoubleDouble {
    /// self + a b. Knuth's two-sum and a fused multiply-add give the rounding errors.
    fn add_product(self, a: Self, b: Self) -> Self {
        let (mut high, mut low) = (self.high, self.low + a.high * b.low + a.low * (b.high + b.low));
        for (z, factor) in [(a.high, b.high.re), (a.high * Complex64::I, b.high.im)] {
            let product = z * factor;
            let (sum, error) = (high + product, |part: f64, rounded: f64| part.mul_add(factor, -rounded));
            let taken = sum - high;
            low += (high - (sum - taken)) + (product - taken);
            low += Complex64::new(error(z.re, product.re), error(z.im, product.im));
            high = sum;
        }
        Self { high, low }
    }
}

/// exp(sign 2 pi i k / length) for each k.
fn roots(length: usize, sign: f64) -> Vec<DoubleDouble> {
    let rounded = Complex64::cis(sign * TAU / length as f64).into();
    let next = |&power: &DoubleDouble| Some(DoubleDouble::from(Complex64::ZERO).add_product(power, rounded));
    let powers: Vec<_> = std::iter::successors(Some(Complex64::ONE.into()), next).take(length + 1).collect();
    // The last power should be 1. Its excess is `length` times the relative error of the rounded root.
    let error = (powers[length].high - 1.0 + powers[length].low) / length as f64;
    let corrected = |(k, &DoubleDouble { high, low })| DoubleDouble { high, low: low - high * error * k as f64 };
    powers[..length].iter().enumerate().map(corrected).collect()
}

/// Recursive decimation in time, of every `stride`th sample.
fn transform(samples: &[Complex64], stride: usize, roots: &[DoubleDouble], output: &mut [DoubleDouble]) {
    let length = output.len();
    let Some(radix) = (2..=length).find(|&radix| length.is_multiple_of(radix)) else {
        output[0] = samples[0].into();
        return;
    };
    let part_length = length / radix;
    for (j, part) in output.chunks_mut(part_length).enumerate() {
        transform(&samples[j * stride..], stride * radix, roots, part);
    }
    let parts = output.to_vec();
    for (k, sum) in output.iter_mut().enumerate() {
        let (value, root) = (|j| parts[j * part_length + k % part_length], |j| roots[j * k % length * stride]);
        *sum = (1..radix).fold(value(0), |sum, j| sum.add_product(value(j), root(j)));
    }
}

/// Transforms each row of `length` values with the exponent's sign `sign`, and rounds once.
pub fn transform_rows(values: &mut [Complex64], length: usize, sign: f64) {
    let (roots, mut output) = (roots(length, sign), vec![Complex64::ZERO.into(); length]);
    for row in values.chunks_mut(length) {
        transform(row, 1, &roots, &mut output);
        row.iter_mut().zip(&output).for_each(|(value, exact)| *value = exact.high + exact.low);
    }
}

#[test]
fn the_reference_is_far_more_accurate_than_f64() {
    // A constant has an empty spectrum but for bin 0, which takes every root's cancellation.
    let mut values = vec![Complex64::new(0.1, 0.3); 2 * 3 * 5 * 7 * 7 * 7];
    let length = values.len();
    transform_rows(&mut values, length, -1.0);
    assert_eq!(values[0], Complex64::new(0.1, 0.3) * length as f64);
    assert!(values[1..].iter().all(|value| value.norm() < 1e-20));

    // An impulse at sample 1 gives the roots, of which these are known exactly.
    values.fill(Complex64::ZERO);
    values[1] = Complex64::ONE;
    transform_rows(&mut values, length, -1.0);
    assert_eq!(values[length / 6], Complex64::new(0.5, -0.75f64.sqrt()));
    assert_eq!(values[2 * length / 3], Complex64::new(-0.5, 0.75f64.sqrt()));
}
