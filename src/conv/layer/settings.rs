//! What a caller chooses: a layer's settings, and the input's shape.

use ndarray::{IntoDimension, Ix4};
use strum::VariantArray;

use super::activation::Activation;
use super::arithmetic::{Arithmetic, Formula, Half, Kind, Single};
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
    /// A shape in this layout's order, as N, C, H, W.
    pub(super) fn to_nchw(self, shape: &[usize]) -> [usize; 4] {
        match self {
            Self::Nchw => [0, 1, 2, 3].map(|axis| shape[axis]),
            Self::Nhwc => [0, 3, 1, 2].map(|axis| shape[axis]),
        }
    }

    /// N, C, H, W in this layout's order.
    pub(crate) fn arrange(self, [n, c, h, w]: [usize; 4]) -> [usize; 4] {
        match self {
            Self::Nchw => [n, c, h, w],
            Self::Nhwc => [n, h, w, c],
        }
    }
}

from_str_by_name!(Layout, "layout");

/// What a layer of floats may trade for speed. Each level allows what those before it do. Integers are always exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display, VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Math {
    /// Each output is the sum of its own products, so no value reaches an output whose window does not hold it.
    #[default]
    Exact,
    /// Allows Winograd's transform, which mixes the values under a tile of 4 x 4 outputs. A NaN, an infinity or a huge
    /// value spoils each tile that it touches, and errors grow with an offset in the data. Also lets matrix units
    /// multiply `f32` to about 20 bits.
    Fast,
    /// Also lets matrix units round `f32` input and weights to TF32's 11 bits, for errors of about 3e-4.
    Tf32,
}

from_str_by_name!(Math, "math");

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
    /// None, so that every tap lies inside.
    Valid,
    /// Enough for an output of the input's size over the stride, rounded up. An odd pixel goes to the bottom or the
    /// right, as in TensorFlow and ONNX's `SAME_UPPER`.
    Same,
    /// At the top, left, bottom and right.
    Explicit([usize; 4]),
}

/// A convolution and its settings. Its operand is the [`Filters`](super::filters::Filters), and it is pinned to the input's
/// [`Shape`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Convolution<A: Arithmetic = Single> {
    pub(crate) settings: Settings,
    pub(crate) arithmetic: A,
}

/// All that does not depend on the types.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Settings {
    pub(crate) layout: Layout,
    pub(crate) strides: [usize; 2],
    pub(crate) padding: Padding,
    pub(crate) padding_mode: PaddingMode,
    pub(crate) dilations: [usize; 2],
    pub(crate) groups: usize,
    pub(crate) activation: Activation,
    /// As the caller set it; the formula has the level that applies to the layer's types.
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

    /// Sets the vertical and horizontal distances between taps.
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

    /// Checks all the settings.
    pub(crate) fn formula(&self) -> Result<Formula> {
        let formula = self.settings.check().and_then(|()| self.arithmetic.formula())?;
        let math = match (formula.kind, self.settings.math) {
            (Kind::Single, math) => math,
            (Kind::Half, Math::Fast | Math::Tf32) => Math::Fast,
            _ => Math::Exact,
        };
        self.settings.activation.constants::<A::Output>(&formula, 0).map(|_| Formula { math, ..formula })
    }

    /// Checks all the settings, and that weights of this shape fit them.
    pub(crate) fn check_filters(&self, shape: &[usize]) -> Result<()> {
        let formula = self.formula()?;
        self.settings.check_filters(shape)?;
        formula.check_filters(shape[0])
    }
}

impl Settings {
    /// At the top, left, bottom and right of an image of this size.
    pub(crate) fn pads(&self, size: [usize; 2], filter_size: [usize; 2]) -> [usize; 4] {
        let needed = |axis: usize| {
            let last_start = size[axis].saturating_sub(1) / self.strides[axis] * self.strides[axis];
            let reach = (filter_size[axis] - 1).saturating_mul(self.dilations[axis]).saturating_add(1);
            if size[axis] == 0 { 0 } else { last_start.saturating_add(reach).saturating_sub(size[axis]) }
        };
        match self.padding {
            Padding::Valid => [0; 4],
            Padding::Same => [needed(0) / 2, needed(1) / 2, needed(0).div_ceil(2), needed(1).div_ceil(2)],
            Padding::Explicit(pads) => pads,
        }
    }

    fn check(&self) -> Result<()> {
        ensure_input!(!self.strides.contains(&0), "strides must be at least 1, but are {:?}", self.strides);
        ensure_input!(!self.dilations.contains(&0), "dilations must be at least 1, but are {:?}", self.dilations);
        ensure_input!(self.groups > 0, "there must be at least 1 group, but there are 0");
        Ok(())
    }

    fn check_filters(&self, shape: &[usize]) -> Result<()> {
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
pub struct Shape(pub(crate) [usize; 4]);

impl<S: IntoDimension<Dim = Ix4>> From<S> for Shape {
    fn from(shape: S) -> Self {
        let shape = shape.into_dimension();
        Self([0, 1, 2, 3].map(|axis| shape[axis]))
    }
}
