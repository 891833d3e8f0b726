//! Batched complex Fourier transforms in `f32` and `f64`, for lengths up to 2^24 with the factors 2, 3, 5 and 7.
//!
//! As in FFTW and cuFFT neither direction is normalised, so a round trip multiplies by the length.
//!
//! ```
//! use clathra::fft::{Direction, Fft, Shape};
//! use clathra::{Base, Device, num_complex::Complex32};
//!
//! let mut fft = Base::new(&Device::best()?, Fft::<f32>::new())?.pin(Shape::new(4))?;
//! let spectrum = fft.run(&[0.0, 1.0, 0.0, -1.0].map(Complex32::from), Direction::Forward)?.to_vec()?;
//! assert_eq!(spectrum, [0.0, -2.0, 0.0, 2.0].map(|im| Complex32::new(0.0, im)));
//! # Ok::<(), clathra::Error>(())
//! ```

mod launch;
mod lengths;
pub(crate) mod passes;
mod plan;
mod twiddles;

use std::marker::PhantomData;

use ndarray::{Array, Dimension, IxDyn};
use num_complex::Complex;

pub use lengths::{LONGEST, next_length};
pub use plan::Plan;

pub(crate) use lengths::check_length;
pub(crate) use plan::candidates;

use self::launch::{Launcher, Workspace};
use crate::base::Permit;
use crate::driver::{AnyInput, Sealed, Source, SourceFile, index_u32, rows_and_length};
use crate::{
    Algorithm, ArrayInput, ArrayOutput, Base, Device, DeviceArray, Pinned, Properties, Real, Resident, Result,
};

const ENDS: SourceFile = cl_file!("fft/load_store.h");

/// Transforms one series, or each row of a batch, in one call.
pub fn transform<'a, T: Real, D: Dimension + 'a>(
    device: &Device,
    input: impl Into<ArrayInput<'a, Complex<T>, D>>,
    direction: Direction,
) -> Result<Array<Complex<T>, D>> {
    Base::new(device, Fft::<T>::new())?.load(())?.run(input, direction)?.to_host()
}

/// The sign of the exponent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// The sum of x\[n\] exp(-2 pi i k n / N).
    Forward,
    /// The sum of x\[k\] exp(+2 pi i k n / N), with no factor 1 / N.
    Inverse,
}

/// The transform in precision `T`. It has no operand, and is pinned to a [`Shape`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Fft<T: Real = f32>(PhantomData<T>);

impl<T: Real> Fft<T> {
    /// The transform.
    pub fn new() -> Self {
        Self(PhantomData)
    }
}

/// What the transform is pinned to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    length: usize,
    /// `None` for one series, whose arrays have one axis.
    rows: Option<usize>,
}

impl Shape {
    /// One series of `length` samples.
    pub fn new(length: usize) -> Self {
        Self { length, rows: None }
    }

    /// The shape for an array of one series, or of one series a row.
    pub fn of(array_shape: &[usize]) -> Result<Self> {
        rows_and_length(array_shape).map(|(rows, length)| Self { length, rows })
    }

    /// A batch of this many series.
    #[must_use]
    pub fn rows(self, rows: usize) -> Self {
        Self { rows: Some(rows), ..self }
    }

    fn axes(&self) -> Vec<usize> {
        self.rows.into_iter().chain([self.length]).collect()
    }
}

impl<T: Real> Base<Resident<Fft<T>>> {
    /// Transforms a series or a batch of any shape.
    pub fn run<'a, D: Dimension + 'a>(
        &self,
        input: impl Into<ArrayInput<'a, Complex<T>, D>>,
        direction: Direction,
    ) -> Result<DeviceArray<Complex<T>, D>> {
        let input = input.into();
        let (dim, mut pinned) = (input.raw_dim(), self.pin(Shape::of(input.shape())?)?);
        pinned.run(input, direction)?;
        pinned.state.workspace.output.into_shape(dim)
    }
}

impl<T: Real> Base<Pinned<Fft<T>>> {
    /// Transforms an array of the pinned shape, which stays as it is.
    pub fn run<'a, D: Dimension + 'a>(
        &mut self,
        input: impl Into<ArrayInput<'a, Complex<T>, D>>,
        direction: Direction,
    ) -> Result<&DeviceArray<Complex<T>, IxDyn>> {
        self.launch((input.into().into_dyn(), direction))
    }

    /// The same, into the caller's array of the input's shape.
    pub fn run_into<'a, D: Dimension + 'a>(
        &mut self,
        input: impl Into<ArrayInput<'a, Complex<T>, D>>,
        direction: Direction,
        output: &mut impl ArrayOutput<Complex<T>, D>,
    ) -> Result<()> {
        let (input, output) = (input.into(), output.view_mut());
        output.ensure_output(self.device(), input.shape())?;
        let Pinned { problem, workspace, .. } = &mut self.state;
        workspace.launcher.run(problem, input.into_dyn(), direction, output.memory)
    }

    /// The result of the last [`run`](Self::run); zeros before the first.
    pub fn output(&self) -> &DeviceArray<Complex<T>, IxDyn> {
        &self.state.workspace.output
    }
}

impl<T: Real> Sealed for Fft<T> {}

impl<T: Real> Algorithm for Fft<T> {
    type Operand<'a> = ();
    type Shape<'a> = Shape;
    type Plan = Plan;
    type Loaded = ();
    type Problem = Shape;
    type Workspace = Workspace<T>;
    type Input<'a> = (AnyInput<'a, Complex<T>>, Direction);
    type Output<'w> = &'w DeviceArray<Complex<T>, IxDyn>;

    fn source(&self, _: &Properties) -> Result<Source> {
        Ok(passes::general_source::<T>(ENDS))
    }

    fn upload(&self, _: &Device, (): ()) -> Result<()> {
        Ok(())
    }

    fn overwrite(&self, (): &mut (), (): ()) -> Result<()> {
        Ok(())
    }

    fn duplicate(&self, (): &()) -> Result<()> {
        Ok(())
    }

    fn problem(&self, (): &(), shape: Shape) -> Result<Shape> {
        index_u32(shape.rows.unwrap_or(1), "the number of rows")?;
        check_length(shape.length.max(1)).map(|()| shape)
    }

    fn plans(&self, device: &Properties, shape: &Shape) -> Vec<Plan> {
        candidates::<T>(device, shape.length.max(1))
    }

    fn workspace(&self, _: Permit, device: &Device, (): &(), shape: &Shape, plan: &Plan) -> Result<Self::Workspace> {
        Ok(Workspace {
            output: DeviceArray::zeros(device, shape.axes())?,
            launcher: Launcher::new(device, shape, plan)?,
        })
    }

    fn launch<'w>(
        &self,
        (): &(),
        shape: &Shape,
        workspace: &'w mut Self::Workspace,
        (input, direction): Self::Input<'_>,
    ) -> Result<Self::Output<'w>> {
        workspace.launcher.run(shape, input, direction, workspace.output.memory_mut())?;
        Ok(&workspace.output)
    }
}
