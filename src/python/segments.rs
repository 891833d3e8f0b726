//! PSDs, and the segments that a search loads.

use clathra::gw;
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::call::call;
use crate::device::Device;
use crate::errors::parse;
use crate::strain::Strain;

fn columns(rows: &PyReadonlyArray2<'_, f64>) -> [Vec<f64>; 2] {
    [0, 1].map(|column| rows.as_array().column(column).to_vec())
}

#[pyclass(frozen, module = "clathra._core")]
pub struct Psd(gw::Psd);

#[pymethods]
impl Psd {
    #[new]
    fn new(values: PyReadonlyArray1<'_, f64>, delta_f: f64) -> PyResult<Self> {
        let (py, values) = (values.py(), values.as_slice()?);
        call(py, || gw::Psd::new(values, delta_f)).map(Self)
    }

    /// Each row has a frequency and a value.
    #[staticmethod]
    fn from_table(rows: PyReadonlyArray2<'_, f64>, bins: usize, delta_f: f64, f_low: f64) -> PyResult<Self> {
        let [frequencies, values] = columns(&rows);
        call(rows.py(), || gw::Psd::from_table(&frequencies, &values, bins, delta_f, f_low)).map(Self)
    }

    fn values<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_slice(py, self.0.values())
    }

    fn interpolate(&self, py: Python<'_>, delta_f: f64) -> PyResult<Self> {
        call(py, || self.0.interpolate(delta_f)).map(Self)
    }

    fn truncate(&self, device: &Bound<'_, Device>, seconds: f64, f_low: f64, truncation: &str) -> PyResult<Self> {
        let (py, truncation, device) = (device.py(), parse(device.py(), truncation)?, device.get());
        call(py, || self.0.truncate(device, seconds, f_low, truncation)).map(Self)
    }
}

#[pyclass(frozen, module = "clathra._core")]
pub struct Welch(gw::Welch);

#[pymethods]
impl Welch {
    #[new]
    fn new(py: Python<'_>, length: f64, stride: f64, average: &str, segments: Option<usize>) -> PyResult<Self> {
        let settings = gw::Welch::new(length, stride).average(parse(py, average)?);
        Ok(Self(segments.into_iter().fold(settings, gw::Welch::segments)))
    }

    fn estimate(&self, device: &Bound<'_, Device>, strain: &Strain) -> PyResult<Psd> {
        let (py, device) = (device.py(), device.get());
        call(py, || self.0.estimate(device, &strain.0)).map(Psd)
    }
}

#[pyclass(frozen, module = "clathra._core")]
pub struct PsdSource(gw::PsdSource);

#[pymethods]
impl PsdSource {
    #[staticmethod]
    fn welch(settings: &Welch) -> Self {
        Self(gw::PsdSource::Welch(settings.0))
    }

    /// Each row has a frequency and a value.
    #[staticmethod]
    fn table(rows: PyReadonlyArray2<'_, f64>) -> Self {
        let [frequencies, values] = columns(&rows);
        Self(gw::PsdSource::Table { frequencies, values })
    }

    #[staticmethod]
    fn fixed(psd: &Psd) -> Self {
        Self(gw::PsdSource::Fixed(psd.0.clone()))
    }
}

#[pyclass(frozen, module = "clathra._core")]
pub struct Segmentation(gw::Segmentation);

#[pymethods]
impl Segmentation {
    #[new]
    fn new(
        py: Python<'_>,
        length: f64,
        pads: [f64; 2],
        trigger_times: [Option<f64>; 2],
        inverse_length: Option<f64>,
        truncation: &str,
    ) -> PyResult<Self> {
        let ([start, end], truncation) = (trigger_times, parse(py, truncation)?);
        let settings = gw::Segmentation::new(length, pads[0], pads[1]).trigger_times(start, end);
        Ok(Self(inverse_length.into_iter().fold(settings, |settings, length| settings.truncation(length, truncation))))
    }

    fn apply(&self, device: &Bound<'_, Device>, strain: &Strain, source: &PsdSource, f_low: f64) -> PyResult<Segments> {
        let (py, device) = (device.py(), device.get());
        call(py, || self.0.apply(device, &strain.0, &source.0, f_low)).map(Segments)
    }
}

#[pyclass(frozen, module = "clathra._core")]
pub struct Segments(pub gw::Segments);

#[pymethods]
impl Segments {
    fn searched_times(&self) -> (f64, f64) {
        let times = self.0.searched_times();
        (times.start, times.end)
    }

    /// The PSDs, and the index of each segment's.
    fn psds<'py>(&self, py: Python<'py>) -> (Vec<Bound<'py, PyArray1<f64>>>, Vec<usize>) {
        let psds = self.0.psds().iter().map(|psd| PyArray1::from_slice(py, psd.values())).collect();
        (psds, self.0.segments().iter().map(|segment| segment.psd).collect())
    }
}
