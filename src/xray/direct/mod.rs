//! Structure factors and their gradients by direct summation. `cl/xray/layout.h` explains the method and its terms:
//! images, mates, runs, tiles and slots.

mod batches;
pub(super) mod combined;
mod gradient_slabs;
mod gradients;
mod images;
pub(super) mod method;
mod parameters;
pub(super) mod plan;
pub(super) mod problem;
pub(super) mod programs;
mod runs;
mod segments;
pub(super) mod structure;
mod subset;
mod sum;
pub(super) mod upload;
