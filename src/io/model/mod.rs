//! Atomic models: PDB, mmCIF and small-molecule CIF.

mod chemistry;
pub(crate) mod choice;
mod formats;
mod geometry;
mod occupancy;
pub(crate) mod read;
pub(crate) mod structure;
mod symmetry;
