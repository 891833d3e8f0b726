//! Structure factors and their gradients by direct summation. `cl/xray/layout.h` explains the method and its terms:
//! images, mates, runs, tiles and slots.

pub(super) mod algorithm;
mod batches;
mod combined;
mod gradient_slabs;
mod gradients;
mod images;
pub(super) mod method;
mod parameters;
pub(super) mod plan;
pub(super) mod problem;
mod programs;
mod runs;
mod subset;
mod sum;
pub(super) mod upload;
