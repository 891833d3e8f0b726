//! Convolution, pooling and reductions.

use super::call::{Call, axes, axis};
use crate::Result;
use crate::dynamic::DataType;
use crate::network::graph::operation::{Layer, Operation, Pool, Sliding};
use crate::network::model::function::Function;
use crate::network::model::operator::{AutoPad, Reduction, Window};

/// A batch of images with one or two axes each.
pub(super) struct Images {
    pub(super) batch: usize,
    pub(super) channels: usize,
    /// The height is 1 if an image has one axis.
    pub(super) size: [usize; 2],
    pub(super) axes: usize,
}

impl Images {
    pub(super) fn of(shape: &[usize]) -> Result<Self> {
        match *shape {
            [batch, channels, width] => Ok(Self { batch, channels, size: [1, width], axes: 1 }),
            [batch, channels, height, width] => Ok(Self { batch, channels, size: [height, width], axes: 2 }),
            _ => Err(crate::Error::Unsupported(format!(
                "it takes N, C and one or two more axes, but has shape {shape:?}"
            ))),
        }
    }

    /// The shape of as many images with other channels and another size.
    pub(super) fn shape(&self, channels: usize, size: [usize; 2]) -> Vec<usize> {
        [&[self.batch, channels], &size[2 - self.axes..]].concat()
    }

    /// An attribute with a value for each axis of an image, or with none.
    pub(super) fn pair(&self, name: &str, list: &[usize], default: usize) -> Result<[usize; 2]> {
        match (list, self.axes) {
            ([], _) => Ok([default; 2]),
            (&[width], 1) => Ok([default, width]),
            (&[height, width], 2) => Ok([height, width]),
            _ => Err(invalid!("{name} must have {} values, but is {list:?}", self.axes)),
        }
    }

    /// The window with its stated padding. `size` is that of the weights or of the attribute.
    pub(super) fn window(&self, window: &Window, size: &[usize]) -> Result<Sliding> {
        ensure_input!(size.len() == self.axes, "a window of {size:?} does not suit the input's {} axes", self.axes);
        ensure_input!(
            !size.contains(&0) && !self.size.contains(&0),
            "a window of {size:?} and images of {:?} must not be empty",
            &self.size[2 - self.axes..]
        );
        ensure_input!(
            window.size.is_empty() || window.size == size,
            "kernel_shape is {:?}, but the weights have {size:?}",
            window.size
        );
        ensure_input!(
            [0, 2 * self.axes].contains(&window.pads.len()),
            "pads must have {} values, but is {:?}",
            2 * self.axes,
            window.pads
        );
        ensure_input!(
            window.auto_pad == AutoPad::NotSet || window.pads.iter().all(|&pad| pad == 0),
            "it has both auto_pad and pads"
        );
        let (before, after) = window.pads.split_at(window.pads.len() / 2);
        let ([top, left], [bottom, right]) = (self.pair("pads", before, 0)?, self.pair("pads", after, 0)?);
        Ok(Sliding {
            size: self.pair("kernel_shape", size, 1)?,
            strides: self.pair("strides", &window.strides, 1)?,
            dilations: self.pair("dilations", &window.dilations, 1)?,
            pads: [top, left, bottom, right],
        })
    }

    /// The window with the padding that `auto_pad` asks for, and the output's size.
    fn slide(&self, stated: &Window, size: &[usize], rounds_up: bool) -> Result<(Sliding, [usize; 2])> {
        let (mut window, mut out_size) = (self.window(stated, size)?, [0; 2]);
        for (axis, out_length) in out_size.iter_mut().enumerate() {
            let (length, stride, span) = (self.size[axis], window.strides[axis], window.span(axis));
            if matches!(stated.auto_pad, AutoPad::SameUpper | AutoPad::SameLower) {
                let total = (length.saturating_sub(1) / stride * stride + span).saturating_sub(length);
                let before = if stated.auto_pad == AutoPad::SameUpper { total / 2 } else { total.div_ceil(2) };
                (window.pads[axis], window.pads[axis + 2]) = (before, total - before);
            }
            let padded = window.pads[axis] + length + window.pads[axis + 2];
            let slack = (padded + if rounds_up { stride - 1 } else { 0 }).checked_sub(span);
            let slack = slack.ok_or_else(|| {
                invalid!("its window spans {span} pixels, but the padded input has {padded}; use a larger image")
            })?;
            // Rounding up adds no window that starts beyond the image.
            let is_beyond = rounds_up && slack / stride * stride >= window.pads[axis] + length;
            *out_length = slack / stride + usize::from(!is_beyond);
        }
        Ok((window, out_size))
    }
}

impl Call<'_> {
    pub(super) fn conv(&mut self, window: &Window, groups: usize) -> Result<usize> {
        let (images, weights) = (Images::of(&self.shape(0))?, self.shape(1));
        let (window, out_size) = images.slide(window, weights.get(2..).unwrap_or_default(), false)?;
        let (filters, channels) = (weights[0], weights[1]);
        ensure_input!(
            channels * groups == images.channels && filters.is_multiple_of(groups),
            "weights of shape {weights:?} in {groups} groups do not suit an input with {} channels",
            images.channels
        );
        let layer = self.layer(Some(0), |own| own.reshaped(&[filters, channels, window.size[0], window.size[1]]))?;
        let bias = self.per_channel(2, filters)?.unwrap_or(layer.bias);
        let operation = Operation::Layer(Box::new(Layer { window, groups, bias, ..*layer }));
        self.builder.keeping_type(operation, self.input(0), images.shape(filters, out_size))
    }

    pub(super) fn pool(
        &mut self,
        reduction: Reduction,
        window: &Window,
        rounds_up: bool,
        counts_padding: bool,
    ) -> Result<usize> {
        let x = if reduction == Reduction::Max { self.input(0) } else { self.floats()? };
        let images = Images::of(&self.shape(0))?;
        let (window, out_size) = images.slide(window, &window.size, rounds_up)?;
        if (window.size, window.dilations, window.pads) == (images.size, [1; 2], [0; 4]) {
            return self.global_pool(reduction);
        }
        let pool = Operation::Pool(Pool { reduction, window, counts_padding });
        self.builder.keeping_type(pool, x, images.shape(images.channels, out_size))
    }

    pub(super) fn global_pool(&mut self, reduction: Reduction) -> Result<usize> {
        let (x, axes) = (self.reduced(reduction)?, 2..self.shape(0).len());
        self.builder.reduce(reduction, x, axes.collect())
    }

    pub(super) fn reduce(&mut self, reduction: Reduction, keeps_axes: bool, no_axes_mean_all: bool) -> Result<usize> {
        let (x, shape) = (self.reduced(reduction)?, self.shape(0));
        let mut axes = axes(&self.integers(1)?.unwrap_or_default(), shape.len())?;
        if axes.is_empty() && no_axes_mean_all {
            axes = (0..shape.len()).collect();
        }
        let others = (0..shape.len()).filter(|axis| !axes.contains(axis)).map(|axis| shape[axis]).collect();
        let reduced = self.builder.reduce(reduction, x, axes)?;
        if keeps_axes { Ok(reduced) } else { self.builder.reshape(reduced, others) }
    }

    pub(super) fn softmax(&mut self, first: i64, takes_later_axes: bool) -> Result<usize> {
        let (x, count) = (self.floats()?, self.shape(0).len());
        let (first, builder) = (axis(first, count)?, &mut *self.builder);
        let axes = Vec::from_iter(first..if takes_later_axes { count } else { first + 1 });
        let largest = builder.reduce(Reduction::Max, x, axes.clone())?;
        let shifted = builder.binary(Function::Subtract, x, largest)?;
        let powers = builder.unary(Function::Exp, [0.0; 2], shifted)?;
        // A sum of many powers could overflow `f16`.
        let sum = builder.reduce_as(DataType::F32, Reduction::Sum, powers, axes)?;
        builder.binary(Function::Divide, powers, sum)
    }

    /// The input. Activations may hold bytes only for a maximum.
    fn reduced(&self, reduction: Reduction) -> Result<usize> {
        let is_constant = self.builder.graph.values[self.input(0)].constant.is_some();
        if reduction == Reduction::Max || is_constant { Ok(self.input(0)) } else { self.floats() }
    }
}
