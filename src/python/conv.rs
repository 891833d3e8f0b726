//! Convolution, in the arithmetic that the arrays' types ask for.

use clathra::conv::{self, Activation, FixedPoint, Padding};
use clathra::dynamic::{AnyArithmetic, AnyConvolution, DataType, PinnedConvolution};
use pyo3::prelude::*;

use crate::any_array::{borrow, borrow_mut};
use crate::call::{InTurn, call};
use crate::device::Device;
use crate::errors::parse;

/// A layer's formula, and the type of its output where that is a choice.
#[pyclass(frozen, module = "clathra._core")]
pub struct Arithmetic(AnyArithmetic, Option<DataType>);

#[pymethods]
impl Arithmetic {
    #[staticmethod]
    fn floating() -> Self {
        Self(AnyArithmetic::Float, None)
    }

    #[staticmethod]
    fn integer(input: i32, weights: Vec<i32>) -> Self {
        Self(AnyArithmetic::Integer { input, weights }, None)
    }

    #[staticmethod]
    fn qlinear(input: (f32, i32), weights: (Vec<f32>, Vec<i32>), output: (f32, i32), is_signed: Option<bool>) -> Self {
        let output_type = is_signed.map(|is_signed| if is_signed { DataType::I8 } else { DataType::U8 });
        Self(AnyArithmetic::QLinear { input, weights, output }, output_type)
    }

    /// The biases are those of the signal, the filter and the output.
    #[staticmethod]
    fn fixed_point(bit_shift: u32, scale: i32, biases: [i32; 3]) -> Self {
        let fixed = FixedPoint::new(bit_shift, scale).signal_bias(biases[0]).filter_bias(biases[1]);
        Self(AnyArithmetic::FixedPoint(fixed.output_bias(biases[2])), None)
    }
}

/// The fields of `clathra.conv._Settings`.
#[derive(FromPyObject)]
struct Settings<'py> {
    strides: [usize; 2],
    /// `None` keeps the image's size.
    pads: Option<[usize; 4]>,
    dilations: [usize; 2],
    groups: usize,
    padding_mode: String,
    layout: String,
    math: String,
    clamp: Option<(f64, f64)>,
    /// Of a ReLU below zero.
    slope: Option<f32>,
    arithmetic: Bound<'py, Arithmetic>,
}

impl Settings<'_> {
    fn convolution(&self, py: Python<'_>) -> PyResult<conv::Convolution> {
        let activation = match (self.clamp, self.slope) {
            (Some((low, high)), _) => Activation::Clamp(low, high),
            (None, Some(0.0)) => Activation::Relu,
            (None, slope) => slope.map_or(Activation::None, Activation::LeakyRelu),
        };
        Ok(conv::Convolution::new()
            .strides(self.strides)
            .padding(self.pads.map_or(Padding::Same, Padding::Explicit))
            .dilations(self.dilations)
            .groups(self.groups)
            .padding_mode(parse(py, &self.padding_mode)?)
            .layout(parse(py, &self.layout)?)
            .math(parse(py, &self.math)?)
            .activation(activation))
    }
}

#[pyclass(frozen, module = "clathra._core")]
pub struct Convolution {
    device: clathra::Device,
    pinned: InTurn<PinnedConvolution>,
    #[pyo3(get)]
    output_shape: Vec<usize>,
    /// In Rust's spelling.
    #[pyo3(get)]
    output_type: String,
}

#[pymethods]
impl Convolution {
    /// Pins the layer for input of the type and shape of `input`.
    #[new]
    fn new<'py>(
        device: &Device,
        settings: Settings<'py>,
        weights: &Bound<'py, PyAny>,
        bias: Option<&Bound<'py, PyAny>>,
        input: &Bound<'py, PyAny>,
    ) -> PyResult<Self> {
        let (py, Arithmetic(arithmetic, output_type)) = (input.py(), settings.arithmetic.get());
        let (weights, input) = (borrow(device, weights)?, borrow(device, input)?);
        let (bias, input) = (bias.map(|bias| borrow(device, bias)).transpose()?, input.any());
        let (weights, bias) = (weights.any(), bias.as_ref().map(|bias| bias.any()));
        let layer = AnyConvolution::new(settings.convolution(py)?, &weights)
            .bias(bias.as_ref())
            .arithmetic(arithmetic.clone())
            .output_type(*output_type);
        let pinned = call(py, || layer.pin(device, input.data_type(), input.shape()))?;
        let (output_shape, output_type) = (pinned.output_shape().into(), pinned.output_type().to_string());
        Ok(Self { device: (**device).clone(), pinned: InTurn::new(pinned), output_shape, output_type })
    }

    fn run(&self, input: &Bound<'_, PyAny>, out: &Bound<'_, PyAny>) -> PyResult<()> {
        let (py, input) = (input.py(), borrow(&self.device, input)?);
        let input = input.any();
        let mut out = borrow_mut(&self.device, out)?;
        let fill = out.filler();
        call(py, || self.pinned.with(|pinned| fill(&pinned.run(&input)?)))
    }
}
