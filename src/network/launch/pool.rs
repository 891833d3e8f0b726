//! The launch of `cl/network/pool.cl`.

use bytemuck::{Pod, Zeroable};

use super::grid::{Grid, Operand, with_types};
use super::plan::Plan;
use crate::driver::{ByValue, Prepared, index_u32};
use crate::network::graph::operation::{Pool, Sliding};
use crate::network::schedule::view::View;
use crate::{Device, Result};

/// `Pool` of `cl/network/window.h`: eight pairs, three counts and the divisor.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Sizes([[i32; 2]; 8], [u32; 3], f32);

impl Sizes {
    /// `views` are the input and the output.
    pub(super) fn new(window: Sliding, counts_padding: bool, divisor: f32, views: [&View; 2]) -> Result<Self> {
        let Sliding { size: window, strides, dilations, pads } = window;
        let [size, out_size] = views.map(|view| [view.shape[1], view.shape[2]]);
        for axis in 0..2 {
            // A last window may start a stride beyond the padding, and the kernel rounds distances up by a dilation.
            let reach = pads[axis] + size[axis] + pads[axis + 2] + strides[axis] + dilations[axis];
            index_u32(
                if window[axis] == strides[axis] && pads == [0; 4] { size[axis] } else { reach },
                "a pool's padded length",
            )?;
        }
        let [size, out_size, window, strides, dilations, before, after] =
            [size, out_size, window, strides, dilations, [pads[0], pads[1]], [pads[2], pads[3]]]
                .map(|pair| pair.map(|own| own as i32));
        let counted = i32::from(counts_padding);
        let (from, to) = (before.map(|pad| -counted * pad), [0, 1].map(|axis| size[axis] + counted * after[axis]));
        let channels = views[0].shape[3] as u32;
        Ok(Self([size, out_size, window, strides, dilations, before, from, to], [channels, 0, 0], divisor))
    }
}

pub(super) fn prepare(
    device: &Device,
    plan: Plan,
    (pool, divisor): (&Pool, f32),
    input: Operand<'_>,
    output: Operand<'_>,
) -> Result<Prepared> {
    let mut sizes = Sizes::new(pool.window, pool.counts_padding, divisor, [input.view, output.view])?;
    let (channels, taps) = (input.view.shape[3], pool.window.size.iter().product());
    let grid = Grid::new(device.properties(), plan, [output.view.len() / channels, channels], usize::MAX, taps);
    sizes.1 = [channels, grid.vectors, grid.run].map(|count| count as u32);
    let source =
        with_types(grid.source(cl_file!("network/pool.cl")), input, output).define("REDUCTION", pool.reduction as u32);
    grid.prepare(device, &source, "pool_values", args![output.memory, input.memory, ByValue(sizes)])
}
