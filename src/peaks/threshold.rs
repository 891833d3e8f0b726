//! Squares a threshold into the `Power` of `cl/peaks/power.h`: an `f32` with a ninth exponent bit in place of its sign.

use super::settings::Squaring;

const FRACTION_BITS: u32 = f32::MANTISSA_DIGITS - 1;

/// `threshold` is 0 or more.
pub(super) fn squared(threshold: f64, squaring: Squaring) -> u32 {
    if threshold == f64::INFINITY {
        return u32::MAX;
    }
    // Only the significand is squared. An `f64` that is zero or subnormal comes out as 0 below.
    let bits = threshold.abs().to_bits();
    let (exponent, significand) = ((bits >> 52) as i64 - 1023, f64::from_bits(bits << 12 >> 12 | 1f64.to_bits()));
    let square = match squaring {
        Squaring::RoundFirst => significand as f32 * significand as f32,
        Squaring::SquareFirst => (significand * significand) as f32,
    };
    let power = i64::from(square.to_bits()) + ((128 + 2 * exponent) << FRACTION_BITS);
    // The squares of the smallest normal and the smallest subnormal `f32`.
    let (normal, subnormal) = ((255 - 252) << FRACTION_BITS, (255 - 298) << FRACTION_BITS);
    let power = if power < normal { 1 + ((power - subnormal) >> 4) } else { power };
    power.clamp(0, i64::from(u32::MAX - 1)) as u32
}
