//! The five arithmetics: each gives the types of a layer's arrays, and the formula that turns a sum into an output.

use std::fmt::Debug;

use half::f16;

use super::formula::{Formula, Kind, Math};
use super::number::{Byte, Number};
use crate::Result;
use crate::driver::{Sealed, type_name};

/// The kernel shifts an `i64`, and needs one more bit to round.
const LARGEST_SHIFT: u32 = 62;
/// With offsets up to this, (input + offset) (weight + offset) fits an `i32`.
const LARGEST_OFFSET: u32 = 1 << 15;
/// With a factor up to this, a scaled residual is finite.
const LARGEST_RESIDUAL_FACTOR: f32 = 1e30;

/// How a [`Convolution`](crate::conv::Convolution) computes: [`Single`], [`Half`], [`Integer`], [`QLinear`] or
/// [`FixedPoint`].
pub trait Arithmetic: Sealed + Clone + Debug + Send + Sync + 'static {
    /// The type of the images.
    type Input: Number;
    /// The type of the weights.
    type Weight: Number;
    /// The type of the output.
    type Output: Number;

    /// Checks the parameters, and returns them as plain data.
    #[doc(hidden)]
    fn formula(&self) -> Result<Formula>;
}

/// The formula of `A` without offsets or scales.
fn plain<A: Arithmetic>(kind: Kind) -> Formula {
    Formula {
        kind,
        input_offset: 0,
        weight_offsets: vec![0],
        multipliers: vec![1.0],
        scale: 1,
        shift: 0,
        output_offset: 0,
        residual: Some((1.0, 0)),
        math: Math::Exact,
        types: [type_name::<A::Input>(), type_name::<A::Weight>(), type_name::<A::Output>()],
        input_bytes: size_of::<A::Input>(),
        output_bytes: size_of::<A::Output>(),
        output_range: A::Output::RANGE,
        ranges: A::Input::RANGE.zip(A::Weight::RANGE).map(Into::into),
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
/// to even, and m = input scale * weights' scale / output scale is computed in `f32`.
#[derive(Clone, Debug, PartialEq)]
pub struct QLinear<X: Byte, W: Byte, Y: Byte> {
    sum: Integer<X, W>,
    input_scale: f32,
    weights_scales: Vec<f32>,
    output: (f32, Y),
    residual: Option<(f32, Y)>,
}

impl<X: Byte, W: Byte, Y: Byte> QLinear<X, W, Y> {
    /// Each argument is (scale, zero point). Each of the weights' lists has one value, or one for each filter.
    pub fn new(input: (f32, X), weights: (&[f32], &[W]), output: (f32, Y)) -> Self {
        Self {
            sum: Integer::new(input.1, weights.1),
            input_scale: input.0,
            weights_scales: weights.0.into(),
            output,
            residual: None,
        }
    }

    /// Lets runs add a residual r with this (scale, zero point). s m then gains (r - zero point) scale / output scale
    /// before it is rounded.
    #[must_use]
    pub fn residual(self, residual: (f32, Y)) -> Self {
        Self { residual: Some(residual), ..self }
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

    /// Multiplies by `factor`, which is rounded to a multiple of 2^-`bit_shift`.
    pub fn from_real(bit_shift: u32, factor: f64) -> Result<Self> {
        let scale = (factor * f64::from(bit_shift).exp2()).round();
        ensure_input!(
            scale.abs() <= i32::MAX.into(),
            "a factor times 2^{bit_shift} must fit an i32, but {factor} gives {scale:e}; use a smaller shift"
        );
        Ok(Self::new(bit_shift, scale as i32))
    }

    /// The integer that sums are multiplied by. The bias is added after it, in units of 2^-`bit_shift` outputs.
    pub fn scale(&self) -> i32 {
        self.scale
    }

    /// Sets what is added to each input, but not to the padding: from -2^15 to 2^15.
    #[must_use]
    pub fn signal_bias(self, signal_bias: i32) -> Self {
        Self { signal_bias, ..self }
    }

    /// Sets what is added to each weight: from -2^15 to 2^15.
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
        Ok(plain::<Self>(Kind::Single))
    }
}

impl Arithmetic for Half {
    type Input = f16;
    type Weight = f16;
    type Output = f16;

    fn formula(&self) -> Result<Formula> {
        Ok(plain::<Self>(Kind::Half))
    }
}

impl<X: Byte, W: Byte> Arithmetic for Integer<X, W> {
    type Input = X;
    type Weight = W;
    type Output = i32;

    fn formula(&self) -> Result<Formula> {
        let weight_offsets = self.weights_zero_points.iter().map(|&zero| -zero.into()).collect();
        Ok(Formula { input_offset: -self.input_zero_point.into(), weight_offsets, ..plain::<Self>(Kind::Integer) })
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
        let (Formula { input_offset, weight_offsets, .. }, output_offset) = (self.sum.formula()?, zero_point.into());
        let residual = self.residual.map(|(scale, zero_point)| (scale / output, -zero_point.into()));
        ensure_input!(
            self.residual.is_none_or(|(scale, _)| scale > 0.0 && scale / output <= LARGEST_RESIDUAL_FACTOR),
            "the residual's scale must be positive and at most {LARGEST_RESIDUAL_FACTOR:e} times the output's, but is \
             {}",
            self.residual.map_or(0.0, |(scale, _)| scale)
        );
        Ok(Formula {
            input_offset,
            weight_offsets,
            multipliers,
            output_offset,
            residual,
            ..plain::<Self>(Kind::QLinear)
        })
    }
}

impl Arithmetic for FixedPoint {
    type Input = i8;
    type Weight = i8;
    type Output = i8;

    fn formula(&self) -> Result<Formula> {
        let Self { bit_shift: shift, scale, signal_bias, filter_bias, output_bias: output_offset } = *self;
        ensure_input!(shift <= LARGEST_SHIFT, "the bit shift must be at most {LARGEST_SHIFT}, but is {shift}");
        ensure_input!(
            signal_bias.unsigned_abs().max(filter_bias.unsigned_abs()) <= LARGEST_OFFSET,
            "the signal and filter biases must be within {LARGEST_OFFSET}, but are {signal_bias} and {filter_bias}"
        );
        let (input_offset, weight_offsets) = (signal_bias, vec![filter_bias]);
        Ok(Formula { input_offset, weight_offsets, scale, shift, output_offset, ..plain::<Self>(Kind::FixedPoint) })
    }
}
