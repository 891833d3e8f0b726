//! The types of a layer's arrays, and the formula that turns a sum into an output.

use std::fmt::Debug;

use half::f16;

use super::settings::Math;
use crate::driver::Sealed;
use crate::{Element, Result};

/// A shift of an `i64`, with room to round.
const LARGEST_SHIFT: u32 = 62;
/// Then a value with its offset times a weight with its offset still fits an `i32`.
const LARGEST_OFFSET: u32 = 1 << 15;

/// The type of an array of images or weights: `f32`, [`f16`](half::f16), `u8`, `i8`, or `i32` as an output.
pub trait Number: Element {
    /// The type of the bias that goes with such weights: `f32` or `i32`.
    type Bias: Number;

    /// The least and greatest integer; `None` for floats.
    #[doc(hidden)]
    const RANGE: Option<[i32; 2]>;

    /// The exact value.
    #[doc(hidden)]
    fn to_f64(self) -> f64;

    /// The nearest float, or the integer part within the type's range.
    #[doc(hidden)]
    fn from_f64(value: f64) -> Self;
}

/// `u8` or `i8`.
pub trait Byte: Number<Bias = i32> + Into<i32> {}

impl Byte for u8 {}
impl Byte for i8 {}

macro_rules! numbers {
    ($($type:ty: $bias:ty, $range:expr, $from:expr;)+) => {$(
        impl Number for $type {
            type Bias = $bias;
            const RANGE: Option<[i32; 2]> = $range;

            fn to_f64(self) -> f64 {
                self.into()
            }

            fn from_f64(value: f64) -> Self {
                $from(value)
            }
        }
    )+};
}

numbers! {
    f32: f32, None, |value| value as f32;
    f16: f32, None, f16::from_f64;
    u8: i32, Some([0, 255]), |value| value as u8;
    i8: i32, Some([-128, 127]), |value| value as i8;
    i32: i32, Some([i32::MIN, i32::MAX]), |value| value as i32;
}

/// How a [`Convolution`](super::settings::Convolution) computes: [`Single`], [`Half`], [`Integer`], [`QLinear`] or
/// [`FixedPoint`].
pub trait Arithmetic: Sealed + Clone + Debug + Send + Sync + 'static {
    /// The type of the images.
    type Input: Number;
    /// That of the weights.
    type Weight: Number;
    /// That of the result.
    type Output: Number;

    /// Checks the parameters.
    #[doc(hidden)]
    fn formula(&self) -> Result<Formula>;
}

/// `ARITHMETIC` of `cl/conv/numbers.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Kind {
    #[default]
    Single,
    Half,
    Integer,
    Linear,
    FixedPoint,
}

/// Any arithmetic as plain data. Offsets are added; lists have one value, or one for each filter.
#[derive(Clone, Debug)]
pub struct Formula {
    pub(crate) kind: Kind,
    pub(super) input_offset: i32,
    pub(crate) weight_offsets: Vec<i32>,
    pub(crate) multipliers: Vec<f32>,
    pub(super) scale: i32,
    pub(super) shift: u32,
    pub(super) output_offset: i32,
    pub(crate) math: Math,
    pub(crate) input_bytes: usize,
    pub(crate) output_bytes: usize,
    /// The least and greatest input and weight; `None` for floats.
    pub(crate) ranges: Option<[[i32; 2]; 2]>,
}

impl Formula {
    /// What is taken from weights to make them signed, as matrix instructions want them.
    pub(crate) fn weight_shift(&self) -> i32 {
        if self.ranges.is_some_and(|[_, weights]| weights[0] == 0) { 128 } else { 0 }
    }

    /// Whether they have any after that.
    pub(crate) fn has_weight_zero_points(&self) -> bool {
        self.weight_offsets.iter().any(|offset| offset + self.weight_shift() != 0)
    }

    fn plain<A: Arithmetic>(kind: Kind) -> Self {
        Self {
            kind,
            input_offset: 0,
            weight_offsets: vec![0],
            multipliers: vec![1.0],
            scale: 1,
            shift: 0,
            output_offset: 0,
            math: Math::Exact,
            input_bytes: size_of::<A::Input>(),
            output_bytes: size_of::<A::Output>(),
            ranges: A::Input::RANGE.zip(A::Weight::RANGE).map(Into::into),
        }
    }

    /// Whether the input's type has a value that adds nothing.
    pub(crate) fn has_zero_point(&self) -> bool {
        self.ranges.is_none_or(|[[least, greatest], _]| (least..=greatest).contains(&-self.input_offset))
    }

    pub(crate) fn is_float(&self) -> bool {
        matches!(self.kind, Kind::Single | Kind::Half)
    }

    pub(crate) fn check_filters(&self, filters: usize) -> Result<()> {
        for (count, what) in [(self.weight_offsets.len(), "zero points"), (self.multipliers.len(), "scales")] {
            ensure_input!(
                count == 1 || count == filters,
                "the weights of {filters} filters need 1 or {filters} {what}, but have {count}"
            );
        }
        Ok(())
    }

    /// How far from 0 a sum of `depth` products of integers can lie.
    pub(crate) fn largest_sum(&self, depth: usize) -> Result<u128> {
        let Some([inputs, weights]) = self.ranges else { return Ok(0) };
        let reach =
            |range: [i32; 2], offset: i32| u128::from((range[0] + offset).abs().max((range[1] + offset).abs()) as u32);
        let weight = self.weight_offsets.iter().map(|&offset| reach(weights, offset)).max().unwrap_or(0);
        let sum = depth as u128 * reach(inputs, self.input_offset) * weight;
        ensure_supported!(
            sum * u128::from(self.scale.unsigned_abs()) < 1 << 62,
            "a sum of {depth} products times the scale {} could pass 2^62; use a smaller shift and scale",
            self.scale
        );
        Ok(sum)
    }
}

/// `f32` throughout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Single;

/// Arrays of [`f16`](half::f16), with sums and the bias in `f32`. The device needs no `cl_khr_fp16`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Half;

/// ONNX's ConvInteger: the sum over (x - zero point) (w - zero point), plus any bias, as `i32`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Integer<X: Byte, W: Byte> {
    input_zero_point: X,
    weights_zero_points: Vec<W>,
}

impl<X: Byte, W: Byte> Integer<X, W> {
    /// The weights have one zero point, or one for each filter.
    pub fn new(input_zero_point: X, weights_zero_points: &[W]) -> Self {
        Self { input_zero_point, weights_zero_points: weights_zero_points.into() }
    }
}

/// ONNX's QLinearConv: with s the result of [`Integer`], the output is round(s m) + its zero point, saturated. Ties go
/// to even, and m = input scale * weights' scale / output scale is worked out in `f32`.
#[derive(Clone, Debug, PartialEq)]
pub struct QLinear<X: Byte, W: Byte, Y: Byte> {
    sum: Integer<X, W>,
    input_scale: f32,
    weights_scales: Vec<f32>,
    output: (f32, Y),
}

impl<X: Byte, W: Byte, Y: Byte> QLinear<X, W, Y> {
    /// From (scale, zero point) of each. The weights have one of either, or one for each filter.
    pub fn new(input: (f32, X), weights: (&[f32], &[W]), output: (f32, Y)) -> Self {
        Self { sum: Integer::new(input.1, weights.1), input_scale: input.0, weights_scales: weights.0.into(), output }
    }
}

/// The `i8` mode of the `ocl-convolution` crate: with s the sum over (x + signal bias) (w + filter bias), the output is
/// round((s scale + bias) / 2^bit_shift) + output bias, saturated. Ties go to even.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FixedPoint {
    bit_shift: u32,
    scale: i32,
    signal_bias: i32,
    filter_bias: i32,
    output_bias: i32,
}

impl FixedPoint {
    /// Multiplies by `scale` / 2^`bit_shift`, with a shift of up to 62.
    pub fn new(bit_shift: u32, scale: i32) -> Self {
        Self { bit_shift, scale, signal_bias: 0, filter_bias: 0, output_bias: 0 }
    }

    /// The same from a real factor, which is rounded to a multiple of 2^-`bit_shift`.
    pub fn from_real(bit_shift: u32, factor: f64) -> Result<Self> {
        let scale = (factor * f64::from(bit_shift).exp2()).round();
        ensure_input!(
            scale.abs() <= i32::MAX.into(),
            "a factor times 2^{bit_shift} must fit an i32, but {factor} gives {scale:e}; use a smaller shift"
        );
        Ok(Self::new(bit_shift, scale as i32))
    }

    /// The integer that sums are multiplied by. A bias in the output's units is that times 2^`bit_shift`.
    pub fn scale(&self) -> i32 {
        self.scale
    }

    /// Sets what is added to each input, but not to the padding: up to 2^15 either way.
    #[must_use]
    pub fn signal_bias(self, signal_bias: i32) -> Self {
        Self { signal_bias, ..self }
    }

    /// Sets what is added to each weight: up to 2^15 either way.
    #[must_use]
    pub fn filter_bias(self, filter_bias: i32) -> Self {
        Self { filter_bias, ..self }
    }

    /// Sets what is added to each output.
    #[must_use]
    pub fn output_bias(self, output_bias: i32) -> Self {
        Self { output_bias, ..self }
    }
}

impl Sealed for Single {}
impl Sealed for Half {}
impl<X: Byte, W: Byte> Sealed for Integer<X, W> {}
impl<X: Byte, W: Byte, Y: Byte> Sealed for QLinear<X, W, Y> {}
impl Sealed for FixedPoint {}

impl Arithmetic for Single {
    type Input = f32;
    type Weight = f32;
    type Output = f32;

    fn formula(&self) -> Result<Formula> {
        Ok(Formula::plain::<Self>(Kind::Single))
    }
}

impl Arithmetic for Half {
    type Input = f16;
    type Weight = f16;
    type Output = f16;

    fn formula(&self) -> Result<Formula> {
        Ok(Formula::plain::<Self>(Kind::Half))
    }
}

impl<X: Byte, W: Byte> Arithmetic for Integer<X, W> {
    type Input = X;
    type Weight = W;
    type Output = i32;

    fn formula(&self) -> Result<Formula> {
        let weight_offsets = self.weights_zero_points.iter().map(|&zero| -zero.into()).collect();
        Ok(Formula {
            input_offset: -self.input_zero_point.into(),
            weight_offsets,
            ..Formula::plain::<Self>(Kind::Integer)
        })
    }
}

impl<X: Byte, W: Byte, Y: Byte> Arithmetic for QLinear<X, W, Y> {
    type Input = X;
    type Weight = W;
    type Output = Y;

    fn formula(&self) -> Result<Formula> {
        let (input, (output, zero_point)) = (self.input_scale, self.output);
        let multiplier = |&weights: &f32| {
            let multiplier = input * weights / output;
            // A filter of zeros may have a scale of 0.
            ensure_input!(
                input > 0.0 && weights >= 0.0 && output > 0.0 && output.is_finite() && multiplier.is_finite(),
                "scales must be positive and finite, but the input has {input}, the weights {weights} and the output \
                 {output}"
            );
            Ok(multiplier)
        };
        let multipliers = self.weights_scales.iter().map(multiplier).collect::<Result<_>>()?;
        Ok(Formula {
            kind: Kind::Linear,
            multipliers,
            output_offset: zero_point.into(),
            output_bytes: size_of::<Y>(),
            ..self.sum.formula()?
        })
    }
}

impl Arithmetic for FixedPoint {
    type Input = i8;
    type Weight = i8;
    type Output = i8;

    fn formula(&self) -> Result<Formula> {
        let Self { bit_shift: shift, scale, signal_bias, filter_bias, output_bias: output_offset, .. } = *self;
        ensure_input!(shift <= LARGEST_SHIFT, "the bit shift must be at most {LARGEST_SHIFT}, but is {shift}");
        ensure_input!(
            signal_bias.unsigned_abs().max(filter_bias.unsigned_abs()) <= LARGEST_OFFSET,
            "the signal and filter biases must be within {LARGEST_OFFSET}, but are {signal_bias} and {filter_bias}"
        );
        let (input_offset, weight_offsets) = (signal_bias, vec![filter_bias]);
        Ok(Formula {
            input_offset,
            weight_offsets,
            scale,
            shift,
            output_offset,
            ..Formula::plain::<Self>(Kind::FixedPoint)
        })
    }
}
