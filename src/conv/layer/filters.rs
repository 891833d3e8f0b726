//! The operand of a convolution.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use ndarray::Ix4;

use super::number::Number;
use crate::driver::lock;
use crate::{ArrayInput, Device, DeviceArray, Result};

/// Weights and an optional bias, on the host or the device. `load` also takes the weights alone.
#[derive(Clone, Debug)]
pub struct Filters<'a, W: Number = f32> {
    pub(crate) weights: ArrayInput<'a, W, Ix4>,
    bias: Option<ArrayInput<'a, W::Bias>>,
}

impl<'a, W: Number> Filters<'a, W> {
    /// Weights in the order that the [`Layout`](crate::conv::Layout) gives, without a bias.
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

/// The filters on the device, in the caller's layout.
pub struct Loaded<W: Number> {
    pub(crate) weights: DeviceArray<W, Ix4>,
    /// Zeros if the filters have no bias.
    pub(crate) bias: DeviceArray<W::Bias>,
    has_bias: bool,
    /// Every copy of these filters shares the list.
    pub(crate) wrong_plans: Arc<WrongPlans>,
}

/// The plans that `tune` found wrong, as pairs of a layer's key and a plan's code.
#[derive(Default)]
pub(crate) struct WrongPlans(Mutex<BTreeSet<[String; 2]>>);

impl WrongPlans {
    pub(crate) fn insert(&self, layer: &str, plan: &str) {
        lock(&self.0).insert([layer, plan].map(String::from));
    }

    pub(crate) fn of(&self, layer: &str) -> Vec<String> {
        let pairs = lock(&self.0);
        pairs.iter().filter(|[key, _]| key == layer).map(|[_, plan]| plan.clone()).collect()
    }
}

impl<W: Number> Loaded<W> {
    pub(crate) fn new(device: &Device, filters: Filters<'_, W>) -> Result<Self> {
        let shape = filters.weights.raw_dim();
        let (weights, bias) = (DeviceArray::uninit(device, shape)?, DeviceArray::uninit(device, shape[0])?);
        let mut loaded = Self { weights, bias, has_bias: false, wrong_plans: Arc::default() };
        loaded.overwrite(filters)?;
        Ok(loaded)
    }

    pub(crate) fn try_clone(&self) -> Result<Self> {
        let (weights, bias) = (self.weights.try_clone()?, self.bias.try_clone()?);
        Ok(Self { weights, bias, has_bias: self.has_bias, wrong_plans: self.wrong_plans.clone() })
    }

    pub(crate) fn overwrite(&mut self, Filters { weights, bias }: Filters<'_, W>) -> Result<()> {
        weights.ensure_fits(self.weights.device(), self.weights.shape(), "the array of weights")?;
        match bias {
            Some(bias) => {
                bias.ensure_fits(self.bias.device(), self.bias.shape(), "the bias, with one value for each filter,")?;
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
