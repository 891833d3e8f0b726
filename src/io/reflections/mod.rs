//! Lists of reflections: MTZ, structure-factor CIF, SHELX and tables.

mod cif;
mod columns;
pub(crate) mod list;
mod mtz_reader;
pub(crate) mod mtz_writer;
pub(crate) mod read;
mod shelx;
mod table;
