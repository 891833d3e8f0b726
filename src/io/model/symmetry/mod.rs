//! The space group that a file means, from its operations, symbols and atoms.

pub(crate) mod cif_crystal;
pub(crate) mod evidence;
pub(crate) mod space_group;
