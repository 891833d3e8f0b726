//! What a caller chooses: the mode and the shape.

use std::ops::Range;

use strum::VariantArray;

use super::threshold::{Squaring, Thresholds};
use crate::Result;
use crate::driver::rows_and_length;

/// Which samples become triggers. A missing neighbour at either end of the series never removes a peak.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display, VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
// `cl/peaks/select.cl` numbers the modes in this order.
pub enum Mode {
    /// A loud peak that is louder than the previous block's and at least as loud as the next block's; the first block's
    /// must be louder than the next. PyCBC's `ThresholdCluster`.
    #[default]
    Symmetric,
    /// Every loud sample. The window is not used, and may be 0. PyCBC's `threshold`.
    Threshold,
    /// Visits the loud samples in order. One within a window of the last trigger replaces that trigger if it is louder,
    /// and any other becomes a new trigger. PyCBC's `threshold`, then `cluster_reduce`.
    Findchirp,
    /// Every loud peak.
    WindowMax,
    /// A loud peak, unless an adjacent block's is louder and less than a window away.
    Distance,
    /// A loud peak, unless an adjacent block's is louder. The rule of PyCBC's GPU code.
    SymmetricKeepTies,
}

impl Mode {
    /// Every mode.
    pub const ALL: &[Self] = Self::VARIANTS;
}

from_str_by_name!(Mode, "mode");

/// The peak finder and its settings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Peaks {
    pub(crate) mode: Mode,
    squaring: Option<Squaring>,
}

impl Peaks {
    /// The peak finder in [`Mode::Symmetric`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the mode.
    #[must_use]
    pub fn mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// Sets how thresholds are squared. The default follows PyCBC: [`Squaring::SquareFirst`] for [`Mode::Threshold`]
    /// and [`Mode::Findchirp`], and [`Squaring::RoundFirst`] for the others.
    #[must_use]
    pub fn squaring(self, squaring: Squaring) -> Self {
        Self { squaring: Some(squaring), ..self }
    }

    /// The squared thresholds as the kernels take them: one for all rows, or one for each.
    pub(crate) fn squared(&self, thresholds: Thresholds<'_>, rows: usize) -> Result<Vec<u32>> {
        let squaring = self.squaring.unwrap_or(match self.mode {
            Mode::Threshold | Mode::Findchirp => Squaring::SquareFirst,
            _ => Squaring::RoundFirst,
        });
        match thresholds {
            Thresholds::All(threshold) => Ok(vec![squaring.square(threshold)?]),
            Thresholds::PerRow(each) => {
                ensure_input!(each.len() == rows, "{rows} rows need {rows} thresholds, but there are {}", each.len());
                each.iter().map(|&threshold| squaring.square(threshold)).collect()
            }
        }
    }
}

/// What the peak finder is pinned to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shape {
    pub(super) rows: usize,
    pub(super) length: usize,
    pub(super) window: usize,
    pub(super) range: Range<usize>,
}

impl Shape {
    /// One series of `length` samples, all searched, in blocks of `window`.
    pub fn new(length: usize, window: usize) -> Self {
        Self { rows: 1, length, window, range: 0..length }
    }

    /// The shape for an array of one series, or of one series a row.
    pub fn of(array_shape: &[usize], window: usize) -> Result<Self> {
        rows_and_length(array_shape).map(|(rows, length)| Self::new(length, window).rows(rows.unwrap_or(1)))
    }

    /// A batch of this many series.
    #[must_use]
    pub fn rows(self, rows: usize) -> Self {
        Self { rows, ..self }
    }

    /// Searches only these samples of each series. Blocks begin at the range's start; triggers keep their index in the
    /// whole series.
    #[must_use]
    pub fn range(self, range: Range<usize>) -> Self {
        Self { range, ..self }
    }
}
