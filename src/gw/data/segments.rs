//! What a search loads: the spectra of overlapping segments, and their PSDs.

use std::ops::Range;

use num_complex::Complex64;

use super::psd::Psd;

/// Where a segment lies in the strain.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Segment {
    /// The strain's sample at which it begins.
    pub first_sample: usize,
    /// The samples in which triggers are sought, counted from its beginning.
    pub searched: Range<usize>,
    /// Its PSD's place in [`Segments::psds`]. It is 0 in a bare layout.
    pub psd: usize,
}

/// At least one segment, in order of time. The searched ranges follow each other without a gap or an overlap.
///
/// The spectra are finite. The PSDs are positive from the bin of `f_low` to below N / 2, and may be infinite.
#[derive(Clone, Debug, PartialEq)]
pub struct Segments {
    pub(super) segments: Vec<Segment>,
    pub(super) length: usize,
    pub(super) sample_rate: f64,
    pub(super) start_time: f64,
    pub(super) f_low: f64,
    pub(super) start_pad: f64,
    pub(super) searched_times: Range<f64>,
    pub(super) psds: Vec<Psd>,
    /// A row for each segment.
    pub(super) spectra: Vec<Complex64>,
}

impl Segments {
    /// The layout.
    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    /// N, the samples in each segment. It is even, and the FFT takes it.
    pub fn length(&self) -> usize {
        self.length
    }

    /// Samples a second.
    pub fn sample_rate(&self) -> f64 {
        self.sample_rate
    }

    /// The Hz between the bins of the spectra and the PSDs.
    pub fn delta_f(&self) -> f64 {
        self.sample_rate / self.length as f64
    }

    /// The GPS time of the strain's first sample.
    pub fn start_time(&self) -> f64 {
        self.start_time
    }

    /// The low-frequency cutoff. Its bin is at least 1, and below N / 2.
    pub fn f_low(&self) -> f64 {
        self.f_low
    }

    /// The seconds of strain that a segment has at least, before its searched range.
    pub fn start_pad(&self) -> f64 {
        self.start_pad
    }

    /// The GPS times that the segments search together.
    pub fn searched_times(&self) -> Range<f64> {
        self.searched_times.clone()
    }

    /// The PSDs, of N / 2 + 1 bins each, in the order of their first use.
    pub fn psds(&self) -> &[Psd] {
        &self.psds
    }

    /// The first N / 2 + 1 bins of a segment's DFT, divided by the sample rate.
    ///
    /// # Panics
    /// If there is no such segment.
    pub fn spectrum(&self, segment: usize) -> &[Complex64] {
        let bins = self.length / 2 + 1;
        &self.spectra[segment * bins..][..bins]
    }
}
