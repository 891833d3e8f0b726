//! The input of one run of a layer.

use ndarray::Ix4;

use super::number::Number;
use crate::{ArrayInput, DeviceView};

/// A batch of images, and optionally a residual. `run` also takes the images alone. `Y` is the output's type.
#[derive(Clone, Debug)]
pub struct Input<'a, T: Number = f32, Y: Number = T> {
    pub(crate) images: ArrayInput<'a, T, Ix4>,
    pub(crate) residual: Option<DeviceView<'a, Y, Ix4>>,
}

impl<'a, T: Number, Y: Number> Input<'a, T, Y> {
    /// Images on the host or the device, in the order that the [`Layout`](crate::conv::Layout) gives.
    pub fn new(images: impl Into<ArrayInput<'a, T, Ix4>>) -> Self {
        Self { images: images.into(), residual: None }
    }

    /// Adds an array of the output's type and shape, before the activation.
    #[must_use]
    pub fn residual(self, residual: impl Into<DeviceView<'a, Y, Ix4>>) -> Self {
        Self { residual: Some(residual.into()), ..self }
    }
}

impl<'a, T: Number, Y: Number, I: Into<ArrayInput<'a, T, Ix4>>> From<I> for Input<'a, T, Y> {
    fn from(images: I) -> Self {
        Self::new(images)
    }
}
