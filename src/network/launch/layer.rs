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
use crate::{Device, DeviceArray, Properties, Result};

/// A layer's problem, and its plans with the best first.
pub(super) struct Candidates<'a> {
    layer: &'a Layer,
    problem: Problem,
    weight_type: DataType,
    plans: Vec<conv::Plan>,
}

/// A layer with its kernels built and its weights on the device.
pub(super) struct Built {
    pub(super) plan: conv::Plan,
    calls: Calls,
    weights: Arc<DeviceArray<u8>>,
    bias: DeviceArray<u8>,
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

impl<'a> Candidates<'a> {
    /// `input` is the shape of the images, as N, H, W, C. `types` are theirs and the output's.
    pub(super) fn new(
        device: &Properties,
        (plan, math): (Plan, Math),
        layer: &'a Layer,
        input: &[usize],
        types: [DataType; 2],
    ) -> Result<Self> {
        let settings = Convolution::new()
            .layout(Layout::Nhwc)
            .math(math)
            .strides(layer.window.strides)
            .dilations(layer.window.dilations)
            .pads(layer.window.pads)
            .groups(layer.groups)
            .activation(layer.activation);
        let (problem, weight_type) = match layer.integers.zip(layer.quantized.as_ref()) {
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
        };
        let plans = match plan {
            Plan::Direct => vec![conv::Plan::Direct],
            _ => conv::candidates_of_kind(device, &problem, plan == Plan::Cpu),
        };
        Ok(Self { layer, problem, weight_type, plans })
    }

    pub(super) fn weight_bytes(&self) -> usize {
        self.layer.weights.len() * self.weight_type.bytes()
    }

    /// Winograd's filters take four times the room. All layers together may add `spare_bytes` for them, and those with
    /// the most pixels, which gain most from each byte, come first.
    pub(super) fn ration_winograd(all: &mut [&mut Self], mut spare_bytes: usize) {
        let is_winograd = |plan: &conv::Plan| matches!(plan, conv::Plan::Winograd { .. });
        all.sort_by_key(|own| std::cmp::Reverse(own.problem.pixels()));
        for own in all.iter_mut().filter(|own| is_winograd(&own.plans[0])) {
            match spare_bytes.checked_sub(3 * own.layer.weights.len() * size_of::<f32>()) {
                Some(left) => spare_bytes = left,
                None => own.plans.retain(|plan| !is_winograd(plan)),
            }
        }
    }

    /// With the first plan that the device can build.
    pub(super) fn build(&self, device: &Device, weights: &Weights) -> Result<Built> {
        let bias = self.layer.bias.iter().flat_map(|&bias| match self.layer.integers {
            Some(_) => (bias as i32).to_ne_bytes(),
            None => (bias as f32).to_ne_bytes(),
        });
        let (plan, mut calls) =
            first_usable(device, self.plans.clone(), |plan| Calls::new(device, &self.problem, plan))?;
        let weights = weights.of(device, self.layer, self.weight_type, &mut calls)?;
        Ok(Built { plan, calls, weights, bias: DeviceArray::from_host(device, &Vec::from_iter(bias))? })
    }
}

impl Built {
    pub(super) fn scratch_bytes(&self) -> usize {
        self.calls.scratch.unwrap_or(0) * size_of::<f32>()
    }

    /// The inputs are the images and any residual.
    pub(super) fn prepare(
        &mut self,
        inputs: &[Operand<'_>],
        output: Operand<'_>,
        scratch: &DeviceArray<u8>,
    ) -> Result<Vec<Prepared>> {
        self.calls.prepare(&Arrays {
            output: &Untyped(output.memory),
            input: &Untyped(inputs[0].memory),
            weights: &Untyped(&self.weights),
            bias: &Untyped(&self.bias),
            residual: &inputs.get(1).map(|residual| Untyped(residual.memory)),
            scratch: &Untyped(scratch),
        })
    }
}
