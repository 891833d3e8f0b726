//! Adds nodes to a graph. It works out each output's shape, and folds a node whose inputs are constants.

use super::constants::fold;
use super::map::Map;
use super::nodes::{Graph, Node, Value};
use super::operation::{Operation, Resample};
use crate::Result;
use crate::driver::ensure_host_room;
use crate::dynamic::DataType;
use crate::network::model::function::Function;
use crate::network::model::operator::Reduction;
use crate::network::model::tensor::{Tensor, is_float, is_for_device};

/// Kernels index with 32 bits, and add small offsets.
const MOST_VALUES: usize = (1 << 31) - (1 << 16);
/// The most that `cl/network/map.cl` takes.
pub(crate) const MOST_AXES: usize = 8;

#[derive(Default)]
pub(crate) struct Builder {
    pub(crate) graph: Graph,
    /// The model's node that is being added.
    pub(crate) origin: usize,
}

/// The number of values of this shape, if a value can have it.
pub(crate) fn checked_len(shape: &[usize]) -> Result<usize> {
    ensure_supported!(shape.len() <= MOST_AXES, "a value may have at most {MOST_AXES} axes, but has {}", shape.len());
    let len = shape.iter().fold(1usize, |len, &length| len.saturating_mul(length.max(1)));
    ensure_supported!(
        len <= MOST_VALUES,
        "shape {shape:?} has about 2^31 values or more; use a smaller batch or image"
    );
    Ok(shape.iter().product())
}

/// The shape that NumPy would broadcast both to.
pub(crate) fn broadcast(a: &[usize], b: &[usize]) -> Result<Vec<usize>> {
    let axes = a.len().max(b.len());
    let length = |shape: &[usize], axis: usize| (axis + shape.len()).checked_sub(axes).map_or(1, |own| shape[own]);
    let common = |axis| match (length(a, axis), length(b, axis)) {
        (1, other) | (other, 1) => Ok(other),
        (one, other) if one == other => Ok(one),
        _ => Err(invalid!("the shapes {a:?} and {b:?} cannot be broadcast together")),
    };
    (0..axes).map(common).collect()
}

impl Builder {
    pub(crate) fn shape(&self, value: usize) -> Vec<usize> {
        self.graph.values[value].shape.clone()
    }

    pub(crate) fn data_type(&self, value: usize) -> DataType {
        self.graph.values[value].data_type
    }

    /// A value that no node gives.
    pub(crate) fn value(&mut self, data_type: DataType, shape: Vec<usize>) -> Result<usize> {
        checked_len(&shape)?;
        self.graph.values.push(Value { data_type, shape, constant: None, quantized: None });
        Ok(self.graph.values.len() - 1)
    }

    pub(crate) fn constant(&mut self, tensor: Tensor) -> Result<usize> {
        let value = self.value(tensor.data_type, tensor.shape().into())?;
        self.graph.values[value].constant = Some(tensor);
        Ok(value)
    }

    pub(crate) fn push(
        &mut self,
        operation: Operation,
        inputs: &[usize],
        own: DataType,
        shape: Vec<usize>,
    ) -> Result<usize> {
        let len = checked_len(&shape)?;
        let constants: Option<Vec<_>> =
            inputs.iter().map(|&input| self.graph.values[input].constant.as_ref()).collect();
        if let Some(constants) = constants {
            ensure_host_room(len * 2 * size_of::<f64>(), format_args!("a constant of shape {shape:?}"))?;
            if let Some(tensor) = fold(&operation, &constants, own, &shape)? {
                return self.constant(tensor);
            }
        }
        for data_type in inputs.iter().map(|&input| self.data_type(input)).chain([own]) {
            ensure_supported!(
                is_for_device(data_type),
                "{data_type} is supported only for shapes, indices and constants"
            );
        }
        let output = self.value(own, shape)?;
        self.graph.nodes.push(Node { origins: vec![self.origin], operation, inputs: inputs.into(), output });
        Ok(output)
    }

    /// A node whose output has its one input's type.
    pub(crate) fn keeping_type(&mut self, operation: Operation, x: usize, shape: Vec<usize>) -> Result<usize> {
        self.push(operation, &[x], self.data_type(x), shape)
    }

    pub(crate) fn map(&mut self, map: Map, inputs: &[usize], data_type: DataType) -> Result<usize> {
        let shape = inputs.iter().try_fold(Vec::new(), |shape, &input| broadcast(&shape, &self.shape(input)))?;
        self.push(Operation::Map(map), inputs, data_type, shape)
    }

    pub(crate) fn unary(&mut self, function: Function, constants: [f32; 2], x: usize) -> Result<usize> {
        self.map(Map::unary(function, constants), &[x], self.data_type(x))
    }

    /// The output has the type of x. A constant goes second if it can, and a single one into the step itself.
    pub(crate) fn binary(&mut self, function: Function, x: usize, y: usize) -> Result<usize> {
        let (data_type, values) = (self.data_type(x), &self.graph.values);
        let (function, x, y) = match function.reversed() {
            Some(reversed) if values[x].constant.is_some() && values[y].constant.is_none() => (reversed, y, x),
            _ => (function, x, y),
        };
        let is_single = |y: &&Tensor| y.len() == 1 && y.shape().len() <= values[x].shape.len() && is_float(y.data_type);
        match values[y].constant.as_ref().filter(is_single) {
            Some(y) => self.map(Map::unary(function, [y.list()[0], 0.0]), &[x], data_type),
            None => self.map(Map::binary(function), &[x, y], data_type),
        }
    }

    pub(crate) fn expand(&mut self, x: usize, shape: &[usize]) -> Result<usize> {
        let (own, shape) = (self.shape(x), broadcast(&self.shape(x), shape)?);
        if own == shape { Ok(x) } else { self.keeping_type(Operation::Map(Map::copy()), x, shape) }
    }

    pub(crate) fn reduce(&mut self, reduction: Reduction, x: usize, axes: Vec<usize>) -> Result<usize> {
        self.reduce_as(self.data_type(x), reduction, x, axes)
    }

    pub(crate) fn reduce_as(
        &mut self,
        own: DataType,
        reduction: Reduction,
        x: usize,
        axes: Vec<usize>,
    ) -> Result<usize> {
        let mut shape = self.shape(x);
        axes.iter().for_each(|&axis| shape[axis] = 1);
        self.push(Operation::Reduce { reduction, axes }, &[x], own, shape)
    }

    pub(crate) fn resample(&mut self, resample: Resample, x: usize) -> Result<usize> {
        let mut shape = self.shape(x);
        shape[resample.axis] = resample.taps.len() / resample.per_output;
        self.keeping_type(Operation::Resample(resample), x, shape)
    }

    pub(crate) fn reshape(&mut self, x: usize, shape: Vec<usize>) -> Result<usize> {
        let own = self.shape(x);
        ensure_input!(checked_len(&shape)? == checked_len(&own)?, "shape {own:?} cannot become {shape:?}");
        if own == shape { Ok(x) } else { self.keeping_type(Operation::Reshape, x, shape) }
    }

    /// `axes` must be a permutation.
    pub(crate) fn transpose(&mut self, x: usize, axes: &[usize]) -> Result<usize> {
        let shape = self.shape(x);
        self.keeping_type(Operation::Transpose(axes.into()), x, axes.iter().map(|&axis| shape[axis]).collect())
    }

    /// `count` values along one axis, which must lie within it.
    pub(crate) fn slice(&mut self, x: usize, axis: usize, range: (usize, isize), count: usize) -> Result<usize> {
        let mut shape = self.shape(x);
        let mut ranges = vec![(0, 1); shape.len()];
        if (range, count) == (ranges[axis], shape[axis]) {
            return Ok(x);
        }
        (ranges[axis], shape[axis]) = (range, count);
        self.keeping_type(Operation::Slice(ranges), x, shape)
    }
}
