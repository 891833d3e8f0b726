//! Strain and its conditioning.

use clathra::gw::{self, Autogating, Gate};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::call::call;
use crate::device::Device;

/// Each has a time, a half-width and a taper.
type Gates = Vec<[f64; 3]>;

fn to_gates(rows: &Gates) -> Vec<Gate> {
    rows.iter().map(|&[time, width, taper]| Gate::new(time, width, taper)).collect()
}

#[pyclass(frozen, module = "clathra._core")]
pub struct Strain(pub gw::Strain);

#[pymethods]
impl Strain {
    #[new]
    fn new(samples: PyReadonlyArray1<'_, f64>, sample_rate: f64, start_time: f64) -> PyResult<Self> {
        let (py, samples) = (samples.py(), samples.as_slice()?);
        call(py, || gw::Strain::new(samples, sample_rate, start_time)).map(Self)
    }

    fn samples<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_slice(py, self.0.samples())
    }

    fn high_pass(&self, py: Python<'_>, frequency: f64) -> PyResult<Self> {
        call(py, || self.0.high_pass(frequency)).map(Self)
    }

    fn resample(&self, py: Python<'_>, sample_rate: f64) -> PyResult<Self> {
        call(py, || self.0.resample(sample_rate)).map(Self)
    }

    fn resample_butterworth(&self, py: Python<'_>, sample_rate: f64) -> PyResult<Self> {
        call(py, || self.0.resample_butterworth(sample_rate)).map(Self)
    }

    fn gate(&self, py: Python<'_>, gates: Gates) -> PyResult<Self> {
        call(py, || self.0.gate(&to_gates(&gates))).map(Self)
    }

    fn find_glitches(
        &self,
        device: &Bound<'_, Device>,
        threshold: f64,
        cluster: f64,
        pad: f64,
        f_low: f64,
    ) -> PyResult<Vec<f64>> {
        let (py, device, settings) = (device.py(), device.get(), Autogating::new(threshold).cluster(cluster).pad(pad));
        Ok(call(py, || settings.find(device, &self.0, f_low, 0.0))?.iter().map(|gate| gate.time).collect())
    }
}

#[pyclass(frozen, module = "clathra._core")]
pub struct Conditioning(gw::Conditioning);

#[pymethods]
impl Conditioning {
    /// `autogating` is the window for clustering, the gates' half-width and taper, and the pad.
    #[new]
    fn new(
        pad: f64,
        high_pass: Option<f64>,
        sample_rate: Option<f64>,
        gates: Gates,
        threshold: Option<f64>,
        autogating: [f64; 4],
        iterations: usize,
    ) -> Self {
        let autogating = threshold.map(|threshold| {
            let [cluster, width, taper, pad] = autogating;
            Autogating::new(threshold).cluster(cluster).width(width).taper(taper).pad(pad).max_iterations(iterations)
        });
        let settings = gw::Conditioning::new().pad(pad).gates(to_gates(&gates));
        let settings = high_pass.into_iter().fold(settings, gw::Conditioning::high_pass);
        let settings = sample_rate.into_iter().fold(settings, gw::Conditioning::sample_rate);
        Self(autogating.into_iter().fold(settings, gw::Conditioning::autogating))
    }

    fn apply(&self, device: &Bound<'_, Device>, strain: &Strain) -> PyResult<(Strain, Gates)> {
        let (py, device) = (device.py(), device.get());
        let (strain, gates) = call(py, || self.0.apply(device, &strain.0))?;
        Ok((Strain(strain), gates.iter().map(|gate| [gate.time, gate.width, gate.taper]).collect()))
    }
}
