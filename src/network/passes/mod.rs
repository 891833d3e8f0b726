//! The passes that rewrite a graph. Each keeps its outputs, up to the rounding of floats.

mod chains;
mod concat;
mod fold;
mod fuse;
mod quantized;

use super::graph::nodes::Graph;

/// With `halves`, the graph will run in `f16`.
pub(super) fn optimize(graph: &mut Graph, halves: bool) {
    graph.rewrite(fold::pad);
    graph.rewrite(|before, node| {
        fold::affine(before, node, halves)
            .or_else(|| fuse::residual(before, node))
            .or_else(|| fuse::activation(before, node))
    });
    graph.rewrite(|before, node| quantized::layer(before, node).or_else(|| quantized::movement(before, node)));
    graph.rewrite(|before, node| chains::dequantize(before, node).or_else(|| chains::join(before, node)));
    // An activation of several nodes is one chain only now.
    graph.rewrite(fuse::activation);
    graph.rewrite(concat::extend);
}
