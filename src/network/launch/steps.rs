//! Which tasks are small enough for `cl/network/sequence.cl`, and its table of them.

use std::ops::Range;

use bytemuck::{bytes_of, cast_slice};

use super::map::{self, Chain};
use super::plan::Plan;
use super::pool::Sizes;
use crate::Result;
use crate::conv::Activation;
use crate::dynamic::DataType;
use crate::network::graph::map::{Map, Step};
use crate::network::graph::operation::{Layer, Sliding};
use crate::network::model::function::Function;
use crate::network::schedule::tasks::{Kernel, Schedule, Task};
use crate::network::schedule::view::{View, row_major};

/// The floats in the widest vector of any device.
pub(super) const WIDEST: usize = 16;
/// `PIXELS` of the kernel.
const TILE: usize = 6;
/// In this time, about 35 us, a launch that wakes the other cores repays its cost.
const MOST_CYCLES: f64 = 100_000.0;
/// With no larger number in a window, no coordinate in the kernel overflows.
const LONGEST_SIDE: usize = 1 << 12;

#[derive(Clone, Copy)]
enum Kind {
    Dense,
    Depthwise,
    Pool,
    Resample,
    Map,
}

/// The ranges of two or more small tasks, on a device with vectors of `width` floats.
pub(super) fn small_tasks(schedule: &Schedule, width: usize) -> Vec<Range<usize>> {
    let is_small = |task: &Task| {
        let is_single = |view: &View| schedule.buffers[view.buffer].data_type == DataType::F32 && view.len() > 0;
        task.views().into_iter().all(is_single) && cycles(task, width) <= MOST_CYCLES && has_step(task)
    };
    let small = Vec::from_iter((0..schedule.tasks.len()).filter(|&time| is_small(&schedule.tasks[time])));
    let neighbours = small.chunk_by(|own, next| own + 1 == *next).filter(|times| times.len() > 1);
    neighbours.map(|times| times[0]..times[0] + times.len()).collect()
}

/// Whether the kernel has a step for it.
fn has_step(task: &Task) -> bool {
    let is_short = |Sliding { size, strides, dilations, pads }: &Sliding| {
        [&size[..], strides, dilations, pads].concat().iter().all(|&own| own <= LONGEST_SIDE)
    };
    match &task.kernel {
        Kernel::Layer(layer) => {
            // The kernel leaves out rows of padding, whose zeros would make an infinite weight a NaN.
            let is_finite = || {
                layer.weights.floats().iter().all(|own| own.is_finite())
                    && layer.factors.iter().all(|own| own.is_finite())
            };
            let is_depthwise = [task.inputs[0].shape[3], task.output.shape[3]] == [layer.groups; 2];
            (layer.groups == 1 || is_depthwise) && is_short(&layer.window) && is_finite()
        }
        Kernel::Pool(pool, _) => is_short(&pool.window),
        Kernel::Map(_) | Kernel::Resample(_) => true,
    }
}

/// A rough count of one core's cycles.
fn cycles(task: &Task, width: usize) -> f64 {
    let shape = &task.output.shape;
    let vectors = || {
        let length = shape[shape.len() - 1];
        (task.output.len() / length * length.div_ceil(width)) as f64
    };
    let taps = |window: &Sliding| window.size[0] as f64 * window.size[1] as f64;
    match &task.kernel {
        Kernel::Layer(layer) => {
            let row = images(layer, task)[1].shape[2];
            let tiles = vectors() * row.div_ceil(TILE) as f64 / row as f64;
            let depth = (layer.weights.len() / shape[3]) as f64;
            // The weights may come from memory.
            tiles * (4.0 * depth + 8.0 * taps(&layer.window) + 24.0) + layer.weights.len() as f64 / 2.0
        }
        Kernel::Pool(pool, _) => vectors() * (4.0 * taps(&pool.window) + 16.0),
        Kernel::Resample(resample) => vectors() * (4.0 * resample.per_output as f64 + 4.0),
        Kernel::Map(own) => {
            let (length, strides) = map::axes(Plan::CpuSequences, &task.views()).swap_remove(0);
            let scattered = strides.iter().filter(|stride| !(0..=1).contains(*stride)).count();
            let row = length.div_ceil(width) * (4 + 8 * own.steps.len()) + length * scattered + 16;
            (task.output.len() / length) as f64 * row as f64
        }
    }
}

/// A layer's input and output. If it is pointwise, all their pixels are one row, which leaves no tile half empty.
fn images(layer: &Layer, task: &Task) -> [View; 2] {
    [&task.inputs[0], &task.output].map(|view| match layer.window == Sliding::POINT {
        true => View::dense(view.buffer, &[1, 1, view.len() / view.shape[3], view.shape[3]], &row_major(4)),
        false => view.clone(),
    })
}

/// The bounds that the kernel applies as it stores a layer's outputs, and what is left to do.
fn split_activation(activation: Activation) -> ([f32; 2], Option<Map>) {
    let (function, constants) = match activation {
        Activation::None => return ([f32::NEG_INFINITY, f32::INFINITY], None),
        Activation::Relu => return ([0.0, f32::INFINITY], None),
        Activation::Clamp(low, high) => return ([low as f32, high as f32], None),
        Activation::LeakyRelu(slope) => (Function::LeakyRelu, [slope, 0.0]),
        Activation::HardSigmoid(slope, offset) => (Function::HardSigmoid, [slope, offset]),
        Activation::HardSwish => (Function::HardSwish, [0.0; 2]),
        Activation::Sigmoid | Activation::Silu => (Function::Sigmoid, [0.0; 2]),
    };
    let mut rest = Map::unary(function, constants);
    if activation == Activation::Silu {
        rest.steps.push(Step { function: Function::Multiply, input: Some(0), constants });
    }
    (split_activation(Activation::None).0, Some(rest))
}

/// The kernel's `table`.
pub(super) struct Table<'a> {
    pub(super) bytes: Vec<u8>,
    pub(super) schedule: &'a Schedule,
    /// The kernel's number for a buffer's array.
    pub(super) array_of: &'a dyn Fn(usize) -> usize,
}

impl Table<'_> {
    pub(super) fn words(&self) -> u32 {
        (self.bytes.len() / size_of::<u32>()) as u32
    }

    /// If the task is a layer, its weights start at `first_weight`.
    pub(super) fn add(&mut self, task: &Task, first_weight: usize) -> Result<()> {
        let (views, shape) = (task.views(), &task.output.shape);
        match &task.kernel {
            Kernel::Layer(layer) => {
                let ([input, output], (bounds, rest)) = (images(layer, task), split_activation(layer.activation));
                let window = Sizes::new(layer.window, false, 1.0, [&input, &output])?;
                let counts = [input.shape[0], shape[3], first_weight].map(|count| count as u32);
                let zeros = WIDEST + if layer.window.pads == [0; 4] { 0 } else { input.shape[3] + WIDEST };
                let bias = Vec::from_iter(layer.bias.iter().map(|&bias| bias as f32).chain(vec![0.0; zeros]));
                let kind = if layer.groups == 1 { Kind::Dense } else { Kind::Depthwise };
                self.step(kind, &views, &[bytes_of(&window), bytes_of(&counts), bytes_of(&bounds), cast_slice(&bias)]);
                rest.iter().for_each(|rest| self.map(rest, &[&output; 2]));
            }
            Kernel::Pool(pool, divisor) => {
                let window = Sizes::new(pool.window, pool.counts_padding, *divisor, [views[0], views[1]])?;
                self.step(
                    Kind::Pool,
                    &views,
                    &[bytes_of(&window), bytes_of(&[shape[0] as u32, pool.reduction as u32])],
                );
            }
            Kernel::Resample(own) => {
                let sizes = [shape[0], views[0].shape[1], shape[1], shape[2], own.per_output].map(|size| size as u32);
                self.step(Kind::Resample, &views, &[bytes_of(&sizes), bytes_of(&own.fill), cast_slice(&own.taps)]);
            }
            Kernel::Map(own) => self.map(own, &views),
        }
        Ok(())
    }

    fn map(&mut self, own: &Map, views: &[&View]) {
        let (axes, output) = (map::axes(Plan::CpuSequences, views), views.len() - 1);
        let is_whole = views[output].len() == self.schedule.buffers[views[output].buffer].len;
        let counts = [axes.len() as u32, (is_whole && axes[0].1[output] == 1).into()];
        let (chain, codes) = (Chain::new(own, views, &axes), map::codes(own).to_le_bytes());
        self.step(Kind::Map, views, &[bytes_of(&chain), &codes, bytes_of(&counts)]);
    }

    fn step(&mut self, kind: Kind, views: &[&View], parts: &[&[u8]]) {
        let (mut head, rest) = ([-1; Map::MOST_INPUTS + 3], parts.concat());
        for (view, place) in views.iter().zip((1..views.len()).chain([Map::MOST_INPUTS + 1])) {
            head[place] = (self.array_of)(view.buffer) as i32;
        }
        (head[0], head[Map::MOST_INPUTS + 2]) = (kind as i32, (head.len() + rest.len() / size_of::<u32>()) as i32);
        self.bytes.extend([bytes_of(&head), &rest].concat());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::schedule::tasks::Buffer;

    #[test]
    fn only_neighbours_that_are_small_and_in_f32_are_joined() {
        let [small, large, half] = [(DataType::F32, 99), (DataType::F32, 1 << 24), (DataType::F16, 99)];
        let mut schedule = Schedule::default();
        for (buffer, (data_type, len)) in
            [small, small, large, small, half, small, small, small].into_iter().enumerate()
        {
            let (view, kernel) = (View::dense(buffer, &[len], &[0]), Kernel::Map(Map::copy()));
            schedule.buffers.push(Buffer { data_type, len, content: None });
            schedule.tasks.push(Task { origins: vec![], kernel, inputs: vec![view.clone()], output: view });
        }
        assert_eq!(small_tasks(&schedule, 8), [0..2, 5..8]);
    }
}
