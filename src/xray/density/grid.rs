//! The grid's size, and the blur and cutoff that keep the errors of aliasing and truncation within the tolerance.

use std::f64::consts::{LN_2, PI};

use crate::fft::next_length;
use crate::xray::symmetry::cell::UnitCell;
use crate::xray::symmetry::matrix::{PACKED, dot, inverse, transpose};
use crate::{Real, Result};

/// The least tolerance that the method meets.
pub(super) const TOLERANCE: f64 = 1e-4;
/// The nearest alias of the sharpest Gaussian is at most 2^-this of its term, in the worst direction at d_min.
const ALIAS_BITS: f64 = 14.5;
/// The sharpest Gaussian ends at 2^-this of its peak. Undoing the blur takes up to 5 of these bits, and so do the
/// derivatives by U, which weight the tails most.
const CUTOFF_BITS: f64 = 20.3;
/// The points in d_min, over the 2 that the reflections need. Below the first, undoing the blur magnifies the rounding
/// errors of `f32` too much. Beyond the last, Gaussians would be too steep for the kernels, so they get no sharper.
pub(super) const OVERSAMPLINGS: [f64; 4] = [1.5, 1.65, 1.8, 2.0];
/// Rows are whole vectors of any plan.
pub(super) const ROW_MULTIPLE: usize = 8;
/// The kernels count points in 32 bits.
const MAX_POINTS: f64 = (1u64 << 30) as f64;

/// `Grid` of `cl/density/layout.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub(super) struct GridRecord<T> {
    metric: [T; 6],
    axes: [[T; 3]; 3],
    reciprocal_axes: [[T; 3]; 3],
    d_min_sq: T,
    least_width: T,
    cutoff: T,
    most_points: T,
    size: [u32; 3],
    atoms: u32,
}
generic_device_struct!(GridRecord, reals: 28, words: 4);

/// A grid that is fine enough for reflections to `d_min`.
pub(super) struct Grid {
    cell: UnitCell,
    d_min: f64,
    pub(super) size: [usize; 3],
    /// The least of the three axes'.
    oversampling: f64,
}

impl Grid {
    pub(super) fn new(cell: &UnitCell, d_min: f64, size: [usize; 3]) -> Result<Self> {
        let along = |axis: usize| size[axis] as f64 * d_min / (2.0 * cell.lengths()[axis]);
        let oversampling = (0..3).map(along).fold(OVERSAMPLINGS[OVERSAMPLINGS.len() - 1], f64::min);
        let points: f64 = size.iter().map(|&length| length as f64).product();
        ensure_supported!(
            d_min.is_finite() && oversampling >= OVERSAMPLINGS[0] - 1e-9,
            "a grid of {size:?} points does not suit reflections to {d_min:.2} Å"
        );
        ensure_supported!(
            points <= MAX_POINTS && size[2].is_multiple_of(ROW_MULTIPLE),
            "a grid needs at most 2^30 points and rows of a multiple of {ROW_MULTIPLE}, but has {size:?}"
        );
        Ok(Self { cell: *cell, d_min, size, oversampling })
    }

    /// The smallest grid with this oversampling that can be transformed.
    pub(super) fn at_least(cell: &UnitCell, d_min: f64, oversampling: f64) -> Option<Self> {
        let length = |axis: usize, multiple: usize| {
            let least = 2.0 * oversampling * cell.lengths()[axis] / d_min;
            Some(multiple * next_length(((least / multiple as f64).ceil() as usize).max(2 / multiple))?)
        };
        Self::new(cell, d_min, [length(0, 1)?, length(1, 1)?, length(2, ROW_MULTIPLE)?]).ok()
    }

    pub(super) fn points(&self) -> usize {
        self.size.iter().product()
    }

    /// The least width of a Gaussian over d_min², and so the bits that it falls by at d_min. The nearest alias is
    /// 2 oversampling - 1 times as far from the origin.
    fn least_width(&self) -> f64 {
        ALIAS_BITS / (4.0 * self.oversampling * (self.oversampling - 1.0))
    }

    /// The points within the cutoff of a Gaussian whose B exceeds the least by `b`.
    pub(super) fn points_in_gaussian(&self, b: f64) -> f64 {
        let width = self.least_width() * self.d_min.powi(2) + b / (4.0 * LN_2);
        let radius = (CUTOFF_BITS * width).sqrt() * LN_2 / PI;
        4.0 / 3.0 * PI * radius.powi(3) * self.points() as f64 / self.cell.volume()
    }

    /// `mates` counts the terms of one atom in a direct sum.
    pub(super) fn record<T: Real>(&self, atoms: usize, mates: usize) -> GridRecord<T> {
        let reciprocal = self.cell.reciprocal_axes();
        GridRecord {
            metric: PACKED.map(|(i, j)| T::from_f64(dot(reciprocal[i], reciprocal[j]))),
            axes: inverse(&reciprocal).map(|row| row.map(T::from_f64)),
            reciprocal_axes: transpose(&reciprocal).map(|row| row.map(T::from_f64)),
            d_min_sq: T::from_f64(self.d_min.powi(2)),
            least_width: T::from_f64(self.least_width() * self.d_min.powi(2)),
            cutoff: T::from_f64(CUTOFF_BITS),
            // An outlier's term costs about as much as 32 points of a box. The upper limit keeps a launch short.
            most_points: T::from_f64((32 * mates).clamp(1 << 18, 1 << 22) as f64),
            size: self.size.map(|length| length as u32),
            atoms: atoms as u32,
        }
    }
}
