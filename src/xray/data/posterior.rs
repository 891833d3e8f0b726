//! The mean and the standard deviation of French and Wilson's posterior for an amplitude.
//!
//! In units of sigma, the true intensity t >= 0 has the density t^p exp(-(t - z)² / 2), with p = 0 for an acentric
//! reflection and -1/2 for a centric one. The amplitude is the square root of t.

use std::f64::consts::PI;
use std::sync::LazyLock;

/// Beyond this |z| the asymptotic series are good to 1e-9 within `TERMS` terms.
const REACH: f64 = 8.0;
const TERMS: usize = 16;
/// The table's spacing in z, at which cubic interpolation is good to 1e-6.
const STEP: f64 = 1.0 / 16.0;

/// At z = (node - 1) `STEP` - `REACH`: the mean and the deviation, for acentric and for centric reflections.
static TABLE: LazyLock<Vec<[[f64; 2]; 2]>> = LazyLock::new(|| {
    (0..(2.0 * REACH / STEP) as usize + 4).map(|node| integrate((node as f64 - 1.0) * STEP - REACH)).collect()
});

/// The mean and the standard deviation of the amplitude, in units of the square root of sigma.
pub(super) fn amplitude(z: f64, is_centric: bool) -> [f64; 2] {
    let power = if is_centric { -0.5 } else { 0.0 };
    if z >= REACH {
        strong(z, power)
    } else if z > -REACH {
        interpolate(z, is_centric)
    } else {
        negative(z, power)
    }
}

/// Simpson's rule over u = sqrt(t), in which the density u^(2p + 1) exp(-(u² - z)² / 2) is smooth.
fn integrate(z: f64) -> [[f64; 2]; 2] {
    const INTERVALS: usize = 160;
    // The density has fallen by exp(-32) at the ends.
    let (start, end) = ((z - 8.0).max(0.0).sqrt(), (z + z.min(0.0).hypot(8.0)).sqrt());
    let mut moments = [0.0; 4];
    for point in 0..=INTERVALS {
        let u = start + (end - start) * point as f64 / INTERVALS as f64;
        let weight = if point % INTERVALS == 0 { 1 } else { 2 + 2 * (point % 2) };
        let mut term = weight as f64 * (-0.5 * (u * u - z).powi(2)).exp();
        for moment in &mut moments {
            *moment += term;
            term *= u;
        }
    }
    [1, 0].map(|first| mean_and_deviation(moments[first + 1] / moments[first], moments[first + 2] / moments[first]))
}

fn mean_and_deviation(mean: f64, mean_square: f64) -> [f64; 2] {
    [mean, (mean_square - mean * mean).sqrt()]
}

fn interpolate(z: f64, is_centric: bool) -> [f64; 2] {
    let place = (z + REACH) / STEP;
    let (nodes, x) = (&TABLE[place as usize..][..4], place - (place as usize) as f64);
    let (a, b, c, d) = (x + 1.0, x, x - 1.0, x - 2.0);
    let weights = [-b * c * d / 6.0, a * c * d / 2.0, -a * b * d / 2.0, a * b * c / 6.0];
    [0, 1].map(|i| nodes.iter().zip(weights).map(|(node, weight)| weight * node[usize::from(is_centric)][i]).sum())
}

/// The sum over k >= 1 of (q)(q + 1)...(q + 2k - 1) x^k / k!.
fn series(q: f64, x: f64) -> f64 {
    let (mut term, mut sum) = (1.0, 0.0_f64);
    for k in (0..TERMS).map(|k| k as f64) {
        term *= (q + 2.0 * k) * (q + 2.0 * k + 1.0) * x / (k + 1.0);
        sum += term;
        if term.abs() <= 1e-10 * sum.abs() {
            break;
        }
    }
    sum
}

/// Expands t^q about z: the integral of t^q exp(-(t - z)² / 2) goes as z^q (1 + `series`(-q, 1 / 2z²)).
fn strong(z: f64, power: f64) -> [f64; 2] {
    let [zeroth, first, second] = [0.0, 0.5, 1.0].map(|q| series(-power - q, 0.5 / (z * z)));
    // The leading ones cancel in the variance, and are left out so that it keeps its digits.
    let variance = zeroth + second + zeroth * second - first * (2.0 + first);
    [1.0 + first, variance.sqrt()].map(|value| value * z.sqrt() / (1.0 + zeroth))
}

/// Expands exp(-t² / 2) about 0: the same integral goes as Gamma(q + 1) |z|^-q (1 + `series`(q + 1, -1 / 2z²)).
fn negative(z: f64, power: f64) -> [f64; 2] {
    let [zeroth, first, second] = [1.0, 1.5, 2.0].map(|q| 1.0 + series(power + q, -0.5 / (z * z)));
    let gamma_ratio = if power == 0.0 { PI.sqrt() / 2.0 } else { 1.0 / PI.sqrt() };
    mean_and_deviation(gamma_ratio * first / zeroth, (power + 1.0) * second / zeroth).map(|value| value / (-z).sqrt())
}
