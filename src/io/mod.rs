//! File formats: NumPy arrays, sparse matrices, time and frequency series, atomic models, reflections, maps and
//! ONNX networks.
//!
//! Any input may be gzipped, whatever its name. Text may have a byte-order mark and any kind of line ending. An error
//! names the file and, where there is one, the line.

mod ccp4_map;
mod cif;
mod file;
mod model;
mod npy;
mod observations;
mod onnx;
mod reflections;
mod series;
mod sparse;
mod table;

pub use ccp4_map::write_ccp4_map;
pub use file::read_text;
pub use model::choice::{Copies, Ensemble, Frame, ModelChoice, Occupancies};
pub use model::read::read_model;
pub use model::structure::{Model, Selection};
pub use npy::{NpyArray, NumberKind, read_npy, write_any_npy, write_npy, write_npz};
pub use observations::choice::DataChoice;
pub use observations::measured::MeasuredData;
pub use observations::read::read_observations;
pub use onnx::read::{decode_onnx, read_onnx};
pub use reflections::list::ReflectionList;
pub use reflections::mtz_writer::Mtz;
pub use reflections::read::{ReflectionChoice, read_reflection_values, read_reflections};
pub use series::frequency::{FrequencySeries, common_delta_f, read_frequency_series};
pub use series::time::{TimeSeries, read_batch, read_time_series};
pub use sparse::matrix::Matrix;
pub use sparse::matrix_market::{read_matrix_market, write_matrix_market};
pub use sparse::read::{read_matrix, read_vector, read_vectors};
pub use sparse::vectors::{Vector, Vectors};
