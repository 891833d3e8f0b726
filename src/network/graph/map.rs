//! A chain of element-wise functions.

use crate::network::model::function::Function;

/// x starts as the node's first input and goes through the steps. Inputs are broadcast to the output's shape. The sums
/// are in `f32`, and an output of bytes saturates.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Map {
    pub(crate) steps: Vec<Step>,
    /// For each input, what its stored values stand for.
    pub(crate) quantizations: Vec<Quantization>,
    /// Whether the model asks for the rounding to the output's type.
    pub(crate) ends_in_cast: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Step {
    pub(crate) function: Function,
    /// The input that is y. Without one, y is the first constant.
    pub(crate) input: Option<usize>,
    /// y and z.
    pub(crate) constants: [f32; 2],
}

/// A stored value q stands for (q - zero point) scale.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Quantization {
    pub(crate) scale: f32,
    pub(crate) zero_point: f32,
}

impl Quantization {
    pub(crate) const NONE: Self = Self { scale: 1.0, zero_point: 0.0 };

    /// Whether it keeps the order of values, and zero.
    pub(crate) fn is_regular(self) -> bool {
        self.scale.is_normal() && self.scale > 0.0
    }
}

impl Map {
    /// The most that `cl/network/functions.h` takes.
    pub(crate) const MOST_INPUTS: usize = 4;
    pub(crate) const MOST_STEPS: usize = 8;

    pub(crate) fn copy() -> Self {
        Self::dequantize(Quantization::NONE)
    }

    pub(crate) fn dequantize(quantization: Quantization) -> Self {
        Self { steps: Vec::new(), quantizations: vec![quantization], ends_in_cast: false }
    }

    pub(crate) fn unary(function: Function, constants: [f32; 2]) -> Self {
        Self { steps: vec![Step { function, input: None, constants }], ..Self::copy() }
    }

    pub(crate) fn binary(function: Function) -> Self {
        let steps = vec![Step { function, input: Some(1), constants: [0.0; 2] }];
        Self { steps, quantizations: vec![Quantization::NONE; 2], ends_in_cast: false }
    }

    /// The step, if there is one only, and it reads plain values.
    pub(crate) fn only_step(&self) -> Option<Step> {
        let is_plain = self.quantizations.iter().all(|&own| own == Quantization::NONE);
        if let (&[step], true) = (&self.steps[..], is_plain) { Some(step) } else { None }
    }
}
