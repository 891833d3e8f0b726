//! A search for compact binaries in gravitational-wave strain, with the steps and the answers of `pycbc_inspiral`.

mod data;
mod waveform;

pub use data::{
    Autogating, Average, Conditioning, Gate, Psd, PsdSource, Segment, Segmentation, Segments, Strain, Truncation, Welch,
};
pub use waveform::{Approximant, Template, waveforms};
