//! Shortens concatenations, each of whose inputs takes a launch.

use crate::network::graph::nodes::{Before, Node};
use crate::network::graph::operation::Operation;

/// Starts from the longest earlier concatenation of its first inputs. DenseNet joins ever longer lists of features.
pub(super) fn extend(before: &Before<'_>, node: &Node) -> Option<Node> {
    let Operation::Concat { axis } = node.operation else { return None };
    let is_start = |earlier: &&Node| {
        matches!(earlier.operation, Operation::Concat { axis: own } if own == axis)
            && before.values[earlier.output].data_type == before.values[node.output].data_type
            && earlier.inputs.len() > 1
            && node.inputs.starts_with(&earlier.inputs)
    };
    let start = before.nodes().filter(is_start).max_by_key(|earlier| earlier.inputs.len())?;
    Some(Node { inputs: [&[start.output], &node.inputs[start.inputs.len()..]].concat(), ..node.clone() })
}
