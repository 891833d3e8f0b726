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
}

/// The kernel argument that `cl/conv/numbers.h` declares as `Formula`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Constants([f32; 4], [i32; 8]);

impl DeviceStruct for Constants {}

impl Activation {
    pub(crate) fn constants(self, formula: &Formula, largest_sum: u128) -> Result<Constants> {
        let Formula { input_offset, output_offset, scale, shift, .. } = *formula;
        let (slope, low, high) = match self {
            Self::None => (1.0, f64::NEG_INFINITY, f64::INFINITY),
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
