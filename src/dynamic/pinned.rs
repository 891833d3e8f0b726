//! A pinned convolution behind a trait object, which runs on arrays of any type.

use std::fmt::Debug;
use std::time::Duration;

use ndarray::{Ix4, IxDyn};

use super::array::{AnyArray, AnyElement, DataType, Values};
use crate::conv::{Arithmetic, Axes, Convolution, FullShape, Input, Number, Plan};
use crate::{ArrayInput, Base, DeviceArray, Pinned, Result};

/// An arithmetic whose arrays an [`AnyArray`] can hold. All are; this only names the bounds.
pub(super) trait AnyTypes:
    Arithmetic<Input: AnyElement, Weight: AnyElement + Number<Bias: AnyElement>, Output: AnyElement>
{
}

impl<A: Arithmetic<Input: AnyElement, Weight: AnyElement + Number<Bias: AnyElement>, Output: AnyElement>> AnyTypes
    for A
{
}

/// An [`AnyConvolution`](crate::dynamic::AnyConvolution) that is planned for one shape of input. Input of the layer's
/// type is not copied on the host, and input on the device stays there.
#[derive(Debug)]
pub struct PinnedConvolution {
    layer: Box<dyn Layer>,
    shapes: Shapes,
    types: [DataType; 2],
    plan: Plan,
}

/// The shapes of the caller's arrays, which may have fewer axes than the layer's.
#[derive(Debug)]
struct Shapes {
    input: Vec<usize>,
    full_input: FullShape,
    output: Vec<usize>,
}

impl PinnedConvolution {
    pub(super) fn new<A: AnyTypes>(layer: Base<Pinned<Convolution<A>>>, input: &[usize], axes: &Axes) -> Self {
        let shapes =
            Shapes { input: input.into(), full_input: axes.input, output: axes.reduce(layer.output().shape()) };
        Self { shapes, types: [A::Input::DATA_TYPE, A::Output::DATA_TYPE], plan: *layer.plan(), layer: Box::new(layer) }
    }

    /// The plan in use.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The type that the layer reads. Input of any other type is converted on the host for each run.
    pub fn input_type(&self) -> DataType {
        self.types[0]
    }

    /// The output's type.
    pub fn output_type(&self) -> DataType {
        self.types[1]
    }

    /// The output's shape. It has the input's axes, and a K axis if the filters have one.
    pub fn output_shape(&self) -> &[usize] {
        &self.shapes.output
    }

    /// Convolves input of the pinned shape. The result is a view of the layer's own array on the device.
    pub fn run(&mut self, input: &AnyArray<'_>) -> Result<AnyArray<'_>> {
        self.layer.run_any(&self.shapes, input, None, None)?;
        self.output()
    }

    /// Like [`run`](Self::run), into an array that owns a [`DeviceArray`] of the output's type and shape. The layer
    /// adds any `residual`, a device array of that type and shape, before the activation.
    pub fn run_into(
        &mut self,
        input: &AnyArray<'_>,
        residual: Option<&AnyArray<'_>>,
        output: &mut AnyArray<'_>,
    ) -> Result<()> {
        self.layer.run_any(&self.shapes, input, residual, Some(output))
    }

    /// The result of the last [`run`](Self::run) or [`time`](Self::time); zeros before the first.
    pub fn output(&self) -> Result<AnyArray<'_>> {
        self.layer.output_any(&self.shapes)
    }

    /// Copies the input to the device, runs `repeat` times, at least once, and returns the median time of a run.
    pub fn time(&mut self, repeat: usize, input: &AnyArray<'_>) -> Result<Duration> {
        self.layer.time_any(&self.shapes, repeat, input)
    }
}

trait Layer: Debug + Send + Sync {
    fn run_any(
        &mut self,
        shapes: &Shapes,
        input: &AnyArray<'_>,
        residual: Option<&AnyArray<'_>>,
        output: Option<&mut AnyArray<'_>>,
    ) -> Result<()>;

    fn output_any(&self, shapes: &Shapes) -> Result<AnyArray<'_>>;

    fn time_any(&mut self, shapes: &Shapes, repeat: usize, input: &AnyArray<'_>) -> Result<Duration>;
}

impl<A: AnyTypes> Layer for Base<Pinned<Convolution<A>>> {
    fn run_any(
        &mut self,
        shapes: &Shapes,
        input: &AnyArray<'_>,
        residual: Option<&AnyArray<'_>>,
        output: Option<&mut AnyArray<'_>>,
    ) -> Result<()> {
        let (input, full_output) = (shapes.converted(input)?, self.output().raw_dim());
        let input = input.input();
        let mut input = Input::new(with_four_axes(&input, &shapes.full_input)?);
        if let Some(residual) = residual {
            ensure_shape(residual, &shapes.output, "the residual")?;
            let Values::Borrowed(ArrayInput::Device(view)) = residual.view().into_values("the residual")? else {
                return Err(invalid!("the residual must be on the device, but is on the host"));
            };
            input.residual = Some(view.reshape(full_output)?);
        }
        let Some(output) = output else { return self.run(input).map(drop) };
        ensure_shape(output, &shapes.output, "the output")?;
        let Some(Values::Device(output)) = A::Output::unwrap_mut(output) else {
            return Err(invalid!("the output must own a device array of {}", A::Output::DATA_TYPE));
        };
        self.run_into(input, &mut output.view_mut().reshape(full_output)?)
    }

    fn output_any(&self, shapes: &Shapes) -> Result<AnyArray<'_>> {
        Ok(AnyArray::new(self.output().view().reshape(&shapes.output[..])?))
    }

    fn time_any(&mut self, shapes: &Shapes, repeat: usize, input: &AnyArray<'_>) -> Result<Duration> {
        let input = DeviceArray::from_host(self.device(), shapes.converted::<A::Input>(input)?.input())?;
        let input = input.into_shape(shapes.full_input.shape)?;
        self.time(repeat, |layer| layer.run(&input).map(drop))
    }
}

impl Shapes {
    fn converted<'s, T: Number + AnyElement>(&self, input: &'s AnyArray<'_>) -> Result<Values<'s, T>> {
        ensure_shape(input, &self.input, "the input")?;
        input.converted("the input")
    }
}

fn ensure_shape(array: &AnyArray<'_>, shape: &[usize], what: &str) -> Result<()> {
    ensure_input!(array.shape() == shape, "{what} must have shape {shape:?}, but has {:?}", array.shape());
    Ok(())
}

/// A view of the array with all four axes.
pub(super) fn with_four_axes<'s, T: AnyElement>(
    array: &'s ArrayInput<'_, T, IxDyn>,
    full: &FullShape,
) -> Result<ArrayInput<'s, T, Ix4>> {
    match array {
        ArrayInput::Host(view) => full.view(view).map(Into::into),
        ArrayInput::Device(view) => view.clone().reshape(full.shape).map(Into::into),
    }
}
