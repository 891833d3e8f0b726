//! The activation, which follows the sum, the bias and the residual.

use bytemuck::{Pod, Zeroable};

use super::formula::Formula;
use crate::Result;
use crate::driver::DeviceStruct;

/// A function of each output, applied in the same kernel. A NaN stays a NaN.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Activation {
    /// y itself.
    #[default]
    None,
    /// max(y, 0); for integers, max(y, the output's zero point).
    Relu,
    /// y clamped to these bounds. For integers they are quantized values, which include the zero point.
    Clamp(f64, f64),
    /// y times this slope where it is negative. For integers, the slope multiplies the distance below the zero point.
    LeakyRelu(f32),
    /// For floats: y times this slope plus this offset, clamped to [0, 1].
    HardSigmoid(f32, f32),
    /// For floats: y times its hard sigmoid with a slope of 1/6 and an offset of 1/2.
    HardSwish,
    /// For floats: 1 / (1 + exp(-y)).
    Sigmoid,
    /// For floats: y times its sigmoid, which is also called swish.
    Silu,
}

/// The kernel argument that `cl/conv/numbers.h` declares as `Formula`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Constants([f32; 4], [i32; 8]);

impl DeviceStruct for Constants {}

impl Activation {
    /// `GATE` of `cl/conv/epilogue.h`: 0 unless it is a sigmoid, or a product with one.
    pub(crate) fn gate(self) -> u32 {
        match self {
            Self::None | Self::Relu | Self::Clamp(..) | Self::LeakyRelu(_) => 0,
            Self::HardSigmoid(..) => 1,
            Self::HardSwish => 2,
            Self::Sigmoid => 3,
            Self::Silu => 4,
        }
    }

    pub(crate) fn constants(self, formula: &Formula, largest_sum: u128) -> Result<Constants> {
        let Formula { input_offset, output_offset, scale, shift, .. } = *formula;
        ensure_input!(formula.is_float() || self.gate() == 0, "the activation {self:?} needs a layer of floats");
        let (slope, low, high) = match self {
            Self::HardSigmoid(slope, offset) => {
                ensure_input!(slope.is_finite() && offset.is_finite(), "the numbers of {self:?} must be finite");
                (slope, offset.into(), f64::INFINITY)
            }
            Self::HardSwish => (1.0 / 6.0, 0.5, f64::INFINITY),
            Self::None | Self::Sigmoid | Self::Silu => (1.0, f64::NEG_INFINITY, f64::INFINITY),
            Self::Relu => (1.0, output_offset.into(), f64::INFINITY),
            Self::Clamp(low, high) => (1.0, low, high),
            Self::LeakyRelu(slope) => {
                ensure_input!(slope.is_finite(), "the slope of a leaky ReLU must be finite, but is {slope}");
                (slope, f64::NEG_INFINITY, f64::INFINITY)
            }
        };
        let [least, greatest] = [low.ceil() as i32, high.floor() as i32];
        ensure_input!(
            low <= high && (formula.is_float() || least <= greatest),
            "a clamp's bounds must enclose a value of the output's type, but are {low} and {high}"
        );
        let [first, last] = formula.output_range.unwrap_or_default();
        let stored @ [least, greatest] = [least, greatest].map(|bound| bound.clamp(first, last));
        let without_offset = stored.map(|bound| f64::from(bound) - f64::from(output_offset));
        let [low, high] = if formula.is_float() { [low, high] } else { without_offset };
        let safe_bias = (i32::MAX as u128).saturating_sub(largest_sum) as i32;
        let (residual_multiplier, residual_offset) = formula.residual.unwrap_or_default();
        Ok(Constants(
            [slope, low as f32, high as f32, residual_multiplier],
            [input_offset, output_offset, scale, shift as i32, least, greatest, safe_bias, residual_offset],
        ))
    }
}
