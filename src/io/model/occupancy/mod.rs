//! How much each atom counts: special positions, symmetry and NCS copies, and ensembles.

pub(crate) mod copies;
pub(crate) mod ensemble;
pub(crate) mod multiplicity;
pub(crate) mod ncs;
pub(crate) mod notation;
mod rounding;
mod stated;
