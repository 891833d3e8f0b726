//! The transform in each state of [`Base`].

use ndarray::{Array, Dimension, IxDyn};
use num_complex::Complex;

use super::lengths::check_length;
use super::passes::{Passes, general_source};
use super::plan::{Plan, candidates};
use super::settings::{Direction, Fft, Shape};
use crate::base::{Permit, no_operand};
use crate::driver::{AnyInput, Memory, Sealed, Source, SourceFile, Staging, index_u32};
use crate::{
    Algorithm, ArrayInput, ArrayOutput, Base, Device, DeviceArray, Pinned, Properties, Real, Resident, Result,
};

pub(super) const LOAD_STORE: SourceFile = cl_file!("fft/load_store.h");

/// Transforms one series, or each row of a batch, in one call.
pub fn transform<'a, T: Real, D: Dimension + 'a>(
    device: &Device,
    input: impl Into<ArrayInput<'a, Complex<T>, D>>,
    direction: Direction,
) -> Result<Array<Complex<T>, D>> {
    Base::new(device, Fft::<T>::new())?.load(())?.run(input, direction)?.to_host()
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
    /// Transforms an array of the pinned shape. The input is not changed.
    pub fn run<'a, D: Dimension + 'a>(
        &mut self,
        input: impl Into<ArrayInput<'a, Complex<T>, D>>,
        direction: Direction,
    ) -> Result<&DeviceArray<Complex<T>, IxDyn>> {
        self.launch((input.into().into_dyn(), direction))
    }

    /// Like [`run`](Self::run), into the caller's array or view of the input's shape.
    pub fn run_into<'a, D: Dimension + 'a>(
        &mut self,
        input: impl Into<ArrayInput<'a, Complex<T>, D>>,
        direction: Direction,
        output: &mut impl ArrayOutput<Complex<T>, D>,
    ) -> Result<()> {
        let (input, output) = (input.into(), output.view_mut());
        output.ensure_output(self.device(), input.shape())?;
        self.state.workspace.run(&self.state.problem, input.into_dyn(), direction, Some(output.memory))
    }

    /// The result of the last [`run`](Self::run); zeros before the first.
    pub fn output(&self) -> &DeviceArray<Complex<T>, IxDyn> {
        &self.state.workspace.output
    }
}

impl<T: Real> Sealed for Fft<T> {}

impl<T: Real> Algorithm for Fft<T> {
    no_operand!();

    type Shape<'a> = Shape;
    type Plan = Plan;
    type Problem = Shape;
    type Workspace = Workspace<T>;
    type Input<'a> = (AnyInput<'a, Complex<T>>, Direction);
    type Output<'w> = &'w DeviceArray<Complex<T>, IxDyn>;

    fn source(&self, _: &Properties) -> Result<Source> {
        Ok(general_source::<T>(LOAD_STORE))
    }

    fn problem(&self, (): &(), shape: Shape) -> Result<Shape> {
        index_u32(shape.rows.unwrap_or(1), "the number of rows")?;
        check_length(shape.length.max(1)).map(|()| shape)
    }

    fn plans(&self, device: &Properties, shape: &Shape) -> Vec<Plan> {
        candidates::<T>(device, shape.length.max(1))
    }

    fn workspace(&self, _: Permit, device: &Device, (): &(), shape: &Shape, plan: &Plan) -> Result<Self::Workspace> {
        let axes: Vec<usize> = shape.rows.into_iter().chain([shape.length]).collect();
        Ok(Workspace {
            output: DeviceArray::zeros(device, &axes[..])?,
            passes: Passes::new(device, shape.length.max(1), shape.rows.unwrap_or(1), plan, LOAD_STORE)?,
            staging: Staging::new(device, &axes)?,
        })
    }

    fn launch<'w>(
        &self,
        (): &(),
        shape: &Shape,
        workspace: &'w mut Self::Workspace,
        (input, direction): Self::Input<'_>,
    ) -> Result<Self::Output<'w>> {
        workspace.run(shape, input, direction, None).map(|()| &workspace.output)
    }
}

pub struct Workspace<T: Real> {
    output: DeviceArray<Complex<T>, IxDyn>,
    passes: Passes<T>,
    staging: Staging<Complex<T>>,
}

impl<T: Real> Workspace<T> {
    /// Writes to `output`, which has as many elements as the input, or else to the workspace's own.
    fn run(
        &mut self,
        shape: &Shape,
        input: AnyInput<'_, Complex<T>>,
        direction: Direction,
        output: Option<&mut Memory<Complex<T>>>,
    ) -> Result<()> {
        // A single series may have one axis or two.
        let axes = [shape.rows.unwrap_or(1), shape.length];
        let is_single = axes[0] == 1 && input.shape().len() == 1;
        let input = &*self.staging.on_device(input, &axes[usize::from(is_single)..], "the input")?;
        let rows = if shape.length == 0 { 0 } else { axes[0] };
        // SAFETY: the input and the output have the size that the passes were made for.
        unsafe {
            self.passes.launch(rows, output.unwrap_or(self.output.memory_mut()), input, args![direction.sign::<T>()])
        }
    }
}
