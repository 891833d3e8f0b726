//! The CIF syntax: blocks of tagged values and loops. It knows no dictionary.

pub(crate) mod block;
pub(crate) mod parse;
mod tokens;
