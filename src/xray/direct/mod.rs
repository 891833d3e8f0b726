//! Structure factors and their gradients by direct summation.

pub(crate) mod batches;
pub(crate) mod gradients;
pub(crate) mod images;
pub(crate) mod plan;
pub(crate) mod problem;
pub(crate) mod programs;
pub(crate) mod reflections;
pub(crate) mod runs;
pub(crate) mod sum;
pub(crate) mod upload;
