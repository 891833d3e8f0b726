//! Series for the peak finder.

use std::path::Path;

use ndarray::{ArrayD, Axis as ArrayAxis};
use num_complex::{Complex32, Complex64};

use super::axis::Axis;
use super::samples::{FEWEST_ROWS, Samples, Wording};
use crate::Result;
use crate::io::npy::read_npy;

const WORDING: Wording =
    Wording { axis: "times", remedy: "if each row of a .npy array is a series, use --batch (`read_batch` in Rust)" };

/// One series, or one series a row.
#[derive(Debug)]
pub struct TimeSeries {
    samples: Samples,
    /// Whether the caller has said that each row is a series.
    is_batch: bool,
}

/// Reads a plain `.npy` array, or what PyCBC's `TimeSeries.save` writes as `.npy` or text: a column of evenly spaced
/// times, and a column of values or two of real and imaginary parts.
pub fn read_time_series(path: impl AsRef<Path>) -> Result<TimeSeries> {
    Ok(TimeSeries { samples: Samples::read(path.as_ref(), &WORDING)?, is_batch: false })
}

/// Reads a `.npy` array as one series a row, even if its first column or row looks like times.
pub fn read_batch(path: impl AsRef<Path>) -> Result<TimeSeries> {
    Ok(TimeSeries { samples: Samples::plain(path.as_ref(), read_npy(&path)?), is_batch: true })
}

impl TimeSeries {
    /// The time of sample 0, if the file has times.
    pub fn start_time(&self) -> Option<f64> {
        self.samples.axis.map(|axis| axis.start)
    }

    /// The time between samples, if the file has times.
    pub fn delta_t(&self) -> Option<f64> {
        self.samples.axis.map(|axis| axis.step)
    }

    /// The samples as the peak finder takes them. One that is above `threshold` must fit in single precision.
    pub fn to_single(&self, threshold: f64) -> Result<ArrayD<Complex32>> {
        let underflowing = threshold.next_up()..f32::MIN_POSITIVE.into();
        if !self.samples.is_single() && threshold >= 0.0 && !underflowing.is_empty() {
            let magnitudes = self.samples.to_array::<Complex64>()?.into_iter().map(Complex64::norm);
            if let Some(largest) = magnitudes.filter(|magnitude| underflowing.contains(magnitude)).reduce(f64::max) {
                return Err(self.samples.file().error(format!(
                    "a sample of magnitude {largest:.1e} is above the threshold, but too small for single precision; \
                     scale the series and the threshold, or raise the threshold to {:e}",
                    f32::MIN_POSITIVE
                )));
            }
        }
        let series = self.samples.to_array()?;
        if !self.is_batch && self.starts_with_times(&series)? {
            return Err(self.samples.file().error(format!(
                "the first row rises evenly, as times do; transpose the array to make them a column, or, {}",
                WORDING.remedy
            )));
        }
        Ok(series)
    }

    /// Whether the columns of `TimeSeries.save` seem to have been saved as rows.
    fn starts_with_times(&self, series: &ArrayD<Complex32>) -> Result<bool> {
        let is_candidate = matches!(series.shape(), [2 | 3, (FEWEST_ROWS..)]) && {
            let first = series.index_axis(ArrayAxis(0), 0);
            first.iter().all(|value| value.im == 0.0) && first.iter().map(|value| value.re).is_sorted()
        };
        if !is_candidate {
            return Ok(false);
        }
        // GPS times need double precision.
        let exact = self.samples.to_array::<Complex64>()?;
        Ok(Axis::new(&Vec::from_iter(exact.index_axis(ArrayAxis(0), 0).iter().map(|value| value.re))).is_ok())
    }
}
