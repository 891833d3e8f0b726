//! Runs a whole convolutional network, such as `io::read_onnx` reads from an ONNX file.
//!
//! [`Network`] is the algorithm and a [`Model`] its operand. It is pinned to the [`Shapes`] of the model's inputs.
//! The manual's page `docs/network.md` has an example, and lists the operators.

// Only the reader of ONNX files makes a model.
#![cfg_attr(not(feature = "io"), allow(dead_code))]

mod algorithm;
mod graph;
mod infer;
mod launch;
mod model;
mod passes;
mod schedule;
mod shapes;
#[cfg(test)]
mod tests;

pub use algorithm::{Math, Network, run};
pub use launch::plan::Plan;
pub use launch::workspace::Timing;
pub use model::definition::{Dimension, Model, Port};
pub use shapes::Shapes;

#[cfg(feature = "io")]
pub(crate) use model::{
    attributes::Attribute,
    description::{Description, NodeDescription},
    tensor::{Tensor, data_type_of_code},
};
