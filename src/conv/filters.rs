//! The operand of a convolution.

use ndarray::Ix4;

use super::Convolution;
use crate::{ArrayInput, Device, DeviceArray, Result};

/// Weights and an optional bias, on the host or the device. `load` also takes the weights alone.
#[derive(Clone, Debug)]
pub struct Filters<'a> {
    weights: ArrayInput<'a, f32, Ix4>,
    bias: Option<ArrayInput<'a, f32>>,
}

impl<'a> Filters<'a> {
    /// Weights in the order that the [`Layout`](super::Layout) gives, without a bias.
    pub fn new(weights: impl Into<ArrayInput<'a, f32, Ix4>>) -> Self {
        Self { weights: weights.into(), bias: None }
    }

    /// Sets the bias: one value for each filter.
    #[must_use]
    pub fn bias(self, bias: impl Into<ArrayInput<'a, f32>>) -> Self {
        Self { bias: Some(bias.into()), ..self }
    }
}

impl<'a, W: Into<ArrayInput<'a, f32, Ix4>>> From<W> for Filters<'a> {
    fn from(weights: W) -> Self {
        Self::new(weights)
    }
}

/// The filters on the device, as the caller laid them out.
pub struct Loaded {
    pub(super) weights: DeviceArray<f32, Ix4>,
    /// Zeros if there is none.
    pub(super) bias: DeviceArray<f32>,
}

impl Loaded {
    pub(super) fn new(device: &Device, settings: &Convolution, filters: Filters<'_>) -> Result<Self> {
        let shape = filters.weights.raw_dim();
        settings.check_filters(filters.weights.shape())?;
        let mut loaded =
            Self { weights: DeviceArray::uninit(device, shape)?, bias: DeviceArray::uninit(device, shape[0])? };
        loaded.overwrite(filters)?;
        Ok(loaded)
    }

    pub(super) fn overwrite(&mut self, Filters { weights, bias }: Filters<'_>) -> Result<()> {
        weights.ensure_fits(&self.weights, "the array of weights")?;
        match bias {
            Some(bias) => {
                bias.ensure_fits(&self.bias, "the bias, with one value for each filter,")?;
                self.bias.assign(bias)?;
            }
            None => self.bias.memory_mut().clear()?,
        }
        self.weights.assign(weights)
    }
}
