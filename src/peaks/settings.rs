//! What a caller chooses: the mode, the thresholds and the shape.

use std::ops::Range;

use strum::VariantArray;

use super::threshold;
use crate::Result;
use crate::driver::{index_u32, rows_and_length};

/// Which samples become triggers. A missing neighbour at either end of the series never removes a peak.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display, VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Mode {
    /// A loud peak that is louder than the previous block's and at least as loud as the next block's; the first block's
    /// must be louder than the next. PyCBC's `ThresholdCluster`.
    #[default]
    Symmetric,
    /// Every loud sample. It needs no window, so any will do, 0 included. PyCBC's `threshold`.
    Threshold,
    /// Walks the loud samples with one candidate. A sample more than a window after the candidate emits it and takes
    /// its place; any other replaces it only if louder. PyCBC's `threshold`, then `cluster_reduce`.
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

/// How a threshold `t` becomes a bound on the power. The two can differ in the last bit unless `t` is exact in `f32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Squaring {
    /// `f32(t) * f32(t)`, as PyCBC's `ThresholdCluster` does.
    RoundFirst,
    /// `f32(t * t)`, as PyCBC's `threshold` does.
    SquareFirst,
}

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

    /// The bounds on the power: one for all rows, or one for each.
    pub(crate) fn squared(&self, thresholds: Thresholds<'_>, rows: usize) -> Result<Vec<u32>> {
        let squaring = self.squaring.unwrap_or(match self.mode {
            Mode::Threshold | Mode::Findchirp => Squaring::SquareFirst,
            _ => Squaring::RoundFirst,
        });
        let square = |threshold: f64| {
            ensure_input!(
                threshold >= 0.0,
                "a threshold bounds a magnitude, so it must be 0 or more, but is {threshold}"
            );
            Ok(threshold::squared(threshold, squaring))
        };
        match thresholds {
            Thresholds::All(threshold) => Ok(vec![square(threshold)?]),
            Thresholds::PerRow(each) => {
                ensure_input!(each.len() == rows, "{rows} rows need {rows} thresholds, but there are {}", each.len());
                each.iter().copied().map(square).collect()
            }
        }
    }
}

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

/// What the peak finder is pinned to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shape {
    rows: usize,
    length: usize,
    window: usize,
    range: Range<usize>,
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

/// A checked shape.
pub struct Problem {
    pub(super) mode: Mode,
    pub(super) rows: usize,
    pub(super) row_length: usize,
    pub(super) range: Range<usize>,
    /// From 1 to the range's length: a longer window gives the same triggers.
    pub(super) window: usize,
}

impl Problem {
    /// Without clustering, blocks only divide the work.
    const THRESHOLD_BLOCK: usize = 4096;

    pub(crate) fn new(mode: Mode, Shape { rows, length, window, range }: Shape) -> Result<Self> {
        let window = if mode == Mode::Threshold { Self::THRESHOLD_BLOCK } else { window };
        ensure_input!(window > 0, "mode {mode} needs a window of at least 1 sample, but it is 0");
        ensure_input!(
            range.start <= range.end && range.end <= length,
            "the range {range:?} does not lie in a series of {length} samples"
        );
        index_u32(length, "the length of a series")?;
        index_u32(rows, "the number of rows")?;
        Ok(Self { mode, rows, row_length: length, window: window.min(range.len()).max(1), range })
    }
}
