//! From source text to a launched kernel.

#[macro_use]
pub(super) mod argument;
#[macro_use]
pub(super) mod source;

pub(super) mod compile;
mod compiler_check;
mod hopper;
pub(super) mod image;
mod includes;
pub(super) mod kernel;
pub(super) mod limits;
mod llvmpipe;
pub(super) mod parameter;
pub(super) mod prepared;
