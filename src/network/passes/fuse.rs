//! Fuses into a layer the residual and the activation after it, which its kernel applies as it stores.

use crate::conv::Activation;
use crate::network::graph::map::{Map, Quantization};
use crate::network::graph::nodes::{Before, Node};
use crate::network::graph::operation::{Layer, Operation};
use crate::network::model::function::Function;

/// The layer that gives this input to `node` alone, has no activation yet, and could write `node`'s output.
fn open_layer<'a>(before: &'a Before<'_>, node: &Node, place: usize) -> Option<(&'a Node, &'a Layer)> {
    let producer = before.sole_producer(node.inputs[place])?;
    let Operation::Layer(layer) = &producer.operation else { return None };
    let wanted = &before.values[node.output];
    let is_alike = |&input: &usize| {
        (before.values[input].data_type, &before.values[input].shape) == (wanted.data_type, &wanted.shape)
    };
    (layer.activation == Activation::None && node.inputs.iter().all(is_alike)).then_some((producer, layer))
}

pub(super) fn residual(before: &Before<'_>, node: &Node) -> Option<Node> {
    node.map()?.only_step().filter(|step| step.function == Function::Add && step.input == Some(1))?;
    // The later layer takes it, so that the layers keep their order.
    before.latest_first(node).into_iter().find_map(|place| {
        let (producer, _) = open_layer(before, node, place).filter(|(producer, _)| producer.inputs.len() == 1)?;
        let inputs = vec![producer.inputs[0], node.inputs[1 - place]];
        Some(Node { inputs, output: node.output, ..producer.clone() }.and(node))
    })
}

pub(super) fn activation(before: &Before<'_>, node: &Node) -> Option<Node> {
    let activation = as_activation(node.map().filter(|map| map.quantizations == [Quantization::NONE])?)?;
    let (producer, layer) = open_layer(before, node, 0).filter(|(_, layer)| layer.integers.is_none())?;
    let operation = Operation::Layer(Box::new(Layer { activation, ..layer.clone() }));
    Some(Node { operation, output: node.output, ..producer.clone() }.and(node))
}

/// The activation that a chain with one input computes. Exporters spell hard swish in several ways.
fn as_activation(map: &Map) -> Option<Activation> {
    use Function::{Add, Clamp, Divide, HardSigmoid, HardSwish, LeakyRelu, Multiply, Sigmoid};
    // `None` stands for the chain's input.
    let steps =
        Vec::from_iter(map.steps.iter().map(|step| (step.function, step.input.is_none().then_some(step.constants))));
    let is_sixth = |factor: f32| (6.0 * factor - 1.0).abs() <= 2.0 * f32::EPSILON;
    let takes_sixth = |step: (Function, Option<[f32; 2]>)| match step {
        (Divide, Some([divisor, _])) => divisor == 6.0,
        (Multiply, Some([factor, _])) => is_sixth(factor),
        _ => false,
    };
    Some(match steps[..] {
        [(Clamp, Some([low, high]))] if low <= high => Activation::Clamp(low.into(), high.into()),
        [(LeakyRelu, Some([slope, _]))] if slope.is_finite() => Activation::LeakyRelu(slope),
        [(HardSigmoid, Some([slope, offset]))] if (slope * offset).is_finite() => {
            Activation::HardSigmoid(slope, offset)
        }
        [(Sigmoid, _)] => Activation::Sigmoid,
        [(Sigmoid, _), (Multiply, None)] => Activation::Silu,
        [(HardSwish, _)] => Activation::HardSwish,
        [(HardSigmoid, Some([slope, 0.5])), (Multiply, None)] if is_sixth(slope) => Activation::HardSwish,
        [(Add, Some([3.0, _])), (Clamp, Some([0.0, 6.0])), (Multiply, None), sixth]
        | [(Add, Some([3.0, _])), (Clamp, Some([0.0, 6.0])), sixth, (Multiply, None)]
            if takes_sixth(sixth) =>
        {
            Activation::HardSwish
        }
        _ => return None,
    })
}
