//! Whole networks from ONNX models.

use std::path::PathBuf;

use clathra::dynamic::AnyArray;
use clathra::network::{self, Dimension, Port};
use clathra::{Base, Pinned, Resident, io};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::any_array::{borrow, borrow_mut, into_numpy};
use crate::call::{InTurn, call};
use crate::device::Device;
use crate::errors::parse;

#[derive(IntoPyObject)]
enum Length {
    Fixed(usize),
    Named(String),
}

/// The name, the type in Rust's spelling, the shape, and whether it is a parameter.
type PortFields = (String, String, Option<Vec<Option<Length>>>, bool);
/// The nodes, the operators, the plan, the type in Rust's spelling, and the seconds.
type TimingFields = (Vec<String>, Vec<String>, String, String, f64);

fn fields(port: &Port) -> PortFields {
    let length = |dimension: &Dimension| match dimension {
        Dimension::Fixed(length) => Some(Length::Fixed(*length)),
        Dimension::Named(name) => Some(Length::Named(name.clone())),
        _ => None,
    };
    let shape = port.shape.as_ref().map(|shape| shape.iter().map(length).collect());
    (port.name.clone(), port.data_type.to_string(), shape, port.is_parameter)
}

/// Does `work` on the arrays without the GIL.
fn with_inputs<R: Send>(
    py: Python<'_>,
    device: &clathra::Device,
    inputs: &[Bound<'_, PyAny>],
    work: impl FnOnce(&[AnyArray<'_>]) -> clathra::Result<R> + Send,
) -> PyResult<R> {
    let borrowed = inputs.iter().map(|input| borrow(device, input)).collect::<PyResult<Vec<_>>>()?;
    let arrays = Vec::from_iter(borrowed.iter().map(|input| input.any()));
    call(py, || work(&arrays))
}

#[pyclass(frozen, module = "clathra._core")]
pub struct Network(Base<Resident<network::Network>>);

#[pymethods]
impl Network {
    /// `model` is a file's path or its content.
    #[new]
    fn new(device: &Device, model: &Bound<'_, PyAny>, math: &str) -> PyResult<Self> {
        let (py, content) = (model.py(), model.cast::<PyBytes>().ok().map(|content| content.as_bytes()));
        let path: PathBuf = if content.is_some() { PathBuf::new() } else { model.extract()? };
        let settings = network::Network::new().math(parse(py, math)?);
        call(py, || {
            let model = content.map_or_else(|| io::read_onnx(path), io::decode_onnx)?;
            Base::new(device, settings)?.load(&model).map(Self)
        })
    }

    /// The inputs and the outputs.
    fn ports(&self) -> (Vec<PortFields>, Vec<PortFields>) {
        let model = self.0.model();
        (model.inputs().iter().map(fields).collect(), model.outputs().iter().map(fields).collect())
    }

    /// With the best plan, or with the one of this name.
    fn pin(&self, py: Python<'_>, inputs: Vec<Bound<'_, PyAny>>, plan: Option<&str>) -> PyResult<PinnedNetwork> {
        let pinned = with_inputs(py, self.0.device(), &inputs, |inputs| {
            let Some(name) = plan else { return self.0.pin(inputs) };
            let named = self.0.plans(inputs)?.into_iter().find(|own| own.to_string() == name);
            self.0.pin_with(inputs, named.ok_or_else(|| clathra::Error::InvalidInput(format!("no plan is `{name}`")))?)
        })?;
        let output_shapes = pinned.outputs().iter().map(|output| output.shape().into()).collect();
        Ok(PinnedNetwork { device: pinned.device().clone(), pinned: InTurn::new(pinned), output_shapes })
    }
}

#[pyclass(frozen, module = "clathra._core")]
pub struct PinnedNetwork {
    device: clathra::Device,
    pinned: InTurn<Base<Pinned<network::Network>>>,
    #[pyo3(get)]
    output_shapes: Vec<Vec<usize>>,
}

#[pymethods]
impl PinnedNetwork {
    /// Gives the outputs with these numbers, as new NumPy arrays.
    fn run<'py>(
        &self,
        py: Python<'py>,
        inputs: Vec<Bound<'py, PyAny>>,
        numbers: Vec<usize>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let outputs = with_inputs(py, &self.device, &inputs, |inputs| {
            self.pinned.with(|pinned| {
                let all = pinned.run(inputs)?;
                AnyArray::all_to_host(&Vec::from_iter(numbers.iter().map(|&number| all[number].view())))
            })
        })?;
        outputs.into_iter().map(|output| into_numpy(py, output)).collect()
    }

    /// Each of `outputs` is the number of one of the model's, and the array for it.
    fn run_into(
        &self,
        py: Python<'_>,
        inputs: Vec<Bound<'_, PyAny>>,
        outputs: Vec<(usize, Bound<'_, PyAny>)>,
    ) -> PyResult<()> {
        let mut arrays =
            outputs.iter().map(|(_, array)| borrow_mut(&self.device, array)).collect::<PyResult<Vec<_>>>()?;
        let fillers =
            Vec::from_iter(outputs.iter().zip(&mut arrays).map(|((number, _), array)| (*number, array.filler())));
        with_inputs(py, &self.device, &inputs, |inputs| {
            self.pinned.with(|pinned| {
                let results = pinned.run(inputs)?;
                fillers.into_iter().try_for_each(|(number, fill)| fill(&results[number]))
            })
        })
    }

    fn profile(&self, py: Python<'_>, inputs: Vec<Bound<'_, PyAny>>) -> PyResult<Vec<TimingFields>> {
        let profile =
            with_inputs(py, &self.device, &inputs, |inputs| self.pinned.with(|pinned| pinned.profile(inputs)))?;
        let fields = |row: network::Timing| {
            (row.nodes, row.operators, row.plan, row.data_type.to_string(), row.time.as_secs_f64())
        };
        Ok(profile.into_iter().map(fields).collect())
    }
}
