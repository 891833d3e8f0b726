//! The peak finder.

use clathra::ndarray::IxDyn;
use clathra::num_complex::Complex32;
use clathra::peaks::{self, Shape, Thresholds};
use clathra::{Base, Pinned};
use numpy::PyArray1;
use pyo3::prelude::*;

use crate::arrays::Input;
use crate::call::{InTurn, call};
use crate::device::Device;
use crate::errors::parse;

type Column<'py, T> = Bound<'py, PyArray1<T>>;

#[pyclass(frozen, module = "clathra._core")]
pub struct Peaks {
    device: clathra::Device,
    pinned: InTurn<Base<Pinned<peaks::Peaks>>>,
}

#[pymethods]
impl Peaks {
    #[new]
    fn new(
        py: Python<'_>,
        device: &Device,
        shape: Vec<usize>,
        window: usize,
        mode: &str,
        range: [usize; 2],
    ) -> PyResult<Self> {
        let settings = peaks::Peaks::new().mode(parse(py, mode)?);
        let pinned =
            call(py, || Base::new(device, settings)?.pin(Shape::of(&shape, window)?.range(range[0]..range[1])))?;
        Ok(Self { device: pinned.device().clone(), pinned: InTurn::new(pinned) })
    }

    /// Each trigger's row, index and value.
    fn run<'py>(
        &self,
        series: &Bound<'py, PyAny>,
        thresholds: Vec<f64>,
    ) -> PyResult<(Column<'py, i64>, Column<'py, i64>, Column<'py, Complex32>)> {
        let (py, series) = (series.py(), Input::<Complex32, IxDyn>::new(&self.device, series)?);
        let series = series.get();
        let thresholds =
            if let [one] = thresholds[..] { Thresholds::All(one) } else { Thresholds::PerRow(&thresholds) };
        let found = call(py, || self.pinned.with(|pinned| pinned.run(series, thresholds)))?;
        Ok((
            PyArray1::from_iter(py, found.iter().map(|trigger| trigger.row as i64)),
            PyArray1::from_iter(py, found.iter().map(|trigger| trigger.index as i64)),
            PyArray1::from_iter(py, found.iter().map(|trigger| trigger.value)),
        ))
    }
}
