//! Turns the library's errors into the exceptions of `clathra.errors`.

use clathra::Error;
use pyo3::prelude::*;

pub fn to_python(py: Python<'_>, error: Error) -> PyErr {
    let error = match error {
        // What a Python callback raised reaches the caller unchanged.
        Error::Callback(cause) => match cause.downcast::<PyErr>() {
            Ok(raised) => return raised,
            Err(cause) => cause.downcast().unwrap_or_else(Error::Callback),
        },
        other => other,
    };
    exception(py, &error).map_or_else(|failure| failure, PyErr::from_value)
}

pub fn exception<'py>(py: Python<'py>, error: &Error) -> PyResult<Bound<'py, PyAny>> {
    let module = py.import("clathra.errors")?;
    let name = match error {
        Error::NoDevice(_) => "NoDeviceError",
        Error::Unsupported(_) => "UnsupportedError",
        Error::InvalidInput(_) => "InvalidInputError",
        Error::OutOfMemory(_) => "OutOfMemoryError",
        Error::Compile { .. } => "CompileError",
        Error::NotConverged(_) => "NotConvergedError",
        Error::Breakdown(_) => "BreakdownError",
        Error::Parse { .. } => "ParseError",
        Error::Io { file, cause, .. } => {
            let arguments = (cause.raw_os_error(), cause.to_string(), file.as_os_str());
            return module.getattr("_file_error")?.call1(arguments);
        }
        _ => "OpenCLError",
    };
    module.getattr(name)?.call1((error.to_string(),))
}

/// Parses one of the library's enums by name.
pub fn parse<T: std::str::FromStr<Err = Error>>(py: Python<'_>, name: &str) -> PyResult<T> {
    name.parse().map_err(|error| to_python(py, error))
}
