//! Checks what a file states, and numbers its values.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::attributes::{Attribute, Attributes};
use super::definition::{Definition, Dimension, Model, Node, Port};
use super::operator::{Operator, Resize};
use super::order::topological;
use super::parse::{OPSETS, Parsed, parse};
use super::tensor::{Tensor, is_for_device};
use crate::Result;
use crate::dynamic::DataType;

/// An element type, or a phrase for one that is not supported, and any shape.
type Stated = (Result<DataType, String>, Option<Vec<Dimension>>);

/// What a file states, before any check.
#[derive(Default)]
pub(crate) struct Description {
    pub(crate) opset: i64,
    pub(crate) inputs: Vec<(String, Stated)>,
    pub(crate) outputs: Vec<(String, Stated)>,
    pub(crate) constants: Vec<(String, Result<Tensor, String>)>,
    pub(crate) nodes: Vec<NodeDescription>,
}

/// An empty name stands for an input or an output that is left out.
#[derive(Default)]
pub(crate) struct NodeDescription {
    pub(crate) name: String,
    /// With its domain, if that is not ONNX's own.
    pub(crate) operator: String,
    pub(crate) attributes: Vec<(String, Attribute)>,
    pub(crate) inputs: Vec<String>,
    pub(crate) outputs: Vec<String>,
}

impl Model {
    /// A graph that is not well formed is invalid input. All that is not supported is listed in one error.
    pub(crate) fn new(description: Description) -> Result<Self> {
        let Description { opset, inputs, outputs, constants, mut nodes } = description;
        ensure_supported!(
            OPSETS.contains(&opset),
            "the model has opset {opset}, but only {} to {} are supported; convert it with onnx.version_converter",
            OPSETS.start(),
            OPSETS.end()
        );
        ensure_input!(!outputs.is_empty(), "the model has no outputs");
        let mut values = Values::default();
        let constant_names: HashSet<_> = constants.iter().map(|(name, _)| name.clone()).collect();
        let mut ports = Vec::new();
        for (name, stated) in inputs.into_iter().filter(|(name, _)| !constant_names.contains(name)) {
            values.define(&name, None)?;
            ports.push(values.port("input", name, stated));
        }
        let mut tensors = Vec::new();
        for (name, tensor) in constants {
            tensors.push((values.define(&name, None)?, tensor));
        }
        for (index, node) in nodes.iter_mut().enumerate() {
            if node.name.is_empty() {
                node.name = node.outputs.first().cloned().unwrap_or_default();
            }
            for name in node.outputs.iter().filter(|name| !name.is_empty()) {
                values.define(name, Some(index))?;
            }
        }
        let output_values = outputs.iter().map(|(name, _)| values.find(name)).collect::<Result<Vec<_>>>()?;
        let order = values.order(&nodes, &output_values)?;
        let outputs = outputs.into_iter().map(|(name, stated)| values.port("output", name, stated)).collect();

        let mut is_read = vec![false; values.producers.len()];
        let read = order.iter().flat_map(|&index| &nodes[index].inputs).filter_map(|name| values.numbers.get(name));
        read.chain(&output_values).for_each(|&value| is_read[value] = true);
        let mut constants = Vec::new();
        for (value, tensor) in tensors.into_iter().filter(|(value, _)| is_read[*value]) {
            match tensor {
                Ok(tensor) => constants.push((value, tensor)),
                Err(what) => _ = values.unusable.insert(value, what),
            }
        }
        let mut checked = Vec::new();
        for index in order {
            checked.extend(values.node(std::mem::take(&mut nodes[index]), opset, &is_read, &mut constants)?);
        }
        let mut depends_on_inputs: Vec<_> = (0..values.producers.len()).map(|value| value < ports.len()).collect();
        for node in &mut checked {
            if let Operator::MatMul { has_weights_first } = &mut node.operator {
                *has_weights_first =
                    matches!(node.inputs[..], [Some(a), Some(b)] if !depends_on_inputs[a] && depends_on_inputs[b]);
            }
            let depends = node.inputs.iter().flatten().any(|&input| depends_on_inputs[input]);
            node.outputs.iter().for_each(|&output| depends_on_inputs[output] = depends);
        }
        values.find_parameters(&checked, &mut ports);
        let list = values.faults.iter().map(|(what, places)| format!("\n  {what}: {}", places.join(", ")));
        ensure_supported!(values.faults.is_empty(), "the model uses what is not supported:{}", String::from_iter(list));

        let definition =
            Definition { inputs: ports, outputs, output_values, constants, nodes: checked, depends_on_inputs };
        Ok(Self(Arc::new(definition)))
    }
}

/// The values' numbers, and what was found unsupported so far.
#[derive(Default)]
struct Values {
    numbers: HashMap<String, usize>,
    /// The node that gives each value.
    producers: Vec<Option<usize>>,
    /// The constants of unsupported types.
    unusable: HashMap<usize, String>,
    /// Each unsupported thing, with the places that use it.
    faults: BTreeMap<String, Vec<String>>,
}

impl Values {
    fn unnamed(&mut self, producer: Option<usize>) -> usize {
        self.producers.push(producer);
        self.producers.len() - 1
    }

    fn define(&mut self, name: &str, producer: Option<usize>) -> Result<usize> {
        let value = self.unnamed(producer);
        ensure_input!(self.numbers.insert(name.into(), value).is_none(), "the value `{name}` is defined twice");
        Ok(value)
    }

    fn find(&self, name: &str) -> Result<usize> {
        self.numbers.get(name).copied().ok_or_else(|| invalid!("the value `{name}` is used, but nothing defines it"))
    }

    fn refuse(&mut self, what: String, place: &str) {
        self.faults.entry(what).or_default().push(format!("`{place}`"));
    }

    fn port(&mut self, kind: &str, name: String, (data_type, shape): Stated) -> Port {
        let data_type = data_type.unwrap_or_else(|what| {
            self.refuse(format!("an {kind} with {what}"), &name);
            DataType::F32
        });
        Port { name, data_type, shape, is_parameter: false }
    }

    fn order(&self, nodes: &[NodeDescription], outputs: &[usize]) -> Result<Vec<usize>> {
        let producer = |name: &String| self.producers[*self.numbers.get(name)?];
        let sources: Vec<_> = nodes.iter().map(|node| node.inputs.iter().filter_map(producer).collect()).collect();
        topological(&sources, outputs.iter().filter_map(|&value| self.producers[value]).collect())
            .map_err(|node| invalid!("the graph has a cycle, on which node `{}` depends", nodes[node].name))
    }

    /// `None` if the operator is not supported.
    fn node(
        &mut self,
        NodeDescription { name, operator: operator_name, attributes, inputs, outputs }: NodeDescription,
        opset: i64,
        is_read: &[bool],
        constants: &mut Vec<(usize, Tensor)>,
    ) -> Result<Option<Node>> {
        let mut attributes = Attributes::new(attributes);
        let Some(Parsed { operator, inputs: allowed, former_attributes }) =
            parse(&operator_name, opset, &mut attributes)
        else {
            self.refuse(format!("the operator {operator_name}"), &name);
            return Ok(None);
        };
        let find = |name: &String| (!name.is_empty()).then(|| self.find(name)).transpose();
        let (mut inputs, mut outputs) = (
            inputs.iter().map(find).collect::<Result<Vec<_>>>()?,
            outputs.iter().map(find).collect::<Result<Vec<_>>>()?,
        );
        let required = if *allowed.end() == usize::MAX { inputs.len() } else { *allowed.start() };
        ensure_input!(
            allowed.contains(&inputs.len()) && inputs[..required].iter().all(Option::is_some),
            "{operator_name} `{name}` has {} inputs, which that operator cannot take at opset {opset}",
            inputs.iter().flatten().count()
        );
        if let (Operator::Resize(Resize { scales_input: 2, .. }), Some(region)) = (&operator, inputs.get_mut(1)) {
            // Only `tf_crop_and_resize` reads it, and it may be a double.
            *region = None;
        }
        inputs.iter().flatten().filter_map(|input| self.unusable.get(input)).for_each(|what| attributes.refuse(what));
        if !matches!(operator, Operator::Split { .. }) {
            // A batch norm with more outputs is being trained, even if nothing reads them.
            let counts = |&output: &usize| is_read[output] || matches!(operator, Operator::BatchNormalization { .. });
            if outputs.split_off(1).iter().flatten().any(counts) {
                attributes.refuse("more than one output");
            }
        }
        for fault in attributes.into_faults() {
            self.refuse(format!("{operator_name} with {fault}"), &name);
        }
        for tensor in former_attributes {
            let constant = tensor.map(|tensor| (self.unnamed(None), tensor));
            inputs.push(constant.as_ref().map(|(value, _)| *value));
            constants.extend(constant);
        }
        let outputs = outputs.into_iter().map(|output| output.unwrap_or_else(|| self.unnamed(None))).collect();
        Ok(Some(Node { name, operator_name, operator, inputs, outputs }))
    }

    /// Follows the values that the host needs back to the model's inputs.
    fn find_parameters(&mut self, nodes: &[Node], inputs: &mut [Port]) {
        let mut needed_by: Vec<Option<&Node>> = vec![None; self.producers.len()];
        for node in nodes.iter().rev().filter(|node| !matches!(node.operator, Operator::Shape { .. })) {
            let mut reader = node.outputs.iter().find_map(|&output| needed_by[output]);
            if let Some(Node { operator_name, name, .. }) = reader.take_if(|_| !node.operator.folds()) {
                self.refuse(format!("{operator_name} with weights or sizes that the network computes"), name);
            }
            for (place, input) in node.inputs.iter().enumerate().filter_map(|(place, input)| Some((place, (*input)?))) {
                needed_by[input] = needed_by[input].or(reader).or(node.operator.needs_values_of(place).then_some(node));
            }
        }
        for (input, reader) in inputs.iter_mut().zip(needed_by) {
            input.is_parameter = reader.is_some() || !is_for_device(input.data_type);
        }
    }
}
