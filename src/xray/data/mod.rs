//! Measured diffraction data.

pub(crate) mod observations;
