//! Arithmetic, activations, batch norms, casts and quantization.

use ndarray::ArrayD;

use super::call::{Call, axis};
use crate::Result;
use crate::dynamic::DataType;
use crate::network::graph::map::{Map, Quantization};
use crate::network::graph::operation::Quantized;
use crate::network::model::function::Function;
use crate::network::model::tensor::{Tensor, is_byte, is_float};

impl Call<'_> {
    pub(super) fn unary(&mut self, function: Function, constants: [f32; 2]) -> Result<usize> {
        self.check_type(function, self.input(0))?;
        self.builder.unary(function, constants, self.input(0))
    }

    pub(super) fn binary(&mut self, function: Function) -> Result<usize> {
        (1..self.inputs.len()).try_fold(self.input(0), |x, place| {
            let y = self.input(place);
            let [own, other] = [x, y].map(|value| self.builder.data_type(value));
            ensure_input!(own == other, "its inputs must have one type, but have {own} and {other}");
            self.check_type(function, x).and(self.check_type(function, y))?;
            self.builder.binary(function, x, y)
        })
    }

    /// Kernels compute in floats, so bytes would saturate where ONNX lets them wrap round.
    fn check_type(&self, function: Function, x: usize) -> Result<()> {
        let value = &self.builder.graph.values[x];
        let is_exact = matches!(function, Function::Clamp | Function::Max | Function::Min) || value.constant.is_some();
        ensure_supported!(
            is_float(value.data_type) || is_exact,
            "it takes only floats, but its input holds {}",
            value.data_type
        );
        Ok(())
    }

    pub(super) fn clip(&mut self) -> Result<usize> {
        let (x, [low, high]) = (self.input(0), [self.scalar(1)?, self.scalar(2)?]);
        if is_float(self.builder.data_type(x)) {
            return self.unary(
                Function::Clamp,
                [low.unwrap_or(f64::NEG_INFINITY), high.unwrap_or(f64::INFINITY)].map(|bound| bound as f32),
            );
        }
        // A float could not hold all the digits of an integer bound.
        [(Function::Max, self.optional(1)), (Function::Min, self.optional(2))]
            .into_iter()
            .try_fold(x, |x, (function, bound)| bound.map_or(Ok(x), |bound| self.builder.binary(function, x, bound)))
    }

    /// As a product and a sum, which a layer before it can take over.
    pub(super) fn batch_normalization(&mut self, epsilon: f32) -> Result<usize> {
        let (x, shape) = (self.floats()?, self.shape(0));
        let channels = shape.get(1).copied().unwrap_or(1);
        let [gain, bias, mean, variance] =
            [1, 2, 3, 4].map(|place| self.per_channel(place, channels).map(Option::unwrap_or_default));
        let (gain, bias, mean, variance) = (gain?, bias?, mean?, variance?);
        let factors = Vec::from_iter((0..channels).map(|c| gain[c] / (variance[c] + f64::from(epsilon)).sqrt()));
        let shifts = (0..channels).map(|c| bias[c] - mean[c] * factors[c]).collect();
        [(Function::Multiply, factors), (Function::Add, shifts)].into_iter().try_fold(x, |x, (function, values)| {
            let constant = self.along(values, shape.len().saturating_sub(2))?;
            self.builder.binary(function, x, constant)
        })
    }

    /// A constant in `f32` that broadcasts along the axis which has `later_axes` after it.
    fn along(&mut self, values: Vec<f64>, later_axes: usize) -> Result<usize> {
        let shape = [vec![values.len()], vec![1; later_axes]].concat();
        let array = ArrayD::from_shape_vec(shape, values).map_err(|error| invalid!("{error}"))?;
        self.builder.constant(Tensor::from_reals(DataType::F32, array))
    }

    pub(super) fn cast(&mut self, to: DataType) -> Result<usize> {
        let (x, value) = (self.input(0), &self.builder.graph.values[self.input(0)]);
        let from = value.data_type;
        if from == to {
            return Ok(x);
        }
        ensure_supported!(
            !(is_byte(from) && is_byte(to)) || value.constant.is_some(),
            "it cannot cast activations from {from} to {to}"
        );
        let map = if is_float(from) && !is_float(to) { Map::unary(Function::Truncate, [0.0; 2]) } else { Map::copy() };
        self.builder.map(Map { ends_in_cast: true, ..map }, &[x], to)
    }

    pub(super) fn quantize(&mut self, axis: i64, output_type: Option<DataType>) -> Result<usize> {
        let (x, (all, axis)) = (self.floats()?, self.quantizations(axis)?);
        let own = self.constant(2)?.map(|zero_points| zero_points.data_type).or(output_type).unwrap_or(DataType::U8);
        ensure_input!(
            output_type.is_none_or(|stated| stated == own),
            "its output_dtype is not {own}, its zero point's type"
        );
        ensure_supported!(is_byte(own), "it quantizes only to i8 and u8, and not to {own}");
        if let [Quantization { scale, zero_point }] = all[..] {
            return self.builder.map(Map::unary(Function::Quantize, [scale, zero_point]), &[x], own);
        }
        let [scales, zero_points] = self.scales_and_zero_points(&all, axis)?;
        let steps = self.builder.map(Map::binary(Function::Quantize), &[x, scales], DataType::F32)?;
        self.builder.map(Map::binary(Function::Add), &[steps, zero_points], own)
    }

    pub(super) fn dequantize(&mut self, axis: i64, output_type: Option<DataType>) -> Result<usize> {
        let (x, (all, axis)) = (self.input(0), self.quantizations(axis)?);
        let (from, own) = (self.builder.data_type(x), output_type.unwrap_or(self.builder.data_type(self.input(1))));
        ensure_input!(!is_float(from) && is_float(own), "it must turn integers into floats, but has {from} and {own}");
        let zero_type = self.optional(2).map_or(from, |zero_points| self.builder.data_type(zero_points));
        ensure_input!(zero_type == from, "its input holds {from}, but its zero point {zero_type}");
        let y = if let [quantization] = all[..] {
            self.builder.map(Map::dequantize(quantization), &[x], own)?
        } else {
            let [scales, zero_points] = self.scales_and_zero_points(&all, axis)?;
            let steps = self.builder.map(Map::binary(Function::Subtract), &[x, zero_points], DataType::F32)?;
            self.builder.map(Map::binary(Function::Multiply), &[steps, scales], own)?
        };
        let values = &mut self.builder.graph.values;
        let stored = values[x].constant.clone().filter(|_| is_byte(from));
        values[y].quantized = stored.map(|values| Quantized { values, quantizations: all, axis });
        Ok(y)
    }

    /// One for all values, or one for each index along an axis, and that axis.
    fn quantizations(&self, stated_axis: i64) -> Result<(Vec<Quantization>, usize)> {
        let (shape, scales) = (self.shape(0), self.known(self.input(1))?.list::<f32>());
        let zero_points = self.constant(2)?.map_or(vec![0.0; scales.len()], |tensor| tensor.list());
        let axis = if scales.len() == 1 { 0 } else { axis(stated_axis, shape.len())? };
        ensure_input!(
            zero_points.len() == scales.len() && (scales.len() == 1 || self.shape(1) == [shape[axis]]),
            "{} scales and {} zero points do not suit axis {axis} of shape {shape:?}",
            scales.len(),
            zero_points.len()
        );
        Ok((
            scales.into_iter().zip(zero_points).map(|(scale, zero_point)| Quantization { scale, zero_point }).collect(),
            axis,
        ))
    }

    fn scales_and_zero_points(&mut self, all: &[Quantization], axis: usize) -> Result<[usize; 2]> {
        let later_axes = self.shape(0).len() - 1 - axis;
        let (scales, zero_points) = all.iter().map(|own| (f64::from(own.scale), f64::from(own.zero_point))).unzip();
        Ok([self.along(scales, later_axes)?, self.along(zero_points, later_axes)?])
    }
}
