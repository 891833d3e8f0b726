//! A layer as a problem of the module `conv`, and the choice of its plan.

use std::sync::Arc;

use super::grid::Operand;
use super::plan::Plan;
use super::weights::{Untyped, Weights};
use crate::base::first_usable;
use crate::conv::{self, Arithmetic, Arrays, Byte, Calls, Convolution, Layout, Math, Problem, QLinear};
use crate::driver::Prepared;
use crate::dynamic::DataType;
use crate::network::graph::map::Quantization;
use crate::network::graph::operation::{Integers, Layer, Quantized};
use crate::network::model::definition::Definition;
use crate::network::schedule::tasks::Task;
use crate::{Device, DeviceArray, Result};

/// A layer with its kernels built.
pub(super) struct Built<'a> {
    layer: &'a Layer,
    pub(super) problem: Problem,
    weight_type: DataType,
    pub(super) plan: conv::Plan,
    pub(super) calls: Calls,
    /// The plans that keep no transformed filters, best first.
    others: Vec<conv::Plan>,
}

/// A layer's arrays on the device, which must last as long as its launches.
pub(super) struct Held {
    _weights: Arc<DeviceArray<u8>>,
    _bias: DeviceArray<u8>,
    _calls: Calls,
}

/// Puts a task's first node before an error.
pub(super) fn about(model: &Definition, task: &Task) -> impl FnOnce(crate::Error) -> crate::Error {
    move |error| task.origins.first().into_iter().fold(error, |error, &origin| error.about(&model.nodes[origin]))
}

fn problem<A: Arithmetic>(convolution: Convolution<A>, layer: &Layer, input: &[usize]) -> Result<Problem> {
    let weights = layer.weights.transposed(&[0, 2, 3, 1]);
    convolution.check_filters(weights.shape())?;
    Problem::new(&convolution, weights.shape(), [0, 1, 2, 3].map(|axis| input[axis]))
}

fn qlinear<X: Byte, W: Byte, Y: Byte>(integers: Integers, weights: &[Quantization]) -> QLinear<X, W, Y> {
    fn typed<T: Byte>(own: Quantization) -> (f32, T) {
        (own.scale, T::from_f64(own.zero_point.into()))
    }
    let (scales, zero_points): (Vec<_>, Vec<_>) = weights.iter().copied().map(typed::<W>).unzip();
    let arithmetic = QLinear::new(typed(integers.input), (&scales, &zero_points), typed(integers.output));
    integers.residual.into_iter().fold(arithmetic, |arithmetic, residual| arithmetic.residual(typed(residual)))
}

/// The layer as a checked problem, and the type of its weights on the device. `input` is the shape of the images, as
/// N, H, W, C. `types` are theirs and the output's.
pub(super) fn as_convolution(
    layer: &Layer,
    math: Math,
    input: &[usize],
    types: [DataType; 2],
) -> Result<(Problem, DataType)> {
    let settings = Convolution::new()
        .layout(Layout::Nhwc)
        .math(math)
        .strides(layer.window.strides)
        .dilations(layer.window.dilations)
        .pads(layer.window.pads)
        .groups(layer.groups)
        .activation(layer.activation);
    Ok(match layer.integers.zip(layer.quantized.as_ref()) {
        None if types[0] == DataType::F16 => (problem(settings.half(), layer, input)?, types[0]),
        None => (problem(settings, layer, input)?, types[0]),
        Some((integers, weights)) => {
            let Quantized { values, quantizations, .. } = weights;
            macro_rules! by_signs {
                ($($signs:pat => $x:ty, $w:ty, $y:ty;)+) => {
                    match [types[0], values.data_type, types[1]].map(|own| own == DataType::I8) {
                        $($signs => {
                            let arithmetic = qlinear::<$x, $w, $y>(integers, quantizations);
                            problem(settings.arithmetic(arithmetic), layer, input)
                        })+
                    }
                };
            }
            let problem = by_signs! {
                [false, false, false] => u8, u8, u8; [false, false, true] => u8, u8, i8;
                [false, true, false] => u8, i8, u8; [false, true, true] => u8, i8, i8;
                [true, false, false] => i8, u8, u8; [true, false, true] => i8, u8, i8;
                [true, true, false] => i8, i8, u8; [true, true, true] => i8, i8, i8;
            };
            (problem?, values.data_type)
        }
    })
}

impl<'a> Built<'a> {
    /// `problem` and `weight_type` are from [`as_convolution`].
    pub(super) fn new(
        device: &Device,
        plan: Plan,
        layer: &'a Layer,
        (problem, weight_type): (Problem, DataType),
    ) -> Result<Self> {
        let plans = match plan {
            Plan::Direct => vec![conv::Plan::Direct],
            _ => conv::candidates_of_kind(device.properties(), &problem, plan.is_for_cpus()),
        };
        Self::with_first(device, layer, problem, weight_type, plans)
    }

    /// As a step of a GPU's sequence, with the plan that was chosen for that.
    pub(super) fn in_sequence(
        device: &Device,
        plan: conv::Plan,
        layer: &'a Layer,
        (problem, weight_type): (Problem, DataType),
    ) -> Result<Self> {
        let calls = conv::sequence::calls(device, &problem, plan)?;
        Ok(Self { layer, problem, weight_type, plan, calls, others: Vec::new() })
    }

    /// With the first plan that the device can build.
    fn with_first(
        device: &Device,
        layer: &'a Layer,
        problem: Problem,
        weight_type: DataType,
        plans: Vec<conv::Plan>,
    ) -> Result<Self> {
        let others = plans.iter().copied().filter(|plan| !keeps_transformed(plan)).collect();
        let (plan, calls) = first_usable(device, plans, |plan| Calls::new(device, &problem, plan))?;
        Ok(Self { layer, problem, weight_type, plan, calls, others })
    }

    /// The output's pixels if the plan keeps transformed filters, whose gain for each byte grows with the pixels.
    pub(super) fn transformed_pixels(&self) -> Option<usize> {
        keeps_transformed(&self.plan).then(|| self.problem.pixels())
    }

    pub(super) fn without_transformed(&self, device: &Device) -> Result<Self> {
        Self::with_first(device, self.layer, self.problem.clone(), self.weight_type, self.others.clone())
    }

    /// The weights in the model's type, and on the device with the bias.
    pub(super) fn weight_bytes(&self) -> [usize; 2] {
        let (len, own) = (self.layer.weights.len(), self.weight_type);
        let packed = self.calls.packing.as_ref().map_or(len * own.bytes(), |packing| packing.words * size_of::<u32>());
        let stated = if self.layer.integers.is_some() { own } else { self.layer.weights.data_type };
        [len * stated.bytes(), packed + self.layer.bias.len() * size_of::<f32>()]
    }

    pub(super) fn scratch_bytes(&self) -> usize {
        self.calls.scratch.unwrap_or(0) * size_of::<f32>()
    }

    /// The bits of each filter's bias.
    pub(super) fn bias(&self) -> Vec<i32> {
        let bits = |&bias: &f64| match self.layer.integers {
            Some(_) => bias as i32,
            None => (bias as f32).to_bits().cast_signed(),
        };
        self.layer.bias.iter().map(bits).collect()
    }

    pub(super) fn upload(&mut self, device: &Device, weights: &Weights) -> Result<Arc<DeviceArray<u8>>> {
        weights.of(device, self.layer, self.weight_type, &mut self.calls)
    }

    /// Puts the weights on the device. The inputs are the images and any residual.
    pub(super) fn prepare(
        mut self,
        weights: &Weights,
        inputs: &[Operand<'_>],
        output: Operand<'_>,
        scratch: &DeviceArray<u8>,
    ) -> Result<(Vec<Prepared>, Held)> {
        let device = scratch.device();
        let bias = DeviceArray::from_host(device, bytemuck::cast_slice::<_, u8>(&self.bias()))?;
        let weights = self.upload(device, weights)?;
        let scratch = (self.scratch_bytes() > 0).then_some(Untyped(scratch));
        let launches = self.calls.prepare(&Arrays {
            output: &Untyped(output.memory),
            input: &Untyped(inputs[0].memory),
            weights: &Untyped(&*weights),
            bias: &Untyped(&bias),
            residual: &inputs.get(1).map(|residual| Untyped(residual.memory)),
            scratch: &scratch,
        })?;
        Ok((launches, Held { _weights: weights, _bias: bias, _calls: self.calls }))
    }
}

/// Winograd's transformed filters take four times the room.
fn keeps_transformed(plan: &conv::Plan) -> bool {
    matches!(plan, conv::Plan::Winograd { is_fused: false, .. })
}
