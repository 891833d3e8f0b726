//! Devices, and PyOpenCL's queues as devices.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use clathra::{Error, Properties, ocl};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::call::call;

static OPEN: Mutex<Vec<Weak<clathra::Device>>> = Mutex::new(Vec::new());

/// Waits for the work on every open device.
pub fn finish_all() {
    let open = OPEN.lock().unwrap_or_else(PoisonError::into_inner).clone();
    // Nobody is left to take an error.
    open.iter().filter_map(Weak::upgrade).for_each(|device| _ = device.finish());
}

#[pyclass(frozen, module = "clathra._core")]
pub struct Device(Arc<clathra::Device>);

impl std::ops::Deref for Device {
    type Target = clathra::Device;

    fn deref(&self) -> &clathra::Device {
        &self.0
    }
}

impl Device {
    fn open(py: Python<'_>, open: impl FnOnce() -> clathra::Result<clathra::Device> + Send) -> PyResult<Self> {
        let device = Arc::new(call(py, open)?);
        let mut all = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|device| device.strong_count() > 0);
        all.push(Arc::downgrade(&device));
        Ok(Self(device))
    }
}

#[pymethods]
impl Device {
    #[new]
    fn new(py: Python<'_>, spec: Option<&str>) -> PyResult<Self> {
        Self::open(py, || spec.map_or_else(clathra::Device::best, clathra::Device::select))
    }

    #[staticmethod]
    fn of_rank(py: Python<'_>, rank_on_node: usize) -> PyResult<Self> {
        Self::open(py, || clathra::Device::best_in_turn(rank_on_node))
    }

    /// `handle` is the `int_ptr` of a live PyOpenCL queue.
    #[staticmethod]
    fn from_queue(py: Python<'_>, handle: usize) -> PyResult<Self> {
        Self::open(py, || {
            // SAFETY: the caller holds the queue, and this takes a reference of its own.
            let theirs = unsafe { ocl::core::CommandQueue::from_raw_copied_ptr(handle as _) };
            let queue = wrap(theirs).map_err(|error| Error::InvalidInput(format!("the queue is unusable: {error}")))?;
            clathra::Device::from_queue(queue)
        })
    }

    #[getter]
    fn queue_handle(&self) -> usize {
        self.queue().as_core().as_ptr() as usize
    }

    fn describe<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        describe(py, self.properties())
    }

    fn synchronize(&self, py: Python<'_>) -> PyResult<()> {
        call(py, || self.finish())
    }

    /// The fields of `clathra.Usage`.
    fn counts(&self) -> [u64; 6] {
        let usage = self.usage();
        let clathra::Usage { programs_built, launches, allocations, bytes_in_use, .. } = usage;
        [programs_built, launches, allocations, bytes_in_use, usage.peak_bytes, usage.bytes_to_host]
    }
}

/// `ocl` cannot wrap an existing queue, so a new one on the same device has its handle replaced.
fn wrap(theirs: ocl::core::CommandQueue) -> ocl::Result<ocl::Queue> {
    let mut queue = ocl::Queue::new(&theirs.context()?.into(), theirs.device()?.into(), None)?;
    *queue = theirs;
    Ok(queue)
}

#[pyfunction]
pub fn list_devices(py: Python<'_>) -> PyResult<Vec<Bound<'_, PyDict>>> {
    call(py, clathra::Device::list)?.iter().map(|device| describe(py, device)).collect()
}

fn describe<'py>(py: Python<'py>, device: &Properties) -> PyResult<Bound<'py, PyDict>> {
    let facts = PyDict::new(py);
    facts.set_item("name", &device.name)?;
    facts.set_item("kind", device.kind.to_string())?;
    facts.set_item("vendor", &device.vendor)?;
    facts.set_item("platform", &device.platform)?;
    facts.set_item("compute_units", device.compute_units)?;
    facts.set_item("memory_bytes", device.global_memory_bytes)?;
    facts.set_item("has_f64", device.has_f64)?;
    Ok(facts)
}
