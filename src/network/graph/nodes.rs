//! The graph, and the means by which passes rewrite it.

use super::map::{Map, Quantization};
use super::operation::{Operation, Quantized};
use crate::dynamic::DataType;
use crate::network::model::function::Function;
use crate::network::model::tensor::{Tensor, is_byte};

#[derive(Clone, Debug)]
pub(crate) struct Value {
    pub(crate) data_type: DataType,
    pub(crate) shape: Vec<usize>,
    pub(crate) constant: Option<Tensor>,
    /// What a constant was dequantized from.
    pub(crate) quantized: Option<Quantized>,
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    /// The model's nodes that it stands for, in whole or in part.
    pub(crate) origins: Vec<usize>,
    pub(crate) operation: Operation,
    pub(crate) inputs: Vec<usize>,
    pub(crate) output: usize,
}

/// Nodes name values by their place in `values`, and come after the nodes that they read.
#[derive(Debug, Default)]
pub(crate) struct Graph {
    pub(crate) values: Vec<Value>,
    pub(crate) nodes: Vec<Node>,
    pub(crate) inputs: Vec<usize>,
    pub(crate) outputs: Vec<usize>,
}

impl Node {
    /// This node, now standing for `other` too.
    pub(crate) fn and(mut self, other: &Self) -> Self {
        self.origins.extend(&other.origins);
        self.origins.sort_unstable();
        self.origins.dedup();
        self
    }

    pub(crate) fn map(&self) -> Option<&Map> {
        if let Operation::Map(map) = &self.operation { Some(map) } else { None }
    }
}

/// The graph as a rewrite sees it from one node.
pub(crate) struct Before<'a> {
    pub(crate) values: &'a [Value],
    nodes: &'a [Node],
    producers: &'a [Option<usize>],
    readers: &'a [usize],
}

impl Before<'_> {
    pub(crate) fn producer(&self, value: usize) -> Option<&Node> {
        self.producers[value].map(|node| &self.nodes[node])
    }

    /// The earlier nodes that something still reads.
    pub(crate) fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|node| self.readers[node.output] > 0)
    }

    /// The producer of a value that is read once, and is no output.
    pub(crate) fn sole_producer(&self, value: usize) -> Option<&Node> {
        self.producer(value).filter(|_| self.readers[value] == 1)
    }

    /// The places among `node`'s inputs, that of the input which is computed last first.
    pub(crate) fn latest_first(&self, node: &Node) -> Vec<usize> {
        let mut places = Vec::from_iter(0..node.inputs.len());
        places.sort_by_key(|&place| std::cmp::Reverse(self.producers[node.inputs[place]]));
        places
    }

    /// The node that dequantizes bytes to `value` with one scale, and that scale.
    pub(crate) fn dequantizer(&self, value: usize) -> Option<(&Node, Quantization)> {
        let node = self.producer(value)?;
        let (map, [input, output]) = (node.map()?, [node.inputs[0], value].map(|own| &self.values[own]));
        let is_one = map.steps.is_empty() && is_byte(input.data_type) && !is_byte(output.data_type);
        (is_one && input.shape == output.shape).then(|| (node, map.quantizations[0]))
    }

    /// The scale of a node that quantizes with one.
    pub(crate) fn quantization(&self, node: &Node) -> Option<Quantization> {
        let step =
            node.map()?.only_step().filter(|step| step.function == Function::Quantize && step.input.is_none())?;
        let [scale, zero_point] = step.constants;
        is_byte(self.values[node.output].data_type).then_some(Quantization { scale, zero_point })
    }
}

impl Graph {
    /// Offers each node in turn to `rule`, which may give another with the same output, and is then asked again. Nodes
    /// that nothing reads any more are dropped.
    pub(crate) fn rewrite(&mut self, rule: impl Fn(&Before<'_>, &Node) -> Option<Node>) {
        let (mut readers, mut producers) = (self.prune(), vec![None::<usize>; self.values.len()]);
        for place in 0..self.nodes.len() {
            while let Some(node) = {
                let before = Before {
                    values: &self.values,
                    nodes: &self.nodes[..place],
                    producers: &producers,
                    readers: &readers,
                };
                rule(&before, &self.nodes[place])
            } {
                node.inputs.iter().for_each(|&input| readers[input] += 1);
                let mut released = std::mem::replace(&mut self.nodes[place], node).inputs;
                while let Some(value) = released.pop() {
                    readers[value] -= 1;
                    let unread = producers[value].filter(|_| readers[value] == 0);
                    released.extend(unread.into_iter().flat_map(|node| &self.nodes[node].inputs));
                }
            }
            producers[self.nodes[place].output] = Some(place);
        }
        self.prune();
    }

    /// Drops the nodes that no output needs, and counts each value's readers. An output counts as one.
    fn prune(&mut self) -> Vec<usize> {
        let mut readers = vec![0; self.values.len()];
        self.outputs.iter().for_each(|&output| readers[output] += 1);
        for node in self.nodes.iter().rev() {
            if readers[node.output] > 0 {
                node.inputs.iter().for_each(|&input| readers[input] += 1);
            }
        }
        self.nodes.retain(|node| readers[node.output] > 0);
        readers
    }
}
