//! One file for each kernel in `cl/conv`: its limits, its sizes and its source.

pub(crate) mod chunks;
pub(crate) mod implicit_gemm;
pub(crate) mod pixels;
pub(crate) mod plan;
pub(crate) mod recipe;
pub(crate) mod vectors;
pub(crate) mod winograd;
