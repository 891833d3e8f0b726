//! From an ONNX file to a checked model.

use std::path::Path;

use prost::Message;
use prost::bytes::Bytes;

use super::messages::{AttributeProto, DimensionProto, ModelProto, NodeProto, ValueInfoProto};
use super::tensor;
use crate::io::file::File;
use crate::network::{Attribute, Description, Dimension, Model, NodeDescription, data_type_of_code};
use crate::{Error, Result};

/// Reads a network from an ONNX file, and any external weights from that file's folder.
///
/// A damaged file is [`Error::Parse`]. [`Error::Unsupported`] lists all operators, attributes and types that the model
/// needs and [`network`](crate::network) lacks, with their nodes.
pub fn read_onnx(path: impl AsRef<Path>) -> Result<Model> {
    let path = path.as_ref();
    decode(File(path).bytes()?.into(), Some(path)).map_err(|error| match error {
        Error::InvalidInput(message) => File(path).error(message),
        other => other.about(path.display()),
    })
}

/// Like [`read_onnx`], from the content of a file without external weights. Damage is [`Error::InvalidInput`].
pub fn decode_onnx(content: &[u8]) -> Result<Model> {
    decode(Bytes::copy_from_slice(content), None)
}

fn decode(content: Bytes, path: Option<&Path>) -> Result<Model> {
    ensure_input!(
        !content.starts_with(b"version https://git-lfs"),
        "this is a Git LFS pointer, and not the model; fetch that with `git lfs pull`"
    );
    ensure_input!(
        !content.starts_with(b"PK\x03\x04"),
        "this is a zip archive, as PyTorch's and Keras's own files are, and not an ONNX model; export or unpack it"
    );
    let damaged =
        |cause: &dyn std::fmt::Display| invalid!("this is no ONNX model, or it is damaged or truncated: {cause}");
    let model = ModelProto::decode(content).map_err(|error| damaged(&error))?;
    let graph = model.graph.ok_or_else(|| damaged(&"it has no graph"))?;
    ensure_input!(!model.opset_import.is_empty(), "{}", damaged(&"it names no opset"));
    let own_opset = model.opset_import.iter().find(|opset| is_own(&opset.domain));

    let mut constants = Vec::new();
    for tensor in graph.initializer {
        constants.push((tensor.name.clone(), tensor::decode(&tensor, path)?));
    }
    let sparse = graph.sparse_initializer.into_iter().filter_map(|sparse| sparse.values);
    constants.extend(sparse.map(|values| (values.name, Err("a sparse tensor".into()))));
    let ports = |all: Vec<ValueInfoProto>| {
        let port = |info: ValueInfoProto| match info.r#type.and_then(|own| own.tensor_type) {
            Some(own) => {
                let shape = own.shape.map(|shape| shape.dim.into_iter().map(dimension).collect());
                (info.name, (data_type_of_code(own.elem_type.into()), shape))
            }
            None => (info.name, (Err("a type that is no tensor".into()), None)),
        };
        all.into_iter().map(port).collect()
    };
    Model::new(Description {
        // A model without ONNX's own opset has only foreign operators, which are refused by name at any opset.
        opset: own_opset.map_or(21, |opset| opset.version),
        inputs: ports(graph.input),
        outputs: ports(graph.output),
        constants,
        nodes: graph.node.into_iter().map(|own| node(own, path)).collect::<Result<_>>()?,
    })
}

fn is_own(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

/// Some exporters write -1 for any length.
fn dimension(DimensionProto { dim_value, dim_param }: DimensionProto) -> Dimension {
    match dim_value.and_then(|length| length.try_into().ok()) {
        Some(length) => Dimension::Fixed(length),
        None if dim_param.is_empty() => Dimension::Any,
        None => Dimension::Named(dim_param),
    }
}

fn node(node: NodeProto, path: Option<&Path>) -> Result<NodeDescription> {
    Ok(NodeDescription {
        name: node.name,
        operator: if is_own(&node.domain) { node.op_type } else { format!("{}.{}", node.domain, node.op_type) },
        attributes: node.attribute.into_iter().map(|own| attribute(own, path)).collect::<Result<_>>()?,
        inputs: node.input,
        outputs: node.output,
    })
}

/// The numbers are those of `AttributeProto.AttributeType`.
fn attribute(own: AttributeProto, path: Option<&Path>) -> Result<(String, Attribute)> {
    let value = match (own.r#type, &own.t) {
        (1, _) => Attribute::Float(own.f),
        (2, _) => Attribute::Integer(own.i),
        (3, _) => Attribute::Text(String::from_utf8_lossy(&own.s).into()),
        (4, Some(tensor)) => tensor::decode(tensor, path)?.map_or_else(Attribute::Unsupported, Attribute::Tensor),
        (6, _) => Attribute::Floats(own.floats),
        (7, _) => Attribute::Integers(own.ints),
        (code, _) => Attribute::Unsupported(format!("an attribute of type {code}")),
    };
    Ok((own.name, value))
}
