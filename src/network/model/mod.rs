//! A model as its file states it, checked: operators, constants, inputs and outputs.

pub(super) mod attributes;
pub(super) mod definition;
pub(super) mod description;
pub(super) mod function;
pub(super) mod operator;
mod order;
pub(super) mod parse;
pub(super) mod tensor;
