//! Measured diffraction data.

mod average;
pub(super) mod equivalents;
mod french_wilson;
pub(crate) mod measurements;
pub(crate) mod observations;
mod posterior;
