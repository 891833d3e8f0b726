//! `clathra._core`, the extension module behind the Python package in the folder `clathra`.
//!
//! It only converts and calls. The package has checked the arguments' types, and passes arrays that are C-contiguous
//! and have the expected dtype. `clathra/_core.pyi` declares what is here.

mod any_array;
mod arrays;
mod call;
#[path = "../bin/clathra/main.rs"]
#[expect(dead_code, reason = "the package calls `run_with`, and not `main`")]
mod command;
mod conv;
mod device;
mod errors;
mod fft;
mod filter;
mod fmodel;
mod matrix;
mod model;
mod model_values;
mod network;
mod peaks;
mod search;
mod segments;
mod solver;
mod strain;
mod xray;

#[pyo3::pymodule]
mod _core {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        call::end_calls,
        conv::{Arithmetic, Convolution},
        device::{Device, list_devices},
        fft::{Fft, Fft3d, next_length},
        filter::{Bank, Filter},
        fmodel::{Data, FModel},
        matrix::{Matrix, Product},
        model::{Model, read_reflections},
        network::{Network, PinnedNetwork},
        peaks::Peaks,
        search::{Search, Templates, newsnr},
        segments::{Psd, PsdSource, Segmentation, Segments, Welch},
        solver::{Preconditioner, Solver},
        strain::{Conditioning, Strain},
        xray::{Scattering, StructureFactors},
    };

    /// Runs the command, and returns its exit status.
    #[pyfunction]
    fn run_command(py: Python<'_>, arguments: Vec<std::ffi::OsString>) -> u8 {
        py.detach(|| super::command::run_with(arguments))
    }

    /// Sends the library's log to `logging`. The command has a logger of its own, so this is not done on import.
    #[pyfunction]
    fn start_logging(py: Python<'_>) -> PyResult<()> {
        // Levels are not cached, so that a later `setLevel` counts. A second call changes nothing.
        let logger = pyo3_log::Logger::new(py, pyo3_log::Caching::Loggers)?;
        _ = logger.filter(log::LevelFilter::Off).filter_target("clathra".into(), log::LevelFilter::Debug).install();
        Ok(())
    }
}
