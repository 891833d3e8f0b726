//! The discrete Fourier transform, in NumPy's four forms, of series and of grids.

use clathra::fft::{self, Dft, Direction, RealFft3d};
use clathra::ndarray::IxDyn;
use clathra::num_complex::Complex;
use clathra::{Base, Pinned, Real};
use pyo3::prelude::*;

use crate::arrays::{Input, Item, Output};
use crate::call::{InTurn, call};
use crate::device::Device;

/// Calls a method of a pinned transform with the array `input` before its other arguments, and fills `out`.
macro_rules! transform {
    ($device:ident, $input:ident: $from:ty => $out:ident: $to:ty, $pinned:ident.$method:ident($($more:expr),*)) => {{
        let (x, mut y) = (Input::<$from, IxDyn>::new($device, $input)?, Output::<$to, IxDyn>::new($device, $out)?);
        let (x, y) = (x.get(), y.get());
        call($input.py(), || $pinned.with(|pinned| y.fill(pinned.$method(x, $($more),*)?.into())))
    }};
}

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
        let device = &self.device;
        match form {
            "fft" => transform!(device, input: Complex<T> => out: Complex<T>, dft.run(Direction::Forward, scale)),
            "ifft" => transform!(device, input: Complex<T> => out: Complex<T>, dft.run(Direction::Inverse, scale)),
            "rfft" => transform!(device, input: T => out: Complex<T>, dft.real_to_complex(scale)),
            _ => transform!(device, input: Complex<T> => out: T, dft.complex_to_real(scale)),
        }
    }
}

#[allow(clippy::large_enum_variant, reason = "it is made once, and stays in its Python object")]
enum Grid<T: Real> {
    Complex(InTurn<Base<Pinned<fft::Fft3d<T>>>>),
    Real(InTurn<Base<Pinned<RealFft3d<T>>>>),
}

enum AnyGrid {
    Single(Grid<f32>),
    Double(Grid<f64>),
}

#[pyclass(frozen, module = "clathra._core")]
pub struct Fft3d {
    device: clathra::Device,
    grid: AnyGrid,
}

#[pymethods]
impl Fft3d {
    #[new]
    fn new(py: Python<'_>, device: &Device, shape: [usize; 3], is_real: bool, is_double: bool) -> PyResult<Self> {
        let grid = call(py, || match is_double {
            true => Grid::new(device, shape, is_real).map(AnyGrid::Double),
            false => Grid::new(device, shape, is_real).map(AnyGrid::Single),
        })?;
        Ok(Self { device: (**device).clone(), grid })
    }

    #[staticmethod]
    fn takes(shape: [usize; 3]) -> bool {
        shape.into_iter().all(|length| length <= fft::LONGEST_AXIS && fft::next_length(length) == Some(length))
    }

    fn run(&self, is_inverse: bool, input: &Bound<'_, PyAny>, out: &Bound<'_, PyAny>) -> PyResult<()> {
        match &self.grid {
            AnyGrid::Single(grid) => grid.run(&self.device, is_inverse, input, out),
            AnyGrid::Double(grid) => grid.run(&self.device, is_inverse, input, out),
        }
    }
}

impl<T: Real + Item> Grid<T>
where
    Complex<T>: Item,
{
    fn new(device: &clathra::Device, shape: [usize; 3], is_real: bool) -> clathra::Result<Self> {
        Ok(match is_real {
            true => Self::Real(InTurn::new(Base::new(device, RealFft3d::new())?.pin(shape)?)),
            false => Self::Complex(InTurn::new(Base::new(device, fft::Fft3d::new())?.pin(shape)?)),
        })
    }

    fn run(
        &self,
        device: &clathra::Device,
        is_inverse: bool,
        input: &Bound<'_, PyAny>,
        out: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let direction = if is_inverse { Direction::Inverse } else { Direction::Forward };
        match self {
            Self::Complex(fft) => transform!(device, input: Complex<T> => out: Complex<T>, fft.run(direction)),
            Self::Real(fft) if is_inverse => transform!(device, input: Complex<T> => out: T, fft.complex_to_real()),
            Self::Real(fft) => transform!(device, input: T => out: Complex<T>, fft.real_to_complex()),
        }
    }
}

#[pyfunction]
pub fn next_length(length: usize) -> Option<usize> {
    fft::next_length(length)
}
