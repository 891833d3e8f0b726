//! NumPy's and PyOpenCL's arrays as the library's arrays of any type.

use clathra::dynamic::{AnyArray, AnyElement, DataType};
use clathra::half::f16;
use clathra::ndarray::IxDyn;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::arrays::{Input, Item, Output, Target, type_code};
use crate::errors::to_python;

/// Evaluates an expression with `$type` as the element type of an array.
macro_rules! with_type_of {
    ($array:expr, $type:ident => $body:expr) => {
        with_type_of!(@match $array, $type => $body; b'f' 2 f16, b'f' 4 f32, b'i' 1 i8, b'u' 1 u8, b'i' 4 i32, b'i' 8 i64)
    };
    (@match $array:expr, $type:ident => $body:expr; $($kind:literal $bytes:literal $element:ty),+) => {
        match type_code($array)? {
            $(($kind, $bytes) => {
                type $type = $element;
                $body
            })+
            _ => Err(PyTypeError::new_err("an array of this dtype is not supported")),
        }
    };
}

pub trait Untyped {
    fn any(&self) -> AnyArray<'_>;
}

impl<T: Item + AnyElement> Untyped for Input<'_, T, IxDyn> {
    fn any(&self) -> AnyArray<'_> {
        AnyArray::new(self.get())
    }
}

pub fn borrow<'py>(device: &clathra::Device, array: &Bound<'py, PyAny>) -> PyResult<Box<dyn Untyped + 'py>> {
    with_type_of!(array, T => Ok(Box::new(Input::<T, IxDyn>::new(device, array)?) as _))
}

/// An owned array on the host is not copied.
pub fn into_numpy<'py>(py: Python<'py>, array: AnyArray<'_>) -> PyResult<Bound<'py, PyAny>> {
    let convert = match array.data_type() {
        DataType::F16 => typed::<f16>,
        DataType::I8 => typed::<i8>,
        DataType::U8 => typed::<u8>,
        DataType::I32 => typed::<i32>,
        DataType::I64 => typed::<i64>,
        _ => typed::<f32>,
    };
    fn typed<'py, T: Item + AnyElement>(py: Python<'py>, array: AnyArray<'_>) -> PyResult<Bound<'py, PyAny>> {
        let values = array.into_array::<T>().map_err(|error| to_python(py, error))?;
        Ok(numpy::PyArray::from_owned_array(py, values).into_any())
    }
    convert(py, array)
}

/// An array for a result.
pub trait UntypedOutput {
    /// It can be used without the GIL.
    fn filler(&mut self) -> Filler<'_>;
}

/// Copies a result of the array's type and size into it.
pub type Filler<'a> = Box<dyn FnOnce(&AnyArray<'_>) -> clathra::Result<()> + Send + 'a>;

impl<T: Item + AnyElement> UntypedOutput for Output<'_, T, IxDyn> {
    fn filler(&mut self) -> Filler<'_> {
        let target = self.get();
        Box::new(move |result| match (result.device_view::<T>(), target) {
            (Ok(view), target) => target.fill(view),
            (Err(_), Target::Host(mut host)) => result.view().into_array::<T>().map(|values| host.assign(&values)),
            (Err(_), Target::Device(mut view)) => view.assign(&result.view().into_array::<T>()?),
        })
    }
}

pub fn borrow_mut<'py>(device: &clathra::Device, array: &Bound<'py, PyAny>) -> PyResult<Box<dyn UntypedOutput + 'py>> {
    with_type_of!(array, T => Ok(Box::new(Output::<T, IxDyn>::new(device, array)?) as _))
}
