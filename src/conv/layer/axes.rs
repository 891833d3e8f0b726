//! Images and filters with fewer than four axes, by the rules of [`convolve_image`](crate::conv::convolve_image).

use ndarray::{ArrayRef, ArrayView4, Axis, Dim, IxDyn, RemoveAxis};

use super::settings::{Layout, Settings};
use crate::Result;

/// The four axes that an array stands for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FullShape {
    pub(crate) shape: [usize; 4],
    /// The channels' axis, if the array lacks it.
    added_channels: Option<Axis>,
}

impl FullShape {
    /// The array with four axes, without a copy. A single filter is repeated for each group.
    pub(crate) fn view<'a, T>(&self, array: &'a ArrayRef<T, IxDyn>) -> Result<ArrayView4<'a, T>> {
        let view = match self.added_channels {
            Some(axis) => array.broadcast(Dim(self.shape).remove_axis(axis)).map(|view| view.insert_axis(axis)),
            None => array.broadcast(self.shape),
        };
        view.ok_or_else(|| invalid!("an array of shape {:?} cannot take shape {:?}", array.shape(), self.shape))
    }
}

/// The full shapes of a layer's weights and input.
pub(crate) struct Axes {
    pub(crate) weights: FullShape,
    pub(crate) input: FullShape,
    /// The axes that the output loses again.
    dropped: [Option<usize>; 2],
}

impl Axes {
    pub(crate) fn new(&Settings { layout, groups, .. }: &Settings, weights: &[usize], image: &[usize]) -> Result<Self> {
        let axis = if layout == Layout::Nhwc { 3 } else { 1 };
        let as_given = |shape| FullShape { shape, added_channels: None };
        let one_channel =
            |count, y, x| FullShape { shape: layout.arrange([count, 1, y, x]), added_channels: Some(Axis(axis)) };
        let input = match *image {
            [height, width] => one_channel(1, height, width),
            [a, b, c] => as_given([1, a, b, c]),
            [n, a, b, c] => as_given([n, a, b, c]),
            _ => return Err(invalid!("the input must have 2, 3 or 4 axes, but its shape is {image:?}")),
        };
        let (channels, is_plain) = (input.shape[axis], image.len() == 2 && weights.len() == 2);
        ensure_input!(
            weights.len() != 3 || layout == Layout::Nchw,
            "in nhwc, filters of shape {weights:?} could be K, R, S or R, S, C; give them the four axes K, R, S, C"
        );
        ensure_input!(
            !matches!(weights.len(), 2 | 3) || channels == groups,
            "filters of shape {weights:?} read one channel each, so the channels must equal the groups ({groups}), but \
             the input has {channels} (shape {image:?} as {layout}); set groups to the number of channels to \
             filter each on its own, with the layout nhwc if they come last, or give the filters four axes"
        );
        let weights = match *weights {
            [rows, columns] => one_channel(groups, rows, columns),
            [filters, rows, columns] => one_channel(filters, rows, columns),
            [k, a, b, c] => as_given([k, a, b, c]),
            _ => return Err(invalid!("the filters must have 2, 3 or 4 axes, but their shape is {weights:?}")),
        };
        Ok(Self { weights, input, dropped: [(image.len() < 4).then_some(0), is_plain.then_some(axis)] })
    }

    /// The output's shape without the batch axis if the image had none, and without K if neither array had channels.
    pub(crate) fn reduce(&self, output: &[usize]) -> Vec<usize> {
        (0..4).filter(|&axis| !self.dropped.contains(&Some(axis))).map(|axis| output[axis]).collect()
    }
}
