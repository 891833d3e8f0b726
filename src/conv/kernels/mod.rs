//! One file for each kernel in `cl/conv`. `plan` or `plans` proposes its sizes for a layer. `recipe` turns sizes, which
//! a caller may have changed, into a program and a launch, or gives `None` if the kernel cannot take them.

pub(super) mod arrange;
mod chunk_source;
pub(super) mod depthwise;
pub(super) mod depthwise_dots;
pub(super) mod depthwise_planes;
pub(super) mod depthwise_rows;
pub(super) mod direct;
pub(super) mod dot;
pub(super) mod dots;
pub(super) mod implicit_gemm;
pub(super) mod layers;
pub(super) mod narrow_groups;
pub(super) mod pad;
mod patch;
pub(super) mod pixels;
pub(super) mod plan;
pub(super) mod recipe;
pub(super) mod tiles;
pub(super) mod vectors;
pub(super) mod warpgroups;
pub(super) mod winograd;
