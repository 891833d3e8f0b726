//! A model for one set of input shapes, in a few kinds of operation. Every value has its type and shape.

pub(super) mod builder;
mod constants;
pub(super) mod map;
pub(super) mod nodes;
pub(super) mod operation;
