//! Takes the model's nodes in turn.

use super::call::Call;
use crate::Result;
use crate::network::graph::builder::Builder;
use crate::network::graph::nodes::Graph;
use crate::network::model::definition::{Definition, Node};
use crate::network::model::operator::Operator;
use crate::network::model::tensor::Tensor;

/// What is known of one of the model's inputs when it is pinned.
#[derive(Clone)]
pub(crate) enum Known {
    Shape(Vec<usize>),
    Values(Tensor),
}

pub(crate) fn infer(model: &Definition, inputs: &[Known]) -> Result<Graph> {
    let (mut builder, mut values) = (Builder::default(), vec![0; model.depends_on_inputs.len()]);
    for (number, (port, input)) in model.inputs.iter().zip(inputs).enumerate() {
        let value = match input {
            Known::Shape(shape) => builder.value(port.data_type, shape.clone()),
            Known::Values(tensor) => builder.constant(tensor.clone()),
        };
        values[number] = value.map_err(|error| error.about(format_args!("the input `{}`", port.name)))?;
    }
    builder.graph.inputs = values[..inputs.len()].into();
    for (number, tensor) in &model.constants {
        values[*number] = builder.constant(tensor.clone())?;
    }
    for (origin, node) in model.nodes.iter().enumerate() {
        builder.origin = origin;
        let inputs = node.inputs.iter().map(|input| input.map(|number| values[number])).collect();
        let has_fixed_weights = matches!(node.inputs[..], [_, Some(weights), ..] if !model.depends_on_inputs[weights]);
        let outputs =
            add(Call { builder: &mut builder, inputs, has_fixed_weights }, node).map_err(|error| error.about(node))?;
        node.outputs.iter().zip(outputs).for_each(|(&number, value)| values[number] = value);
    }
    builder.graph.outputs = model.output_values.iter().map(|&number| values[number]).collect();
    for (port, &value) in model.outputs.iter().zip(&builder.graph.outputs) {
        let (name, stated, found) = (&port.name, port.data_type, builder.data_type(value));
        ensure_input!(found == stated, "the model states {stated} for its output `{name}`, but computes {found}");
    }
    Ok(builder.graph)
}

fn add(mut call: Call<'_>, node: &Node) -> Result<Vec<usize>> {
    let output = match &node.operator {
        Operator::Conv { window, groups } => call.conv(window, *groups),
        Operator::ConvTranspose { window, groups, output_padding, output_size } => {
            call.conv_transpose(window, *groups, output_padding, output_size)
        }
        &Operator::Gemm { alpha, beta, transposes } => call.gemm(alpha, beta, transposes),
        Operator::MatMul { has_weights_first: false } => call.mat_mul(),
        Operator::MatMul { has_weights_first: true } => call.mat_mul_from_left(),
        &Operator::BatchNormalization { epsilon } => call.batch_normalization(epsilon),
        Operator::Pool { reduction, window, rounds_up, counts_padding } => {
            call.pool(*reduction, window, *rounds_up, *counts_padding)
        }
        &Operator::GlobalPool(reduction) => call.global_pool(reduction),
        &Operator::Reduce { reduction, keeps_axes, no_axes_mean_all } => {
            call.reduce(reduction, keeps_axes, no_axes_mean_all)
        }
        &Operator::Softmax { axis, takes_later_axes } => call.softmax(axis, takes_later_axes),
        &Operator::Pad(mode) => call.pad(mode),
        Operator::Resize(resize) => call.resize(resize),
        &Operator::Unary(function, constants) => call.unary(function, constants),
        &Operator::Binary(function) => call.binary(function),
        Operator::Clip => call.clip(),
        &Operator::Cast(to) => call.cast(to),
        &Operator::Quantize { axis, output_type } => call.quantize(axis, output_type),
        &Operator::Dequantize { axis, output_type } => call.dequantize(axis, output_type),
        Operator::Dropout => call.dropout(),
        Operator::Identity => Ok(call.input(0)),
        &Operator::Reshape { allows_zero } => call.reshape(allows_zero),
        &Operator::Flatten { axis } => call.flatten(axis),
        Operator::Squeeze => call.squeeze(),
        Operator::Unsqueeze => call.unsqueeze(),
        Operator::Transpose(order) => call.transpose(order.as_deref()),
        &Operator::Concat { axis } => call.concat(axis),
        &Operator::Split { axis, count } => {
            let listed = node.outputs.len();
            ensure_input!(
                count.is_none_or(|count| count == listed),
                "num_outputs is not {listed}, the number of its outputs"
            );
            return call.split(axis, listed, count.is_some());
        }
        Operator::Slice => call.slice(),
        &Operator::Gather { axis } => call.gather(axis),
        Operator::Expand => call.expand(),
        &Operator::DepthToSpace { block, is_crd } => call.move_blocks(block, is_crd, true),
        &Operator::SpaceToDepth { block, is_crd } => call.move_blocks(block, is_crd, false),
        &Operator::Shape { start, end } => call.shape_of(start, end),
        Operator::Constant(tensor) => call.builder.constant(tensor.clone()),
        Operator::ConstantOfShape(value) => call.constant_of_shape(value),
    };
    Ok(vec![output?])
}
