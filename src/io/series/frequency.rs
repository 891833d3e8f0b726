//! Data, PSDs and templates for the matched filter.

use std::path::Path;

use ndarray::{Array1, Array2, Axis};
use num_complex::Complex;

use super::samples::{Samples, Wording};
use crate::{Real, Result, Value};

const WORDING: Wording = Wording { axis: "frequencies", remedy: "interpolate the values to the segment's bins" };
/// Two spacings that differ by less than this fraction agree, since people type about six digits.
const SPACING_TOLERANCE: f64 = 1e-5;

/// Values in evenly spaced bins from 0 Hz: one spectrum, or one spectrum a row.
#[derive(Debug)]
pub struct FrequencySeries(Samples);

/// Reads a plain `.npy` array, or what PyCBC's `FrequencySeries.save` writes as `.npy` or text: a column of evenly
/// spaced frequencies from 0 Hz, and a column of values or two of real and imaginary parts.
pub fn read_frequency_series(path: impl AsRef<Path>) -> Result<FrequencySeries> {
    let samples = Samples::read(path.as_ref(), &WORDING)?;
    if let Some(axis) = samples.axis.filter(|axis| axis.start.abs() > SPACING_TOLERANCE * axis.step) {
        return Err(samples.file().error(format!(
            "the column of frequencies must start at 0 Hz, but starts at {} Hz; {}",
            axis.start, WORDING.remedy
        )));
    }
    Ok(FrequencySeries(samples))
}

/// The distance between bins in Hz: `given`, or else what the files' columns of frequencies say. All must agree.
pub fn common_delta_f(given: Option<f64>, files: &[&FrequencySeries]) -> Result<f64> {
    let mut stated: Vec<_> = files.iter().filter_map(|series| Some((series.0.file(), series.0.axis?))).collect();
    stated.sort_by(|a, b| a.1.step_error.total_cmp(&b.1.step_error));
    let (delta_f, error, source) = match (given, stated.first()) {
        (Some(delta_f), _) => (delta_f, 0.0, "--delta-f, which can be left out, is".into()),
        (None, Some((file, axis))) => (axis.step, axis.step_error, format!("that of {} has", file.0.display())),
        (None, None) => {
            return Err(invalid!("no file has a column of frequencies, so give the bins' spacing, --delta-f"));
        }
    };
    for (file, axis) in stated {
        if (axis.step - delta_f).abs() > SPACING_TOLERANCE * axis.step + axis.step_error + error {
            let step = axis.step;
            return Err(
                file.error(format!("the column of frequencies has steps of {step} Hz, but {source} {delta_f} Hz"))
            );
        }
    }
    Ok(delta_f)
}

impl FrequencySeries {
    /// Whether the file is in single precision, so that `f32` loses nothing.
    pub fn is_single(&self) -> bool {
        self.0.is_single()
    }

    /// A segment's spectrum. Real numbers have no phase, and are refused.
    pub fn to_data<T: Real>(&self) -> Result<Array1<Complex<T>>>
    where
        Complex<T>: Value,
    {
        if !self.0.is_complex() {
            return Err(self.0.file().error(
                "the data must be a complex spectrum, but the file holds real numbers, as strain or a spectrum's \
                 magnitude would; pass the strain's Fourier transform, such as delta_t * numpy.fft.rfft(strain)",
            ));
        }
        self.to_vector()
    }

    /// A power spectral density.
    pub fn to_psd<T: Real + Value>(&self) -> Result<Array1<T>> {
        self.to_vector()
    }

    /// One template a row. A single spectrum is one row.
    pub fn to_templates<T: Real>(&self) -> Result<Array2<Complex<T>>>
    where
        Complex<T>: Value,
    {
        let array = self.0.to_array()?;
        let rows = if array.ndim() == 1 { array.insert_axis(Axis(0)) } else { array };
        rows.into_dimensionality().map_err(|_| self.wrong_shape("one row for each template"))
    }

    fn to_vector<T: Value>(&self) -> Result<Array1<T>> {
        let expected = "one spectrum, alone or beside a column of frequencies,";
        self.0.to_array()?.into_dimensionality().map_err(|_| self.wrong_shape(expected))
    }

    fn wrong_shape(&self, expected: &str) -> crate::Error {
        self.0.file().error(format!("{expected} was expected, but the shape is {:?}", self.0.shape()))
    }
}
