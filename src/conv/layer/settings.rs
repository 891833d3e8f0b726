//! A layer's settings, and the input's shape.

use ndarray::{IntoDimension, Ix4};
use strum::VariantArray;

use super::activation::Activation;
use super::arithmetic::{Arithmetic, Half, Single};
use super::formula::{Formula, Kind, Math};
use crate::Result;

/// The order of the axes, for input, filters and output alike.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display, VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Layout {
    /// Images as N, C, H, W and filters as K, C/G, R, S.
    #[default]
    Nchw,
    /// Images as N, H, W, C and filters as K, R, S, C/G.
    Nhwc,
}

impl Layout {
    /// Reorders a shape from this layout to N, C, H, W.
    pub(super) fn to_nchw(self, shape: &[usize]) -> [usize; 4] {
        match self {
            Self::Nchw => [0, 1, 2, 3].map(|axis| shape[axis]),
            Self::Nhwc => [0, 3, 1, 2].map(|axis| shape[axis]),
        }
    }

    /// Reorders a shape from N, C, H, W to this layout.
    pub(crate) fn arrange(self, [n, c, h, w]: [usize; 4]) -> [usize; 4] {
        match self {
            Self::Nchw => [n, c, h, w],
            Self::Nhwc => [n, h, w, c],
        }
    }
}

from_str_by_name!(Layout, "layout");

/// What the padding holds, as PyTorch's `padding_mode`. The examples pad the row `a b c` by 2 on each side.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display, VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum PaddingMode {
    /// `0 0 a b c 0 0`. Integers are padded with their zero point.
    #[default]
    Zeros,
    /// `c b a b c b a`, which SciPy calls `mirror`. The padding must be narrower than the image.
    Reflect,
    /// `a a a b c c c`, which SciPy calls `nearest`.
    Replicate,
}

from_str_by_name!(PaddingMode, "padding mode");

/// How many pixels are added around an image. The [`PaddingMode`] gives their values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Padding {
    /// No padding, so the filter stays inside the image.
    Valid,
    /// The output has the input's size divided by the stride, rounded up. If the padding is odd, the extra pixel goes
    /// to the bottom or the right, as in TensorFlow and ONNX's `SAME_UPPER`.
    Same,
    /// The pixels at the top, left, bottom and right.
    Explicit([usize; 4]),
}

/// A convolution and its settings. Its operand is the [`Filters`](crate::conv::Filters), and it is pinned to the
/// input's [`Shape`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Convolution<A: Arithmetic = Single> {
    pub(crate) settings: Settings,
    pub(crate) arithmetic: A,
}

/// The settings that do not depend on the arithmetic.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Settings {
    pub(crate) layout: Layout,
    pub(crate) strides: [usize; 2],
    pub(crate) padding: Padding,
    pub(crate) padding_mode: PaddingMode,
    pub(crate) dilations: [usize; 2],
    pub(crate) groups: usize,
    pub(crate) activation: Activation,
    /// The caller's choice. `Formula::math` is the level that applies to the layer's types.
    pub(crate) math: Math,
}

impl Default for Convolution {
    fn default() -> Self {
        let settings = Settings {
            layout: Layout::Nchw,
            strides: [1; 2],
            padding: Padding::Valid,
            padding_mode: PaddingMode::Zeros,
            dilations: [1; 2],
            groups: 1,
            activation: Activation::None,
            math: Math::Exact,
        };
        Self { settings, arithmetic: Single }
    }
}

impl Convolution {
    /// In `f32` and NCHW, with strides and dilations of 1, no padding and one group.
    pub fn new() -> Self {
        Self::default()
    }
}

impl<A: Arithmetic> Convolution<A> {
    /// Sets the types and the formula.
    #[must_use]
    pub fn arithmetic<B: Arithmetic>(self, arithmetic: B) -> Convolution<B> {
        Convolution { settings: self.settings, arithmetic }
    }

    /// Sets the arithmetic to [`Half`].
    #[must_use]
    pub fn half(self) -> Convolution<Half> {
        self.arithmetic(Half)
    }

    /// Sets what a layer of floats may trade for speed.
    #[must_use]
    pub fn math(self, math: Math) -> Self {
        Self { settings: Settings { math, ..self.settings }, ..self }
    }

    /// Sets the layout.
    #[must_use]
    pub fn layout(self, layout: Layout) -> Self {
        Self { settings: Settings { layout, ..self.settings }, ..self }
    }

    /// Sets the vertical and horizontal strides.
    #[must_use]
    pub fn strides(self, strides: [usize; 2]) -> Self {
        Self { settings: Settings { strides, ..self.settings }, ..self }
    }

    /// Sets the padding.
    #[must_use]
    pub fn padding(self, padding: Padding) -> Self {
        Self { settings: Settings { padding, ..self.settings }, ..self }
    }

    /// Sets what the padding holds.
    #[must_use]
    pub fn padding_mode(self, padding_mode: PaddingMode) -> Self {
        Self { settings: Settings { padding_mode, ..self.settings }, ..self }
    }

    /// Sets the vertical and horizontal distances between a filter's taps.
    #[must_use]
    pub fn dilations(self, dilations: [usize; 2]) -> Self {
        Self { settings: Settings { dilations, ..self.settings }, ..self }
    }

    /// Sets the number of groups. As many as the input has channels make a depthwise convolution.
    #[must_use]
    pub fn groups(self, groups: usize) -> Self {
        Self { settings: Settings { groups, ..self.settings }, ..self }
    }

    /// Sets the activation.
    #[must_use]
    pub fn activation(self, activation: Activation) -> Self {
        Self { settings: Settings { activation, ..self.settings }, ..self }
    }

    /// Sets the padding at the top, left, bottom and right.
    #[must_use]
    pub fn pads(self, pads: [usize; 4]) -> Self {
        self.padding(Padding::Explicit(pads))
    }

    /// Checks the settings, and returns the arithmetic as plain data.
    pub(crate) fn formula(&self) -> Result<Formula> {
        let Settings { strides, dilations, groups, .. } = self.settings;
        ensure_input!(!strides.contains(&0), "strides must be at least 1, but are {strides:?}");
        ensure_input!(!dilations.contains(&0), "dilations must be at least 1, but are {dilations:?}");
        ensure_input!(groups > 0, "there must be at least 1 group, but there are 0");
        let formula = self.arithmetic.formula()?;
        let math = match (formula.kind, self.settings.math) {
            (Kind::Single, math) => math,
            (Kind::Half, Math::Fast | Math::Tf32) => Math::Fast,
            _ => Math::Exact,
        };
        self.settings.activation.constants(&formula, 0).map(|_| Formula { math, ..formula })
    }

    /// Checks the settings, and that weights of this shape fit them.
    pub(crate) fn check_filters(&self, shape: &[usize]) -> Result<()> {
        let (formula, groups) = (self.formula()?, self.settings.groups);
        let [filters, _, height, width] = self.settings.layout.to_nchw(shape);
        ensure_input!(height > 0 && width > 0, "a filter must be at least 1 x 1, but is {height} x {width}");
        ensure_input!(filters.is_multiple_of(groups), "{filters} filters cannot be split into {groups} equal groups");
        formula.check_filters(filters)
    }
}

impl Settings {
    /// The padding at the top, left, bottom and right of an image of this size.
    pub(crate) fn pads(&self, size: [usize; 2], filter_size: [usize; 2]) -> [usize; 4] {
        let needed = |axis: usize| {
            let last_start = size[axis].saturating_sub(1) / self.strides[axis] * self.strides[axis];
            let span = (filter_size[axis] - 1).saturating_mul(self.dilations[axis]).saturating_add(1);
            if size[axis] == 0 { 0 } else { last_start.saturating_add(span).saturating_sub(size[axis]) }
        };
        match self.padding {
            Padding::Valid => [0; 4],
            Padding::Same => [needed(0) / 2, needed(1) / 2, needed(0).div_ceil(2), needed(1).div_ceil(2)],
            Padding::Explicit(pads) => pads,
        }
    }
}

/// The input's four lengths, in the layout's order. `pin` takes `impl Into<Shape>`: pass an array or a tuple.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape(pub(crate) [usize; 4]);

impl<S: IntoDimension<Dim = Ix4>> From<S> for Shape {
    fn from(shape: S) -> Self {
        let shape = shape.into_dimension();
        Self([0, 1, 2, 3].map(|axis| shape[axis]))
    }
}
