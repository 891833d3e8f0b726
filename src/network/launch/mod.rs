//! Builds a schedule's kernels and memory, and runs it.

mod choice;
mod cpu_sequence;
mod gpu_sequence;
mod grid;
mod layer;
pub(super) mod map;
pub(super) mod plan;
mod pool;
mod ports;
mod resample;
mod sequence;
mod steps;
pub(super) mod weights;
pub(super) mod workspace;
