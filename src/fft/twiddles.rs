//! The kernels' tables. Twiddle factors are computed in `f64` and rounded once.

use std::f64::consts::FRAC_PI_2;

use num_complex::{Complex, Complex64};
use rayon::prelude::*;

use crate::Real;

/// exp(2 pi i power / n). Whole quarter turns are taken out first, which keeps them exact.
fn root<T: Real>(power: usize, n: usize) -> Complex<T> {
    let quarters = (4 * power + n / 2) / n;
    let rest = (4 * power) as f64 - (quarters * n) as f64;
    let root = Complex64::cis(FRAC_PI_2 * rest / n as f64) * Complex64::I.powu(quarters as u32 % 4);
    Complex::new(T::from_f64(root.re), T::from_f64(root.im))
}

/// Bluestein's exp(i pi n^2 / length). The square is reduced in integers, so the phase keeps all its digits.
pub(super) fn chirp<T: Real>(length: usize) -> Vec<Complex<T>> {
    let power = |n: usize| (n as u64).pow(2) % (2 * length as u64);
    (0..length).into_par_iter().map(|n| root(power(n) as usize, 2 * length)).collect()
}

/// Each stage's table in turn: indexed by input, then offset for `cl/fft/groups.cl`, or the reverse for `vectors.cl`.
pub(super) fn stage_twiddles<T: Real>(radices: &[usize], by_input: bool) -> Vec<Complex<T>> {
    let (mut table, mut span) = (Vec::new(), 1);
    for &radix in radices {
        let power =
            |n: usize| if by_input { (n / span + 1) * (n % span) } else { (n % (radix - 1) + 1) * (n / (radix - 1)) };
        // The first stage's twiddles are all 1, and `groups.cl` has no table for them.
        let count = if by_input && span == 1 { 0 } else { (radix - 1) * span };
        table.extend((0..count).map(|n| root(power(n), span * radix)));
        span *= radix;
    }
    table
}

/// The table that `cl/fft/pass.h` describes, padded so that a vector can read past its last row.
pub(super) fn pass_twiddles<T: Real>(points: usize, span: usize, split: usize) -> Vec<Complex<T>> {
    let rows = if span == 1 { 0 } else { split + points.div_ceil(split) };
    let point = |row: usize| if row < split { row } else { (row - split) * split };
    (0..rows * span + 16).into_par_iter().map(|n| root(point(n / span) * (n % span), span * points)).collect()
}

/// `order` of `cl/fft/vectors.cl`: each point's digit-reversed position, then the radices, then 0.
pub(super) fn order(radices: &[usize]) -> Vec<u32> {
    let move_digit = |(reversed, rest), radix: &usize| (reversed * radix + rest % radix, rest / radix);
    let positions = (0..radices.iter().product()).map(|point| radices.iter().rev().fold((0, point), move_digit).0);
    positions.chain(radices.iter().copied()).chain([0]).map(|value: usize| value as u32).collect()
}
