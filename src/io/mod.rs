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
pub use model::{Copies, Ensemble, Frame, Model, ModelChoice, Selection, read_model};
pub use npy::{NpyArray, NumberKind, read_npy, write_npy};
pub use reflections::{Mtz, ReflectionChoice, ReflectionList, read_reflection_values, read_reflections};
pub use series::{FrequencySeries, TimeSeries, common_delta_f, read_batch, read_frequency_series, read_time_series};
pub use sparse::{
    Matrix, Vector, Vectors, read_matrix, read_matrix_market, read_vector, read_vectors, write_matrix_market,
};
