//! What a caller chooses: the layout, the strides, pads, dilations and groups, and the input's shape.

use std::fmt;
use std::str::FromStr;

use ndarray::{IntoDimension, Ix4};

use crate::{Error, Result};

/// The order of the axes, for input, filters and output alike.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Layout {
    /// Images as N, C, H, W and filters as K, C/G, R, S.
    #[default]
    Nchw,
    /// Images as N, H, W, C and filters as K, R, S, C/G.
    Nhwc,
}

impl Layout {
    /// A shape in this layout's order, as N, C, H, W.
    pub(super) fn to_nchw(self, shape: &[usize]) -> [usize; 4] {
        match self {
            Self::Nchw => [0, 1, 2, 3].map(|axis| shape[axis]),
            Self::Nhwc => [0, 3, 1, 2].map(|axis| shape[axis]),
        }
    }

    /// N, C, H, W in this layout's order.
    pub(super) fn arrange(self, [n, c, h, w]: [usize; 4]) -> [usize; 4] {
        match self {
            Self::Nchw => [n, c, h, w],
            Self::Nhwc => [n, h, w, c],
        }
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["nchw", "nhwc"][*self as usize])
    }
}

impl FromStr for Layout {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        crate::error::choose_by_name(&[Self::Nchw, Self::Nhwc], name, "layout")
    }
}

/// A convolution in `f32` and its settings. Its operand is the [`Filters`](super::Filters), and it is pinned to the
/// input's [`Shape`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Convolution {
    pub(super) layout: Layout,
    pub(super) strides: [usize; 2],
    pub(super) pads: [usize; 4],
    pub(super) dilations: [usize; 2],
    pub(super) groups: usize,
}

impl Default for Convolution {
    fn default() -> Self {
        Self { layout: Layout::Nchw, strides: [1; 2], pads: [0; 4], dilations: [1; 2], groups: 1 }
    }
}

impl Convolution {
    /// NCHW, with strides and dilations of 1, no padding and one group.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the layout.
    #[must_use]
    pub fn layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    /// Sets the vertical and horizontal strides.
    #[must_use]
    pub fn strides(self, strides: [usize; 2]) -> Self {
        Self { strides, ..self }
    }

    /// Sets the padding at the top, left, bottom and right.
    #[must_use]
    pub fn pads(self, pads: [usize; 4]) -> Self {
        Self { pads, ..self }
    }

    /// Sets the vertical and horizontal distances between taps.
    #[must_use]
    pub fn dilations(self, dilations: [usize; 2]) -> Self {
        Self { dilations, ..self }
    }

    /// Sets the number of groups. As many as the input has channels make a depthwise convolution.
    #[must_use]
    pub fn groups(self, groups: usize) -> Self {
        Self { groups, ..self }
    }

    pub(super) fn check(&self) -> Result<()> {
        ensure_input!(!self.strides.contains(&0), "strides must be at least 1, but are {:?}", self.strides);
        ensure_input!(!self.dilations.contains(&0), "dilations must be at least 1, but are {:?}", self.dilations);
        ensure_input!(self.groups > 0, "there must be at least 1 group, but there are 0");
        Ok(())
    }

    pub(super) fn check_filters(&self, shape: &[usize]) -> Result<()> {
        let [filters, _, height, width] = self.layout.to_nchw(shape);
        ensure_input!(height > 0 && width > 0, "a filter must be at least 1 x 1, but is {height} x {width}");
        ensure_input!(
            filters.is_multiple_of(self.groups),
            "{filters} filters cannot be split into {} equal groups",
            self.groups
        );
        Ok(())
    }
}

/// The input's four lengths, in the layout's order. `pin` takes `impl Into<Shape>`: pass an array or a tuple.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape(pub(super) [usize; 4]);

impl<S: IntoDimension<Dim = Ix4>> From<S> for Shape {
    fn from(shape: S) -> Self {
        let shape = shape.into_dimension();
        Self([0, 1, 2, 3].map(|axis| shape[axis]))
    }
}
