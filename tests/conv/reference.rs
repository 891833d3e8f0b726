//! Convolution's definition, in plain serial Rust and `f64`.

use clathra::conv::{Convolution, Layout, Math, PaddingMode};
use clathra::ndarray::Array4;

/// A layer's sizes, in NCHW order whatever the layout.
#[derive(Clone, Copy, Debug)]
pub struct Layer {
    pub input: [usize; 4],
    pub filters: usize,
    pub filter_size: [usize; 2],
    pub strides: [usize; 2],
    pub pads: [usize; 4],
    pub padding_mode: PaddingMode,
    pub dilations: [usize; 2],
    pub groups: usize,
    pub math: Math,
}

impl Layer {
    pub fn settings(&self, layout: Layout) -> Convolution {
        Convolution::new()
            .layout(layout)
            .strides(self.strides)
            .pads(self.pads)
            .dilations(self.dilations)
            .groups(self.groups)
            .padding_mode(self.padding_mode)
            .math(self.math)
    }

    pub fn weights_shape(&self) -> [usize; 4] {
        [self.filters, self.input[1] / self.groups, self.filter_size[0], self.filter_size[1]]
    }

    pub fn output_shape(&self) -> [usize; 4] {
        let side = |axis: usize| {
            let padded = self.input[2 + axis] + self.pads[axis] + self.pads[2 + axis];
            (padded - self.dilations[axis] * (self.filter_size[axis] - 1) - 1) / self.strides[axis] + 1
        };
        [self.input[0], self.filters, side(0), side(1)]
    }

    /// The row or column that a place in the padded image reads; `None` for a zero.
    fn source(&self, axis: usize, padded: usize) -> Option<usize> {
        let (pad, last) = (self.pads[axis], self.input[2 + axis] - 1);
        match self.padding_mode {
            PaddingMode::Reflect => Some(last - padded.abs_diff(pad).abs_diff(last)),
            PaddingMode::Replicate => Some(padded.saturating_sub(pad).min(last)),
            _ => padded.checked_sub(pad).filter(|&place| place <= last),
        }
    }

    /// One output, without the bias.
    pub fn correlate(&self, input: &Array4<f32>, weights: &Array4<f32>, [n, k, i, j]: [usize; 4]) -> f64 {
        let [_, channels, height, width] = self.weights_shape();
        let first_channel = k / (self.filters / self.groups) * channels;
        // Slices, because `ndarray`'s indexing would take most of the tests' time.
        let (image, filter) = (input.as_slice().unwrap(), weights.as_slice().unwrap());
        let (image, filter) = (
            &image[(n * self.input[1] + first_channel) * self.input[2] * self.input[3]..],
            &filter[k * channels * height * width..],
        );
        let mut sum = 0.0;
        for (r, s) in (0..height).flat_map(|r| (0..width).map(move |s| (r, s))) {
            let y = self.source(0, i * self.strides[0] + r * self.dilations[0]);
            let place = y.zip(self.source(1, j * self.strides[1] + s * self.dilations[1]));
            for c in 0..channels {
                let pixel = place.map_or(0.0, |(y, x)| image[(c * self.input[2] + y) * self.input[3] + x]);
                sum += f64::from(pixel) * f64::from(filter[(c * height + r) * width + s]);
            }
        }
        sum
    }
}

/// The axes that turn NCHW into a layout, and those that turn it back.
pub fn axes(layout: Layout) -> ([usize; 4], [usize; 4]) {
    if layout == Layout::Nhwc { ([0, 2, 3, 1], [0, 3, 1, 2]) } else { ([0, 1, 2, 3], [0, 1, 2, 3]) }
}
