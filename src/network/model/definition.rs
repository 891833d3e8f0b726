//! A checked model.

use std::fmt;
use std::sync::Arc;

use super::operator::Operator;
use super::tensor::Tensor;
use crate::dynamic::DataType;

/// A network's graph and weights, on the host. Every operator and attribute in it is supported. Clones are cheap.
#[derive(Clone)]
pub struct Model(pub(crate) Arc<Definition>);

/// An input or an output of a [`Model`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Port {
    /// Its name in the model.
    pub name: String,
    /// The type of its elements.
    pub data_type: DataType,
    /// Its axes, if the model states them.
    pub shape: Option<Vec<Dimension>>,
    /// Whether it is an input whose values are fixed by `pin`, and not only its shape: weights, or integers such as a
    /// shape or indices.
    pub is_parameter: bool,
}

/// The length of an axis, as a model states it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dimension {
    /// Only this length will do.
    Fixed(usize),
    /// Any length, which the model calls by this name.
    Named(String),
    /// Any length.
    Any,
}

impl fmt::Display for Dimension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(length) => write!(f, "{length}"),
            Self::Named(name) => f.write_str(name),
            Self::Any => f.write_str("?"),
        }
    }
}

pub(crate) struct Definition {
    /// The inputs are the first values.
    pub(crate) inputs: Vec<Port>,
    pub(crate) outputs: Vec<Port>,
    pub(crate) output_values: Vec<usize>,
    pub(crate) constants: Vec<(usize, Tensor)>,
    /// Only those that an output needs, each after those that it reads.
    pub(crate) nodes: Vec<Node>,
    /// For each value, whether it can differ between two pins.
    pub(crate) depends_on_inputs: Vec<bool>,
}

pub(crate) struct Node {
    pub(crate) name: String,
    pub(crate) operator_name: String,
    pub(crate) operator: Operator,
    pub(crate) inputs: Vec<Option<usize>>,
    pub(crate) outputs: Vec<usize>,
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} `{}`", self.operator_name, self.name)
    }
}

impl Model {
    /// The inputs, in the order in which a run takes them. Weights that the file lists as inputs too are left out.
    pub fn inputs(&self) -> &[Port] {
        &self.0.inputs
    }

    /// The outputs, in the order in which a run gives them.
    pub fn outputs(&self) -> &[Port] {
        &self.0.outputs
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut model = f.debug_struct("Model");
        model.field("inputs", &self.inputs()).field("outputs", &self.outputs()).finish_non_exhaustive()
    }
}
