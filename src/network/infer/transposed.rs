//! A transposed convolution with strides (a, b) is a plain one with a b times the filters, one set for each phase of
//! the output, and then an interleaving of the phases.

use ndarray::{Array4, Ix4, s};

use super::call::Call;
use super::images::Images;
use crate::Result;
use crate::driver::ensure_host_room;
use crate::network::graph::builder::checked_len;
use crate::network::graph::operation::{Layer, Operation, Sliding};
use crate::network::model::operator::{AutoPad, Window};
use crate::network::model::tensor::Tensor;

impl Call<'_> {
    pub(super) fn conv_transpose(
        &mut self,
        stated: &Window,
        groups: usize,
        output_padding: &[usize],
        output_size: &[usize],
    ) -> Result<usize> {
        let (images, weights) = (Images::of(&self.shape(0))?, self.shape(1));
        let window = images.window(stated, weights.get(2..).unwrap_or_default())?;
        ensure_input!(
            weights[0] == images.channels && images.channels.is_multiple_of(groups),
            "weights of shape {weights:?} in {groups} groups do not suit an input of shape {:?}",
            self.shape(0)
        );
        let extra = images.pair("output_padding", output_padding, 0)?;
        // Some exporters put N and C before the size.
        let output_size = if output_size.len() == 2 + images.axes { &output_size[2..] } else { output_size };
        let is_same = matches!(stated.auto_pad, AutoPad::SameUpper | AutoPad::SameLower);

        // Output i is value `cropped + i` of the interleaved phases.
        let (mut cropped, mut size, mut plain) = ([0; 2], [0; 2], Sliding::POINT);
        for axis in 0..2 {
            let (length, stride) = (images.size[axis], window.strides[axis]);
            let whole = (length - 1) * stride + window.span(axis) + extra[axis];
            size[axis] = match output_size {
                [] if is_same => whole.min(length * stride),
                [] => whole.saturating_sub(window.pads[axis] + window.pads[axis + 2]),
                _ => images.pair("output_shape", output_size, 1)?[axis],
            };
            ensure_input!(size[axis] > 0, "its pads {:?} leave no output", stated.pads);
            ensure_input!(
                size[axis].max(whole) - (whole - extra[axis]) < stride.max(window.dilations[axis]),
                "its output_shape or output_padding adds a whole stride or more to an output of {}",
                whole - extra[axis]
            );
            cropped[axis] = match whole.saturating_sub(size[axis]) {
                _ if output_size.is_empty() && !is_same => window.pads[axis],
                total if stated.auto_pad == AutoPad::SameUpper => total / 2,
                total => total.div_ceil(2),
            };
            let taps = window.span(axis).div_ceil(stride);
            // Whole outputs of the plain convolution that would be cropped are not computed.
            let skipped = (cropped[axis] / stride).min(taps - 1);
            cropped[axis] -= skipped * stride;
            let after = ((cropped[axis] + size[axis]).div_ceil(stride) + skipped).saturating_sub(length);
            (plain.size[axis], plain.pads[axis], plain.pads[axis + 2]) =
                (taps, taps - 1 - skipped, after.max(skipped.saturating_sub(length - 1)));
        }
        let [rows, columns] =
            [0, 1].map(|axis| images.size[axis] + plain.pads[axis] + plain.pads[axis + 2] + 1 - plain.size[axis]);

        let ([a, b], per_group) = (window.strides, weights[1]);
        let (filters, all) = (groups * per_group, checked_len(&[groups, a, b, per_group])?);
        let layer = self.layer(None, |own| phases(own, groups, &window, plain.size))?;
        let bias = self.per_channel(2, filters)?.unwrap_or(vec![0.0; filters]);
        let bias = (0..all).map(|filter| bias[filter / (a * b * per_group) * per_group + filter % per_group]).collect();
        let operation = Operation::Layer(Box::new(Layer { window: plain, groups, bias, ..*layer }));

        let (x, builder) = (self.input(0), &mut *self.builder);
        let y = builder.keeping_type(operation, x, images.shape(all, [rows, columns]))?;
        // Interleaved with the channels last, as the next layer reads them.
        let y = builder.reshape(y, vec![images.batch, groups, a, b, per_group, rows, columns])?;
        let y = builder.transpose(y, &[0, 5, 2, 6, 3, 1, 4])?;
        let y = builder.reshape(y, vec![images.batch, rows * a, columns * b, filters])?;
        let mut y = builder.transpose(y, &[0, 3, 1, 2])?;
        for axis in 0..2 {
            y = builder.slice(y, 2 + axis, (cropped[axis], 1), size[axis])?;
        }
        builder.reshape(y, images.shape(filters, size))
    }
}

/// From weights C, K/G, R, S to the plain convolution's, with filters in the order group, phase, filter.
fn phases(weights: &Tensor, groups: usize, window: &Sliding, [height, width]: [usize; 2]) -> Result<Tensor> {
    let (&[all_channels, per_group, ..], [a, b]) = (weights.shape(), window.strides) else {
        unreachable!("it was checked")
    };
    let (channels, [rows, columns]) = (all_channels / groups, window.size);
    let stated = weights.reshaped(&[all_channels, per_group, rows, columns])?.floats();
    let stated = stated.into_dimensionality::<Ix4>().map_err(|error| invalid!("{error}"))?;
    let shape = [groups * a * b * per_group, channels, height, width];
    ensure_host_room(checked_len(&shape)? * size_of::<f32>(), "the weights of a transposed convolution")?;
    let mut plain = Array4::zeros(shape);
    for (group, row, column) in ndarray::indices((groups, rows, columns)) {
        let (y, x) = (row * window.dilations[0], column * window.dilations[1]);
        let first = ((group * a + y % a) * b + x % b) * per_group;
        let tap = stated.slice(s![group * channels..(group + 1) * channels, .., row, column]);
        plain.slice_mut(s![first..first + per_group, .., height - 1 - y / a, width - 1 - x / b]).assign(&tap.t());
    }
    Ok(Tensor::from_floats(weights.data_type, plain))
}
