//! Removes a glitch with an inverted Tukey window.

use std::f64::consts::PI;

use super::checks::ensure_not_negative;
use crate::Result;

/// A stretch of strain to set to zero, with a taper on each side.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Gate {
    /// The GPS time of its middle.
    pub time: f64,
    /// The seconds of zeros on each side of `time`.
    pub width: f64,
    /// The seconds over which the strain falls to zero before them, and rises after them.
    pub taper: f64,
}

impl Gate {
    /// The three columns of PyCBC's gating file, in their order.
    pub fn new(time: f64, width: f64, taper: f64) -> Self {
        Self { time, width, taper }
    }

    pub(super) fn check(&self) -> Result<()> {
        ensure_input!(self.time.is_finite(), "a gate's time must be finite, but is {}", self.time);
        ensure_not_negative(self.width, "a gate's width")?;
        ensure_not_negative(self.taper, "a gate's taper")?;
        let reach = self.width + self.taper;
        ensure_input!(reach < 1e9, "a gate's width and taper are in seconds, but add up to {reach:e}");
        Ok(())
    }

    /// Multiplies the samples by the window, of which any part may lie outside them. The gate has been checked.
    pub(super) fn apply(&self, samples: &mut [f64], sample_rate: f64, start_time: f64) {
        let first = ((self.time - self.width - self.taper - start_time) * sample_rate).trunc();
        let length = (2.0 * sample_rate * (self.width + self.taper)).floor();
        let taper = (sample_rate * self.taper).floor();
        // Negative positions become 0.
        for (index, sample) in samples.iter_mut().enumerate().take((first + length) as usize).skip(first as usize) {
            let position = index as f64 - first;
            let from_edge = position.min(length - 1.0 - position);
            *sample *= if from_edge < taper { (1.0 + (PI * from_edge / taper).cos()) / 2.0 } else { 0.0 };
        }
    }
}
