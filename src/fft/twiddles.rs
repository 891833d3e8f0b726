//! The tables of `cl/fft`: roots of unity, rounded once from `f64`.

use std::f64::consts::FRAC_PI_2;

use num_complex::{Complex, Complex64};
use rayon::prelude::*;

use crate::Real;

/// exp(2 pi i power / order). Whole quarter turns are taken out first, which keeps them exact.
fn root<T: Real>(power: usize, order: usize) -> Complex<T> {
    let quarters = (4 * power + order / 2) / order;
    let rest = (4 * power) as f64 - (quarters * order) as f64;
    let root = Complex64::cis(FRAC_PI_2 * rest / order as f64) * Complex64::I.powu(quarters as u32 % 4);
    Complex::new(T::from_f64(root.re), T::from_f64(root.im))
}

/// One table after the other, with a row for each input of a butterfly or else for each position.
pub(super) fn of_stages<T: Real>(radices: &[usize], by_input: bool) -> Vec<Complex<T>> {
    let (mut table, mut done) = (Vec::new(), 1);
    for &radix in radices {
        let power =
            |n: usize| if by_input { (n / done + 1) * (n % done) } else { (n % (radix - 1) + 1) * (n / (radix - 1)) };
        // A GPU's first stage has none.
        let count = if by_input && done == 1 { 0 } else { (radix - 1) * done };
        table.extend((0..count).map(|n| root(power(n), done * radix)));
        done *= radix;
    }
    table
}

/// The rows that `cl/fft/pass.h` describes, and room for a vector to read past the last.
pub(super) fn of_pass<T: Real>(points: usize, done: usize, split: usize) -> Vec<Complex<T>> {
    let rows = if done == 1 { 0 } else { split + points.div_ceil(split) };
    let point = |row: usize| if row < split { row } else { (row - split) * split };
    (0..rows * done + 16).into_par_iter().map(|n| root(point(n / done) * (n % done), done * points)).collect()
}

/// Where an in-place transform with these stages wants each point, then the radices and a 0.
pub(super) fn order(radices: &[usize]) -> Vec<u32> {
    let place = |point: usize| {
        radices.iter().rev().fold((0, point), |(place, rest), radix| (place * radix + rest % radix, rest / radix)).0
    };
    (0..radices.iter().product())
        .map(place)
        .chain(radices.iter().copied())
        .chain([0])
        .map(|value| value as u32)
        .collect()
}
