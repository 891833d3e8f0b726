//! Allocates a pinned layer's arrays, and launches its plan on them.

use ndarray::Ix4;

use super::calls::{Arrays, BoundKernel, Calls};
use crate::conv::kernels::pad;
use crate::conv::kernels::plan::Plan;
use crate::conv::layer::arithmetic::Arithmetic;
use crate::conv::layer::filters::Loaded;
use crate::conv::layer::geometry::{Border, Problem};
use crate::conv::layer::input::Input;
use crate::conv::layer::number::Number;
use crate::driver::{Argument, Staging};
use crate::{ArrayInput, Device, DeviceArray, DeviceViewMut, Result};

pub struct Workspace<A: Arithmetic> {
    pub(crate) launcher: Launcher<A>,
    pub(crate) output: DeviceArray<A::Output, Ix4>,
}

pub(crate) struct Launcher<A: Arithmetic> {
    calls: Calls,
    /// The kernel that adds a reflected or replicated border, and its copy of the input.
    padding: Option<(BoundKernel, DeviceArray<A::Input, Ix4>)>,
    /// The packed weights, as words of the bias's type.
    packed: Option<DeviceArray<<A::Weight as Number>::Bias>>,
    scratch: Option<DeviceArray<f32>>,
    input: Staging<A::Input>,
}

impl<A: Arithmetic> Launcher<A> {
    pub(crate) fn new(device: &Device, problem: &Problem, plan: &Plan) -> Result<Self> {
        let calls = Calls::new(device, problem, plan)?;
        let with_padded_array = |border: Border| -> Result<_> {
            let padded = DeviceArray::uninit(device, problem.input_shape())?;
            Ok((BoundKernel::new(device, pad::call(device.properties(), problem, &border)?, None)?, padded))
        };
        Ok(Self {
            padding: problem.border.map(with_padded_array).transpose()?,
            packed: calls.packing.as_ref().map(|packing| DeviceArray::zeros(device, packing.words)).transpose()?,
            scratch: calls.scratch.map(|length| DeviceArray::zeros(device, length)).transpose()?,
            input: Staging::new(device, &problem.unpadded_shape())?,
            calls,
        })
    }

    pub(crate) fn pack(&mut self, loaded: &Loaded<A::Weight>) -> Result<()> {
        // SAFETY: the array was made for the packing, and the problem for these weights.
        unsafe { self.calls.pack(&self.packed.as_mut(), &&loaded.weights) }
    }

    pub(crate) fn run(
        &mut self,
        loaded: &Loaded<A::Weight>,
        problem: &Problem,
        Input { images, residual }: Input<'_, A::Input, A::Output>,
        output: DeviceViewMut<'_, A::Output, Ix4>,
    ) -> Result<()> {
        let (device, shape) = (loaded.weights.device(), problem.output_shape());
        output.ensure_output(device, &shape)?;
        ensure_input!(
            residual.is_none() || problem.formula.residual.is_some(),
            "a quantized residual needs its scale and zero point; give them with `QLinear::residual`"
        );
        residual.map(|residual| ArrayInput::from(residual).ensure_fits(device, &shape, "the residual")).transpose()?;
        let mut input = &*self.input.on_device(images, &problem.unpadded_shape(), "the input")?;
        if let Some((pad, padded)) = &mut self.padding {
            // SAFETY: the input has the unpadded shape, and the copy the padded one.
            unsafe { pad.launch(args![&mut *padded, input]) }?;
            input = padded.memory();
        }
        let (plain, packed, scratch) = (&loaded.weights, self.packed.as_ref(), self.scratch.as_mut());
        let weights: &dyn Argument = packed.as_ref().map_or(&plain, |packed| packed);
        let (output, bias) = (&output.memory, &&loaded.bias);
        // SAFETY: all arrays have the problem's sizes, or those that the plan asked for.
        unsafe {
            self.calls.launch(&Arrays { output, input: &input, weights, bias, residual: &residual, scratch: &scratch })
        }
    }
}
