//! The discrete Fourier transform, in NumPy's four forms.

use clathra::fft::{self, Dft, Direction};
use clathra::ndarray::IxDyn;
use clathra::num_complex::Complex;
use clathra::{Base, Pinned, Real};
use pyo3::prelude::*;

use crate::arrays::{Input, Item, Output};
use crate::call::{InTurn, call};
use crate::device::Device;

enum AnyDft {
    Single(InTurn<Base<Pinned<Dft<f32>>>>),
    Double(InTurn<Base<Pinned<Dft<f64>>>>),
}

#[pyclass(frozen, module = "clathra._core")]
pub struct Fft {
    device: clathra::Device,
    dft: AnyDft,
}

#[pymethods]
impl Fft {
    #[new]
    fn new(py: Python<'_>, device: &Device, shape: Vec<usize>, is_double: bool) -> PyResult<Self> {
        let dft = call(py, || {
            let shape = fft::Shape::of(&shape)?;
            Ok(match is_double {
                true => AnyDft::Double(InTurn::new(Base::new(device, Dft::new())?.pin(shape)?)),
                false => AnyDft::Single(InTurn::new(Base::new(device, Dft::new())?.pin(shape)?)),
            })
        })?;
        Ok(Self { device: (**device).clone(), dft })
    }

    /// `form` is the name of NumPy's function.
    fn run(&self, form: &str, input: &Bound<'_, PyAny>, out: &Bound<'_, PyAny>, scale: f64) -> PyResult<()> {
        match &self.dft {
            AnyDft::Single(dft) => self.run_as(dft, form, input, out, scale),
            AnyDft::Double(dft) => self.run_as(dft, form, input, out, scale),
        }
    }
}

impl Fft {
    fn run_as<T: Real + Item>(
        &self,
        dft: &InTurn<Base<Pinned<Dft<T>>>>,
        form: &str,
        input: &Bound<'_, PyAny>,
        out: &Bound<'_, PyAny>,
        scale: f64,
    ) -> PyResult<()>
    where
        Complex<T>: Item,
    {
        macro_rules! transform {
            ($from:ty => $to:ty, $method:ident $(, $direction:expr)?) => {{
                let (x, mut y) = (Input::<$from, IxDyn>::new(&self.device, input)?, Output::<$to, IxDyn>::new(&self.device, out)?);
                let (x, y) = (x.get(), y.get());
                call(input.py(), || dft.with(|dft| y.fill(dft.$method(x, $($direction,)? scale)?)))
            }};
        }
        match form {
            "fft" => transform!(Complex<T> => Complex<T>, run, Direction::Forward),
            "ifft" => transform!(Complex<T> => Complex<T>, run, Direction::Inverse),
            "rfft" => transform!(T => Complex<T>, real_to_complex),
            _ => transform!(Complex<T> => T, complex_to_real),
        }
    }
}

#[pyfunction]
pub fn next_length(length: usize) -> Option<usize> {
    fft::next_length(length)
}
