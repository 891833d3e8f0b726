//! A model against measured data: bulk solvent, scales, R factors, targets and maps.

pub(super) mod algorithm;
mod bins;
pub(super) mod columns;
mod grid;
mod kernels;
mod likelihood;
mod map;
mod mask;
mod model;
mod radii;
mod scales;
pub(super) mod settings;
mod shells;
pub(super) mod statistics;
