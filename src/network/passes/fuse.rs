//! Fuses into a layer the residual and the activation after it, which its kernel applies as it stores.

use crate::conv::Activation;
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
    let step = node.map()?.only_step().filter(|step| step.input.is_none())?;
    let activation = match (step.function, step.constants) {
        (Function::Clamp, [low, high]) if low <= high => Activation::Clamp(low.into(), high.into()),
        (Function::LeakyRelu, [slope, _]) if slope.is_finite() => Activation::LeakyRelu(slope),
        _ => return None,
    };
    let (producer, layer) = open_layer(before, node, 0)?;
    let operation = Operation::Layer(Box::new(Layer { activation, ..layer.clone() }));
    Some(Node { operation, output: node.output, ..producer.clone() }.and(node))
}
