//! The records and tags of each format.

mod macromolecule;
pub(crate) mod mmcif;
pub(crate) mod pdb;
mod pdb_record;
mod site_columns;
pub(crate) mod small_molecule;
pub(crate) mod truncation;
