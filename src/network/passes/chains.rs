//! Joins element-wise nodes, so that one launch does several and nothing between them is stored.

use crate::dynamic::DataType;
use crate::network::graph::map::{Map, Step};
use crate::network::graph::nodes::{Before, Node};
use crate::network::graph::operation::Operation;
use crate::network::model::tensor::is_byte;

/// Reads bytes in place of their dequantized copy.
pub(super) fn dequantize(before: &Before<'_>, node: &Node) -> Option<Node> {
    let (mut map, mut inputs) = (node.map()?.clone(), node.inputs.clone());
    let (place, (source, quantization)) =
        (0..inputs.len()).find_map(|place| Some((place, before.dequantizer(inputs[place])?)))?;
    (inputs[place], map.quantizations[place]) = (source.inputs[0], quantization);
    Some(Node { operation: Operation::Map(map), inputs, ..node.clone() }.and(source))
}

/// Appends a node's steps to the chain that gives x, or y if its first function can be reversed.
pub(super) fn join(before: &Before<'_>, node: &Node) -> Option<Node> {
    let own = node.map()?;
    before.latest_first(node).into_iter().find_map(|place| {
        let producer = before.sole_producer(node.inputs[place])?;
        let (mut map, mut inputs) = (producer.map()?.clone(), producer.inputs.clone());
        let [between, last] = [producer.output, node.output].map(|value| &before.values[value]);
        let is_rounded = is_byte(between.data_type) || between.data_type == DataType::F16 && map.ends_in_cast;
        let mut steps = own.steps.clone();
        if place > 0 {
            let step = steps.first_mut().filter(|step| step.input == Some(place))?;
            *step = Step { function: step.function.reversed()?, input: Some(0), ..*step };
        }
        if is_rounded || between.shape != last.shape || steps.iter().any(|step| step.input == Some(place)) {
            return None;
        }
        map.ends_in_cast = own.ends_in_cast;
        for step in steps {
            let input = step.input.map(|input| add_input(&mut map, &mut inputs, node.inputs[input], own, input));
            map.steps.push(Step { input, ..step });
        }
        let fits = inputs.len() <= Map::MOST_INPUTS && map.steps.len() <= Map::MOST_STEPS;
        fits.then(|| Node { operation: Operation::Map(map), inputs, ..node.clone() }.and(producer))
    })
}

/// The place among `inputs` of a value, read as `reader` reads its input `place`.
fn add_input(map: &mut Map, inputs: &mut Vec<usize>, value: usize, reader: &Map, place: usize) -> usize {
    let quantization = reader.quantizations[place];
    (0..inputs.len()).find(|&own| (inputs[own], map.quantizations[own]) == (value, quantization)).unwrap_or_else(|| {
        inputs.push(value);
        map.quantizations.push(quantization);
        inputs.len() - 1
    })
}
