//! The operand of a convolution.

use ndarray::Ix4;

use super::Number;
use crate::{ArrayInput, Device, DeviceArray, Result};

/// Weights and an optional bias, on the host or the device. `load` also takes the weights alone.
#[derive(Clone, Debug)]
pub struct Filters<'a, W: Number = f32> {
    pub(super) weights: ArrayInput<'a, W, Ix4>,
    bias: Option<ArrayInput<'a, W::Bias>>,
}

impl<'a, W: Number> Filters<'a, W> {
    /// Weights in the order that the [`Layout`](super::Layout) gives, without a bias.
    pub fn new(weights: impl Into<ArrayInput<'a, W, Ix4>>) -> Self {
        Self { weights: weights.into(), bias: None }
    }

    /// Sets the bias: one value for each filter, in `f32` for floats and `i32` for integers.
    #[must_use]
    pub fn bias(self, bias: impl Into<ArrayInput<'a, W::Bias>>) -> Self {
        Self { bias: Some(bias.into()), ..self }
    }
}

impl<'a, W: Number, I: Into<ArrayInput<'a, W, Ix4>>> From<I> for Filters<'a, W> {
    fn from(weights: I) -> Self {
        Self::new(weights)
    }
}

/// The filters on the device, as the caller laid them out.
pub struct Loaded<W: Number> {
    pub(super) weights: DeviceArray<W, Ix4>,
    /// Zeros if there is none.
    pub(super) bias: DeviceArray<W::Bias>,
    has_bias: bool,
}

impl<W: Number> Loaded<W> {
    pub(super) fn new(device: &Device, filters: Filters<'_, W>) -> Result<Self> {
        let shape = filters.weights.raw_dim();
        let (weights, bias) = (DeviceArray::uninit(device, shape)?, DeviceArray::uninit(device, shape[0])?);
        let mut loaded = Self { weights, bias, has_bias: false };
        loaded.overwrite(filters)?;
        Ok(loaded)
    }

    pub(super) fn try_clone(&self) -> Result<Self> {
        Ok(Self { weights: self.weights.try_clone()?, bias: self.bias.try_clone()?, ..*self })
    }

    pub(super) fn overwrite(&mut self, Filters { weights, bias }: Filters<'_, W>) -> Result<()> {
        weights.ensure_fits(&self.weights, "the array of weights")?;
        match bias {
            Some(bias) => {
                bias.ensure_fits(&self.bias, "the bias, with one value for each filter,")?;
                self.bias.assign(bias)?;
                self.has_bias = true;
            }
            None => {
                ensure_input!(!self.has_bias, "the filters have a bias, so an update needs one too");
                self.bias.memory_mut().clear()?;
            }
        }
        self.weights.assign(weights)
    }
}
