//! File formats: NumPy arrays, sparse matrices, time and frequency series, atomic models and lists of reflections.
//!
//! Any input may be gzipped, whatever its name. Text may have a byte-order mark and any kind of line ending. An error
//! names the file and, where there is one, the line.

mod cif;
mod file;
mod model;
mod npy;
mod reflections;
mod series;
mod sparse;

pub use file::read_text;
pub use model::*;
pub use npy::{NpyArray, NumberKind, read_npy, write_npy};
pub use reflections::*;
pub use series::*;
pub use sparse::*;
