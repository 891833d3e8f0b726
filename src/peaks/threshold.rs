//! Thresholds, and how they are squared.

use crate::Result;

const FRACTION_BITS: u32 = f32::MANTISSA_DIGITS - 1;

/// Bounds on the magnitude. Functions take `impl Into<Thresholds>`: pass an `f64`, or a reference to several.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Thresholds<'a> {
    /// The same for every row.
    All(f64),
    /// One for each row.
    PerRow(&'a [f64]),
}

impl From<f64> for Thresholds<'_> {
    fn from(threshold: f64) -> Self {
        Self::All(threshold)
    }
}

impl<'a, S: AsRef<[f64]> + ?Sized> From<&'a S> for Thresholds<'a> {
    fn from(thresholds: &'a S) -> Self {
        Self::PerRow(thresholds.as_ref())
    }
}

/// How a threshold `t` becomes a bound on the power. The two can differ in the last bit unless `t` is exact in `f32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Squaring {
    /// `f32(t) * f32(t)`, as PyCBC's `ThresholdCluster` does.
    RoundFirst,
    /// `f32(t * t)`, as PyCBC's `threshold` does.
    SquareFirst,
}

impl Squaring {
    /// The square as a `Power` of `cl/peaks/power.h`: an `f32` with a ninth exponent bit in place of its sign.
    pub(super) fn square(self, threshold: f64) -> Result<u32> {
        ensure_input!(threshold >= 0.0, "a threshold bounds a magnitude, so it must be 0 or more, but is {threshold}");
        if threshold == f64::INFINITY {
            return Ok(u32::MAX);
        }
        // Only the significand is squared, so nothing overflows. A zero or subnormal `f64` is clamped to 0 below.
        let bits = threshold.abs().to_bits();
        let (exponent, significand) = ((bits >> 52) as i64 - 1023, f64::from_bits(bits << 12 >> 12 | 1f64.to_bits()));
        let square = match self {
            Self::RoundFirst => significand as f32 * significand as f32,
            Self::SquareFirst => (significand * significand) as f32,
        };
        let power = i64::from(square.to_bits()) + ((128 + 2 * exponent) << FRACTION_BITS);
        // The squares of the smallest normal and the smallest subnormal `f32`. Between them a `Power` drops four bits.
        let (normal, subnormal) = ((255 - 252) << FRACTION_BITS, (255 - 298) << FRACTION_BITS);
        let power = if power < normal { 1 + ((power - subnormal) >> 4) } else { power };
        Ok(power.clamp(0, i64::from(u32::MAX - 1)) as u32)
    }
}
