//! Cartesian axes, and searches for neighbouring atoms.

pub(crate) mod bloom;
pub(crate) mod frame;
pub(crate) mod grid;
