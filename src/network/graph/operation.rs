//! What a node computes.

use super::map::{Map, Quantization};
use crate::conv::Activation;
use crate::network::model::operator::Reduction;
use crate::network::model::tensor::Tensor;

#[derive(Clone, Debug)]
pub(crate) enum Operation {
    /// Reads the images, and any residual.
    Layer(Box<Layer>),
    Map(Map),
    /// Over the axes after N and C.
    Pool(Pool),
    /// The output keeps these axes, with a length of 1.
    Reduce {
        reduction: Reduction,
        axes: Vec<usize>,
    },
    Resample(Resample),
    Concat {
        axis: usize,
    },
    Reshape,
    Transpose(Vec<usize>),
    /// A start and a step for each axis.
    Slice(Vec<(usize, isize)>),
}

/// A window that slides over an image. Pairs are (height, width); an image with one axis has a height of 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Sliding {
    pub(crate) size: [usize; 2],
    pub(crate) strides: [usize; 2],
    pub(crate) dilations: [usize; 2],
    /// Top, left, bottom and right.
    pub(crate) pads: [usize; 4],
}

impl Sliding {
    pub(crate) const POINT: Self = Self { size: [1; 2], strides: [1; 2], dilations: [1; 2], pads: [0; 4] };

    /// The pixels from the first tap to the last.
    pub(crate) fn span(&self, axis: usize) -> usize {
        (self.size[axis] - 1) * self.dilations[axis] + 1
    }
}

/// A convolution, or a dense layer as a convolution of 1 x 1.
#[derive(Clone, Debug)]
pub(crate) struct Layer {
    /// K, C/G, R, S.
    pub(crate) weights: Tensor,
    /// Each filter's weights are still to be multiplied by its factor, which spares a copy of them for each pin.
    pub(crate) factors: Vec<f64>,
    pub(crate) bias: Vec<f64>,
    pub(crate) window: Sliding,
    pub(crate) groups: usize,
    /// If so, the channels are the last axis and all others count as the batch. If not, they are axis 1.
    pub(crate) is_dense: bool,
    pub(crate) activation: Activation,
    /// The same weights as integers, if the model stores them so with a scale for each filter or for all.
    pub(crate) quantized: Option<Quantized>,
    /// Set if the layer reads and writes bytes.
    pub(crate) integers: Option<Integers>,
    /// A number that the layer has in every pin, if its weights are the same in all.
    pub(crate) identity: Option<usize>,
}

impl Layer {
    /// The largest magnitude of a finite weight times its factor.
    pub(crate) fn largest_weight(&self) -> f64 {
        let largest = |filter: ndarray::ArrayViewD<'_, f32>| {
            filter.fold(0.0, |most: f32, weight| if weight.is_finite() { most.max(weight.abs()) } else { most })
        };
        let weights = self.weights.floats();
        weights
            .outer_iter()
            .zip(&self.factors)
            .map(|(own, factor)| f64::from(largest(own)) * factor.abs())
            .fold(0.0, f64::max)
    }

    /// The axis of the channels, in an input or an output with this many axes.
    pub(crate) fn channel_axis(&self, axes: usize) -> usize {
        if self.is_dense { axes - 1 } else { 1 }
    }
}

/// A constant as the model stores it.
#[derive(Clone, Debug)]
pub(crate) struct Quantized {
    pub(crate) values: Tensor,
    /// One for all values, or one for each index along `axis`.
    pub(crate) quantizations: Vec<Quantization>,
    pub(crate) axis: usize,
}

/// A layer's arithmetic in bytes. Its bias is in steps of the sum, and its activation in steps of the output.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Integers {
    pub(crate) input: Quantization,
    pub(crate) output: Quantization,
    pub(crate) residual: Option<Quantization>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Pool {
    pub(crate) reduction: Reduction,
    pub(crate) window: Sliding,
    /// Whether a mean counts the taps in the padding.
    pub(crate) counts_padding: bool,
}

/// Each output along an axis is a weighted sum of a few inputs along it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Resample {
    pub(crate) axis: usize,
    /// `per_output` for each output. A single tap has a weight of 1.
    pub(crate) taps: Vec<Tap>,
    pub(crate) per_output: usize,
    pub(crate) fill: f32,
}

/// `Tap` of `cl/network/window.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Tap {
    /// Negative for the fill value.
    pub(crate) index: i32,
    pub(crate) weight: f32,
}

impl crate::driver::DeviceStruct for Tap {}

impl Resample {
    /// Fails unless the host can hold this many taps.
    pub(crate) fn ensure_room(taps: usize) -> crate::Result<()> {
        crate::driver::ensure_host_room(2 * taps * size_of::<Tap>(), "a table of indices")
    }

    /// Takes the input at each index, or `fill` where there is none.
    pub(crate) fn select(axis: usize, indices: impl Iterator<Item = Option<usize>>, fill: f32) -> Self {
        let taps = indices.map(|index| Tap { index: index.map_or(-1, |index| index as i32), weight: 1.0 }).collect();
        Self { axis, taps, per_output: 1, fill }
    }

    /// The zeros before and after an axis of this length, if they are all that it adds.
    pub(crate) fn zero_padding(&self, length: usize) -> Option<[usize; 2]> {
        let before = self.taps.iter().position(|tap| tap.index == 0)?;
        let padded = (0..self.taps.len()).map(|place| place.checked_sub(before).filter(|&index| index < length));
        let after = self.taps.len().checked_sub(before + length)?;
        (*self == Self::select(self.axis, padded, 0.0)).then_some([before, after])
    }
}
