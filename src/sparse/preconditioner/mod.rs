//! The preconditioners.

pub(crate) mod choice;
pub(crate) mod multigrid;
pub(crate) mod operator;
