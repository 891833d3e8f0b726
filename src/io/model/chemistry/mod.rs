//! What an atom is: its element, its anomalous terms and the atom that it rides on.

pub(crate) mod atom_names;
pub(crate) mod dispersion;
pub(crate) mod formula;
pub(crate) mod labels;
pub(crate) mod riding;
