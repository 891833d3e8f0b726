//! File formats: NumPy arrays, Matrix Market, atomic models, lists of reflections and MTZ.
//!
//! Any input may be gzipped, whatever its name. Text may have a byte-order mark and any kind of line ending. An error
//! names the file and, where there is one, the line; remarks that are no error go to the `log` crate as warnings.

mod cif;
mod cif_crystal;
mod file;
mod matrix_market;
mod mmcif;
mod model;
mod mtz;
mod npy;
mod pdb;
mod reflection_table;
mod reflections;
mod shelx;
mod small_molecule;
mod vector;

pub use file::read_text;
pub use matrix_market::{Matrix, read_matrix_market, write_matrix_market};
pub use model::{Model, ModelChoice, read_model};
pub use mtz::Mtz;
pub use npy::{NpyArray, NumberKind, read_npy, write_npy};
pub use reflections::{ReflectionList, read_reflection_values, read_reflections};
pub use vector::{Vector, read_vector};
