//! A search for compact binaries in gravitational-wave strain, with the steps and the answers of `pycbc_inspiral`.

mod data;
mod waveform;

pub use waveform::{Approximant, Template, waveforms};
