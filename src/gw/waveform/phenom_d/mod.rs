//! IMRPhenomD, a model of the inspiral, merger and ringdown of two black holes.
//!
//! Husa et al., Phys. Rev. D 93, 044006 (2016); Khan et al., Phys. Rev. D 93, 044007 (2016).

pub(super) mod amplitude;
pub(super) mod fits;
pub(super) mod phase;
mod remnant;

/// u at the model's end.
pub(super) const END: f64 = 0.2;
