//! Where a model dequantizes, computes and quantizes again, computes on the bytes instead.

use crate::conv::Activation;
use crate::dynamic::DataType;
use crate::network::graph::map::Quantization;
use crate::network::graph::nodes::{Before, Node};
use crate::network::graph::operation::{Integers, Layer, Operation, Pool};
use crate::network::model::function::Function;
use crate::network::model::operator::Reduction;

/// A bias in floats is rounded to steps of the sum only if that moves an output by less than this part of its step.
const MOST_BIAS_ROUNDING: f64 = 0.01;

/// The node before a quantization that only it reads, and that quantization.
fn quantized<'a>(before: &'a Before<'_>, node: &Node) -> Option<(&'a Node, Quantization)> {
    Some((before.sole_producer(node.inputs[0])?, before.quantization(node).filter(|own| own.is_regular())?))
}

pub(super) fn layer(before: &Before<'_>, node: &Node) -> Option<Node> {
    let (producer, output) = quantized(before, node)?;
    let Operation::Layer(layer) = &producer.operation else { return None };
    let sources = producer.inputs.iter().map(|&input| before.dequantizer(input).filter(|(_, own)| own.is_regular()));
    let sources = sources.collect::<Option<Vec<_>>>()?;
    let (inputs, own_type) =
        (Vec::from_iter(sources.iter().map(|(source, _)| source.inputs[0])), before.values[node.output].data_type);
    if inputs.get(1).is_some_and(|&residual| before.values[residual].data_type != own_type) {
        return None;
    }
    let integers = Integers { input: sources[0].1, output, residual: sources.get(1).map(|(_, own)| *own) };
    let operation = Operation::Layer(Box::new(in_integers(layer, integers, own_type)?));
    let fused = Node { origins: producer.origins.clone(), operation, inputs, output: node.output }.and(node);
    Some(fused)
}

fn in_integers(layer: &Layer, integers: Integers, output_type: DataType) -> Option<Layer> {
    let (mut quantized, mut bias, Integers { input, output, .. }) =
        (layer.quantized.clone()?, layer.bias.clone(), integers);
    for ((weights, factor), bias) in quantized.quantizations.iter_mut().zip(&layer.factors).zip(&mut bias) {
        weights.scale = (f64::from(weights.scale) * factor) as f32;
        let step = f64::from(input.scale * weights.scale);
        let steps = (*bias / step).round();
        let is_exact = (steps * step - *bias).abs() <= MOST_BIAS_ROUNDING * f64::from(output.scale);
        let has_multiplier = weights.is_regular() && (input.scale * weights.scale / output.scale).is_normal();
        *bias = (is_exact && has_multiplier && steps.abs() <= i32::MAX.into()).then_some(steps)?;
    }
    // Quantizing keeps the order of values, so it can come before a clamp.
    let [least, greatest] = if output_type == DataType::I8 { [-128.0, 127.0] } else { [0.0, 255.0] };
    let bound = |bound: f64| {
        Function::Quantize.apply(bound as f32, output.scale, output.zero_point).clamp(least, greatest).into()
    };
    let activation = match layer.activation {
        Activation::Clamp(low, high) => Activation::Clamp(bound(low), bound(high)),
        own @ (Activation::None | Activation::LeakyRelu(_)) => own,
        _ => return None,
    };
    Some(Layer { bias, activation, quantized: Some(quantized), integers: Some(integers), ..layer.clone() })
}

/// An operation that only picks values gives the same bytes, if both sides have one quantization.
pub(super) fn movement(before: &Before<'_>, node: &Node) -> Option<Node> {
    let (producer, output) = quantized(before, node)?;
    let only_picks = match &producer.operation {
        Operation::Reshape | Operation::Transpose(_) | Operation::Slice(_) | Operation::Concat { .. } => true,
        Operation::Pool(Pool { reduction, .. }) | Operation::Reduce { reduction, .. } => *reduction == Reduction::Max,
        Operation::Resample(resample) => resample.per_output == 1 && resample.taps.iter().all(|tap| tap.index >= 0),
        Operation::Layer(_) | Operation::Map(_) => false,
    };
    let bytes = |&input: &usize| {
        let source = before.dequantizer(input).filter(|(_, own)| only_picks && *own == output)?.0.inputs[0];
        (before.values[source].data_type == before.values[node.output].data_type).then_some(source)
    };
    let inputs = producer.inputs.iter().map(bytes).collect::<Option<_>>()?;
    Some(Node { inputs, output: node.output, ..producer.clone() }.and(node))
}
