//! Borrows NumPy's and PyOpenCL's arrays, to read or to fill. Neither kind is copied here.

use clathra::driver::ForeignArray;
use clathra::ndarray::{ArrayViewMut, Dimension, IxDyn};
use clathra::{ArrayInput, Device, DeviceView, DeviceViewMut, Element, Result, ocl};
use numpy::{PyArray, PyArrayMethods, PyReadonlyArray, PyReadwriteArray, PyUntypedArray};
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;

use crate::errors::to_python;

/// An element type of both the library and NumPy.
pub trait Item: Element + numpy::Element {}

impl<T: Element + numpy::Element> Item for T {}

pub enum Input<'py, T: Item, D: Dimension> {
    Host(PyReadonlyArray<'py, T, D>),
    Device(ForeignArray<T, D>),
}

impl<'py, T: Item, D: Dimension> Input<'py, T, D> {
    pub fn new(device: &Device, array: &Bound<'py, PyAny>) -> PyResult<Self> {
        Ok(match array.is_instance_of::<PyUntypedArray>() {
            true => Self::Host(array.cast::<PyArray<T, D>>()?.try_readonly()?),
            false => Self::Device(foreign(device, array)?),
        })
    }

    pub fn get(&self) -> ArrayInput<'_, T, D> {
        match self {
            Self::Host(array) => array.as_array().into(),
            Self::Device(array) => array.view().into(),
        }
    }
}

pub enum Output<'py, T: Item, D: Dimension> {
    Host(PyReadwriteArray<'py, T, D>),
    Device(ForeignArray<T, D>),
}

impl<'py, T: Item, D: Dimension> Output<'py, T, D> {
    pub fn new(device: &Device, array: &Bound<'py, PyAny>) -> PyResult<Self> {
        Ok(match array.is_instance_of::<PyUntypedArray>() {
            true => Self::Host(array.cast::<PyArray<T, D>>()?.try_readwrite()?),
            false => Self::Device(foreign(device, array)?),
        })
    }

    pub fn get(&mut self) -> Target<'_, T, D> {
        match self {
            Self::Host(array) => Target::Host(array.as_array_mut()),
            Self::Device(array) => Target::Device(array.view_mut()),
        }
    }
}

/// An [`Output`] that can be used without the GIL.
pub enum Target<'a, T: Item, D: Dimension> {
    Host(ArrayViewMut<'a, T, D>),
    Device(DeviceViewMut<'a, T, D>),
}

impl<T: Item, D: Dimension> Target<'_, T, D> {
    /// Copies a result that has as many elements.
    pub fn fill<E: Dimension>(self, result: DeviceView<'_, T, E>) -> Result<()> {
        match self {
            Self::Host(host) => result.reshape(host.raw_dim())?.read_into(host),
            Self::Device(mut view) => view.assign(result.reshape(view.raw_dim())?),
        }
    }
}

/// A `pyopencl.array.Array` that starts where its buffer does.
fn foreign<T: Item, D: Dimension>(device: &Device, array: &Bound<'_, PyAny>) -> PyResult<ForeignArray<T, D>> {
    let py = array.py();
    let shape: Vec<usize> = array.getattr(intern!(py, "shape"))?.extract()?;
    let dim = D::from_dimension(&IxDyn(&shape))
        .ok_or_else(|| PyValueError::new_err(format!("shape {shape:?} has the wrong number of axes")))?;
    let handle: usize = array.getattr(intern!(py, "base_data"))?.getattr(intern!(py, "int_ptr"))?.extract()?;
    // SAFETY: the array holds its buffer, and this takes a reference of its own.
    let buffer = unsafe { ocl::core::Mem::from_raw_copied_ptr(handle as _) };
    ForeignArray::new(device, buffer, dim).map_err(|error| to_python(py, error))
}

/// The same array, with its number of axes in its type.
pub fn with_axes<T: Item, D: Dimension>(array: ArrayInput<'_, T, IxDyn>) -> Result<ArrayInput<'_, T, D>> {
    let dim = D::from_dimension(&IxDyn(array.shape()));
    let typed = match array {
        ArrayInput::Host(view) => view.into_dimensionality().ok().map(Into::into),
        ArrayInput::Device(view) => dim.map(|dim| view.reshape(dim)).transpose()?.map(Into::into),
        _ => None,
    };
    typed.ok_or_else(|| clathra::Error::InvalidInput("an array has the wrong number of axes".into()))
}

/// The kind and the size of an array's dtype, such as `f` and 4.
pub fn type_code(array: &Bound<'_, PyAny>) -> PyResult<(u8, usize)> {
    use numpy::PyArrayDescrMethods;
    let dtype = array.getattr(intern!(array.py(), "dtype"))?.cast_into::<numpy::PyArrayDescr>()?;
    Ok((dtype.kind(), dtype.itemsize()))
}

/// Whether an array of floats or complex numbers has double precision.
pub fn is_double(array: &Bound<'_, PyAny>) -> PyResult<bool> {
    Ok(matches!(type_code(array)?, (b'f', 8) | (b'c', 16)))
}
