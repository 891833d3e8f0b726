//! Structure factors and their gradients by direct summation. `cl/xray/layout.h` explains the method and its terms:
//! images, mates, runs, tiles and slots.

pub(super) mod algorithm;
mod batches;
mod gradients;
mod images;
pub(super) mod method;
pub(super) mod plan;
pub(super) mod problem;
mod programs;
mod runs;
mod sum;
pub(super) mod upload;
