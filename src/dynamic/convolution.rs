//! Chooses a convolution's arithmetic from the types of its arrays.

use ndarray::{Dimension, IntoDimension, IxDyn};

use super::array::{AnyArray, AnyElement, DataType, Values};
use super::pinned::{AnyTypes, PinnedConvolution, with_four_axes};
use crate::conv::{Axes, Byte, Convolution, Filters, FixedPoint, Half, Integer, Number, QLinear, Single};
use crate::{ArrayInput, Base, Device, Result};

/// An arithmetic without its types. Integer input and weights are taken as `i8` if their type is signed, and otherwise
/// as `u8`. Each zero point must fit the type of its array.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum AnyArithmetic {
    /// [`Half`] for input of `f16`, and [`Single`] for any other.
    Float,
    /// [`Integer`], ONNX's ConvInteger.
    Integer {
        /// The input's zero point.
        input: i32,
        /// The weights' zero points: one, or one for each filter.
        weights: Vec<i32>,
    },
    /// [`QLinear`], ONNX's QLinearConv.
    QLinear {
        /// The input's scale and zero point.
        input: (f32, i32),
        /// The weights' scales and zero points: one, or one for each filter.
        weights: (Vec<f32>, Vec<i32>),
        /// The output's scale and zero point.
        output: (f32, i32),
    },
    /// [`FixedPoint`], which takes all arrays as `i8`.
    FixedPoint(FixedPoint),
}

/// A convolution with its filters, whose arithmetic follows from the types of the arrays.
///
/// Arrays have two to four axes, as in [`convolve_image`](crate::conv::convolve_image). Those of another type than the
/// layer's are converted on the host. Floats are rounded, with a warning in the log. It is an error if the layer's type
/// cannot hold an integer exactly or a float at all, or if a layer of integers gets floats.
#[derive(Debug)]
pub struct AnyConvolution<'a> {
    settings: Convolution,
    weights: AnyArray<'a>,
    bias: Option<AnyArray<'a>>,
    arithmetic: Option<AnyArithmetic>,
    output_type: Option<DataType>,
    residual: Option<(f32, i32)>,
}

impl<'a> AnyConvolution<'a> {
    /// A layer of floats without a bias. `settings` gives all but the arithmetic.
    pub fn new(settings: Convolution, weights: &'a AnyArray<'_>) -> Self {
        Self { settings, weights: weights.view(), bias: None, arithmetic: None, output_type: None, residual: None }
    }

    /// Sets the bias, which has one axis and one value for each filter.
    #[must_use]
    pub fn bias<'b: 'a>(self, bias: impl Into<Option<&'a AnyArray<'b>>>) -> Self {
        Self { bias: bias.into().map(AnyArray::view), ..self }
    }

    /// Sets the arithmetic. That is required if the input and the weights both hold 8-bit integers, which are likely
    /// to be quantized.
    #[must_use]
    pub fn arithmetic(self, arithmetic: impl Into<Option<AnyArithmetic>>) -> Self {
        Self { arithmetic: arithmetic.into(), ..self }
    }

    /// Sets the output's type. [`AnyArithmetic::QLinear`] gives `u8` or `i8`, by default as its input. Every other
    /// arithmetic has one type of output, and asking for another is an error.
    #[must_use]
    pub fn output_type(self, output_type: impl Into<Option<DataType>>) -> Self {
        Self { output_type: output_type.into(), ..self }
    }

    /// Sets the scale and zero point of the residuals that runs of an [`AnyArithmetic::QLinear`] layer add.
    #[must_use]
    pub fn residual(self, residual: (f32, i32)) -> Self {
        Self { residual: Some(residual), ..self }
    }

    /// Loads the filters and plans for input of this type and shape. A layer that the device or the host has no room
    /// for is refused before anything is compiled.
    pub fn pin(&self, device: &Device, input_type: DataType, shape: impl IntoDimension) -> Result<PinnedConvolution> {
        let (shape, types) = (shape.into_dimension(), [input_type, self.weights.data_type()]);
        let holds_bytes = types.iter().all(|each| matches!(each, DataType::U8 | DataType::I8));
        ensure_input!(
            self.arithmetic.is_some() || !holds_bytes,
            "the input and the weights both hold 8-bit integers, which may have zero points and scales; give those \
             with --quantization, whose `op` conv takes the integers as floats (`AnyConvolution::arithmetic` in Rust)"
        );
        ensure_input!(
            self.residual.is_none() || matches!(self.arithmetic, Some(AnyArithmetic::QLinear { .. })),
            "only the arithmetic QLinear takes a scale and a zero point for its residual"
        );
        match types.map(|each| matches!(each, DataType::I8 | DataType::I16 | DataType::I32 | DataType::I64)) {
            [false, false] => self.pin_with_bytes::<u8, u8>(device, input_type, shape.slice()),
            [false, true] => self.pin_with_bytes::<u8, i8>(device, input_type, shape.slice()),
            [true, false] => self.pin_with_bytes::<i8, u8>(device, input_type, shape.slice()),
            [true, true] => self.pin_with_bytes::<i8, i8>(device, input_type, shape.slice()),
        }
    }

    /// `X` and `W` are the types of the input and the weights if the layer is one of integers.
    fn pin_with_bytes<X: Byte + AnyElement, W: Byte + AnyElement>(
        &self,
        device: &Device,
        input_type: DataType,
        shape: &[usize],
    ) -> Result<PinnedConvolution> {
        let of_weights =
            |values: &[i32]| values.iter().map(|&value| zero_point(value, "weights")).collect::<Result<Vec<W>>>();
        match self.arithmetic.as_ref().unwrap_or(&AnyArithmetic::Float) {
            AnyArithmetic::Float if input_type == DataType::F16 => self.pin_as(device, shape, Half::default()),
            AnyArithmetic::Float => self.pin_as(device, shape, Single::default()),
            AnyArithmetic::FixedPoint(fixed) => self.pin_as(device, shape, *fixed),
            AnyArithmetic::Integer { input, weights } => {
                self.pin_as(device, shape, Integer::new(zero_point::<X>(*input, "input")?, &of_weights(weights)?))
            }
            AnyArithmetic::QLinear { input, weights, output } => {
                let input = (input.0, zero_point::<X>(input.1, "input")?);
                let weights = (&weights.0[..], &of_weights(&weights.1)?[..]);
                match self.output_type.unwrap_or(X::DATA_TYPE) {
                    DataType::U8 => self.pin_as(device, shape, self.linear::<X, W, u8>(input, weights, *output)?),
                    DataType::I8 => self.pin_as(device, shape, self.linear::<X, W, i8>(input, weights, *output)?),
                    other => Err(invalid!("the output's type must be u8 or i8, but is given as {other}")),
                }
            }
        }
    }

    fn linear<X: Byte, W: Byte, Y: Byte + AnyElement>(
        &self,
        input: (f32, X),
        weights: (&[f32], &[W]),
        (scale, zero): (f32, i32),
    ) -> Result<QLinear<X, W, Y>> {
        let linear = QLinear::new(input, weights, (scale, zero_point(zero, "output")?));
        let Some((scale, zero)) = self.residual else { return Ok(linear) };
        Ok(linear.residual((scale, zero_point(zero, "residual")?)))
    }

    fn pin_as<A: AnyTypes>(&self, device: &Device, shape: &[usize], arithmetic: A) -> Result<PinnedConvolution> {
        let (own, given) = (A::Output::DATA_TYPE, self.output_type.unwrap_or(A::Output::DATA_TYPE));
        ensure_input!(given == own, "the output's type must be {own}, but is given as {given}");
        let convolution = self.settings.arithmetic(arithmetic);
        let axes = Axes::new(&convolution.settings, self.weights.shape(), shape)?;
        convolution.ensure_room(device, axes.weights.shape.into(), axes.input.shape.into())?;

        let mut weights = self.weights.converted::<A::Weight>("the weights")?;
        // Only a host array can repeat a single filter for each group.
        if self.weights.shape().len() == 2 {
            weights = Values::Host(weights.host()?.into_owned());
        }
        let weights = weights.input();
        let bias =
            self.bias.as_ref().map(|bias| bias.converted::<<A::Weight as Number>::Bias>("the bias")).transpose()?;
        let bias = bias.as_ref().map(|bias| with_one_axis(bias.input())).transpose()?;
        let filters = bias.into_iter().fold(Filters::new(with_four_axes(&weights, &axes.weights)?), Filters::bias);
        let layer = Base::new(device, convolution)?.load(filters)?.pin(axes.input.shape)?;
        Ok(PinnedConvolution::new(layer, shape, &axes))
    }
}

fn zero_point<T: Byte + AnyElement>(value: i32, owner: &str) -> Result<T> {
    let stored = T::from_f64(value.into());
    ensure_input!(
        stored.into() == value,
        "the zero point of the {owner} must be of type {}, but is {value}",
        T::DATA_TYPE
    );
    Ok(stored)
}

fn with_one_axis<T: AnyElement>(bias: ArrayInput<'_, T, IxDyn>) -> Result<ArrayInput<'_, T>> {
    let refusal = invalid!("the bias must have one axis, but its shape is {:?}", bias.shape());
    match (bias.shape().len(), bias) {
        (_, ArrayInput::Host(view)) => view.into_dimensionality().map(Into::into).map_err(|_| refusal),
        (1, ArrayInput::Device(view)) => view.clone().reshape(view.len()).map(Into::into),
        _ => Err(refusal),
    }
}
