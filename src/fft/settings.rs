//! What a caller chooses: the precision, the shape and the direction.

use std::marker::PhantomData;

use crate::driver::rows_and_length;
use crate::{Real, Result};

/// The sign of the exponent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// The sum of x\[n\] exp(-2 pi i k n / N).
    Forward,
    /// The sum of x\[k\] exp(+2 pi i k n / N), with no factor 1 / N.
    Inverse,
}

impl Direction {
    pub(super) fn sign<T: Real>(self) -> T {
        if self == Self::Forward { -T::one() } else { T::one() }
    }
}

/// The Fourier transform in precision `T`. It has no operand, and is pinned to a [`Shape`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Fft<T: Real = f32>(PhantomData<T>);

impl<T: Real> Fft<T> {
    /// The transform, which has no settings.
    pub fn new() -> Self {
        Self(PhantomData)
    }
}

/// What the transform is pinned to. `pin` also takes an array's `dim()`: a length, or the rows and the length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub(super) length: usize,
    /// `None` for one series, whose arrays have one axis.
    pub(super) rows: Option<usize>,
}

impl Shape {
    /// One series of `length` samples.
    pub fn new(length: usize) -> Self {
        Self { length, rows: None }
    }

    /// The shape for an array of one series, or of one series a row.
    pub fn of(array_shape: &[usize]) -> Result<Self> {
        rows_and_length(array_shape).map(|(rows, length)| Self { length, rows })
    }

    /// A batch of this many series.
    #[must_use]
    pub fn rows(self, rows: usize) -> Self {
        Self { rows: Some(rows), ..self }
    }
}

impl From<usize> for Shape {
    fn from(length: usize) -> Self {
        Self::new(length)
    }
}

impl From<(usize, usize)> for Shape {
    fn from((rows, length): (usize, usize)) -> Self {
        Self::new(length).rows(rows)
    }
}
