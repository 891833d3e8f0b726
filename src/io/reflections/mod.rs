//! Lists of reflections: MTZ, structure-factor CIF, SHELX and tables.

pub(crate) mod ccp4_symmetry;
pub(crate) mod cif;
mod columns;
pub(crate) mod list;
pub(crate) mod mtz_file;
mod mtz_reader;
pub(crate) mod mtz_writer;
pub(crate) mod read;
mod shelx;
mod table;
