//! Atoms and their form factors.

pub(crate) mod atom;
pub(crate) mod gradient;
pub(crate) mod parameters;
pub(crate) mod scattering;
pub(crate) mod site;
pub(crate) mod species;
