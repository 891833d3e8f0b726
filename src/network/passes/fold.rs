//! Folds into a layer the zero padding before it, and the batch norms, scales and biases after it.

use half::f16;

use crate::conv::Activation;
use crate::dynamic::DataType;
use crate::network::graph::nodes::{Before, Node};
use crate::network::graph::operation::Operation;
use crate::network::model::function::Function;

pub(super) fn pad(before: &Before<'_>, node: &Node) -> Option<Node> {
    let (Operation::Layer(layer), padder) = (&node.operation, before.producer(node.inputs[0])?) else { return None };
    let Operation::Resample(resample) = &padder.operation else { return None };
    let shape = &before.values[padder.inputs[0]].shape;
    let [first, last] =
        resample.zero_padding(shape[resample.axis]).filter(|_| !layer.is_dense && resample.axis >= 2)?;
    let (mut layer, axis) = (layer.clone(), resample.axis + 2 - shape.len());
    layer.window.pads[axis] += first;
    layer.window.pads[axis + 2] += last;
    Some(Node { operation: Operation::Layer(layer), inputs: padder.inputs.clone(), ..node.clone() }.and(padder))
}

/// Arithmetic with a constant for each filter. With `halves`, weights will be stored in `f16` whatever their type.
pub(super) fn affine(before: &Before<'_>, node: &Node, halves: bool) -> Option<Node> {
    let (step, producer) = (node.map()?.only_step()?, before.sole_producer(node.inputs[0])?);
    let Operation::Layer(layer) = &producer.operation else { return None };
    let [given, wanted] = [producer.output, node.output].map(|value| &before.values[value]);
    let is_last = producer.inputs.len() == 1 && layer.activation == Activation::None;
    if !is_last || (given.data_type, &given.shape) != (wanted.data_type, &wanted.shape) {
        return None;
    }
    let constants = match step.input {
        None => vec![step.constants[0].into()],
        Some(input) => {
            let (constant, axes) = (before.values[node.inputs[input]].constant.as_ref()?, given.shape.len());
            let from_end = axes - 1 - layer.channel_axis(axes);
            let mut lengths = constant.shape().iter().rev().enumerate();
            lengths.all(|(axis, &length)| length == 1 || axis == from_end).then(|| constant.list::<f64>())?
        }
    };
    let mut layer = layer.clone();
    for (filter, &y) in (0..layer.bias.len()).zip(constants.iter().cycle()) {
        let (factor, shift) = match step.function {
            Function::Add => (1.0, y),
            Function::Subtract => (1.0, -y),
            Function::SubtractFrom => (-1.0, y),
            Function::Multiply => (y, 0.0),
            Function::Divide => (1.0 / y, 0.0),
            _ => return None,
        };
        // Infinite weights of both signs would sum to NaN.
        layer.factors[filter] *= Some(factor).filter(|factor: &f64| factor.is_finite())?;
        layer.bias[filter] = layer.bias[filter] * factor + shift;
    }
    if matches!(step.function, Function::Multiply | Function::Divide) {
        // Weights far below the largest may be subnormal, but the largest must keep its digits, and a margin.
        let (least, greatest) = match halves || given.data_type == DataType::F16 {
            true => (16.0 * f64::from(f16::MIN_POSITIVE), f16::MAX.into()),
            false => (16.0 * f64::from(f32::MIN_POSITIVE), f32::MAX.into()),
        };
        (least..=greatest).contains(&layer.largest_weight()).then_some(())?;
    }
    Some(Node { operation: Operation::Layer(layer), output: node.output, ..producer.clone() }.and(node))
}
