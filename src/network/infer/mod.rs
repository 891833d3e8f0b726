//! The first pass: infers each value's shape, folds constants, and turns the model's operators into the graph's few
//! operations.

mod call;
mod dense;
mod element_wise;
mod images;
mod movement;
pub(super) mod pass;
mod resize;
mod transposed;
