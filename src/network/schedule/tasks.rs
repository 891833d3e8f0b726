//! What a pinned network launches, as plain data.

use super::view::View;
use crate::dynamic::DataType;
use crate::network::graph::map::Map;
use crate::network::graph::operation::{Layer, Pool, Resample};
use crate::network::model::tensor::Tensor;

#[derive(Debug, Default)]
pub(crate) struct Schedule {
    pub(crate) buffers: Vec<Buffer>,
    pub(crate) tasks: Vec<Task>,
    pub(crate) inputs: Vec<Place>,
    pub(crate) outputs: Vec<Place>,
}

impl Schedule {
    /// The number of the input that is in this buffer, if it is no output and only one view of one task has it.
    pub(crate) fn input_read_once(&self, buffer: usize) -> Option<usize> {
        let is_own = |place: &Place| matches!(place, Place::Device(view) if view.buffer == buffer);
        let input = self.inputs.iter().position(is_own).filter(|_| !self.outputs.iter().any(is_own))?;
        let views = self.tasks.iter().flat_map(Task::views);
        (views.filter(|view| view.buffer == buffer).count() == 1).then_some(input)
    }
}

#[derive(Debug)]
pub(crate) struct Buffer {
    pub(crate) data_type: DataType,
    pub(crate) len: usize,
    /// The values of a constant.
    pub(crate) content: Option<Tensor>,
}

impl Buffer {
    pub(crate) fn bytes(&self) -> usize {
        self.len * self.data_type.bytes()
    }
}

/// Where one of the model's inputs or outputs is.
#[derive(Debug)]
pub(crate) enum Place {
    /// Dense and row-major.
    Device(View),
    /// Its values are fixed by the pin.
    Host(Tensor),
}

#[derive(Debug)]
pub(crate) struct Task {
    /// The model's nodes that it works for.
    pub(crate) origins: Vec<usize>,
    pub(crate) kernel: Kernel,
    pub(crate) inputs: Vec<View>,
    pub(crate) output: View,
}

impl Task {
    /// The inputs, and then the output.
    pub(crate) fn views(&self) -> Vec<&View> {
        self.inputs.iter().chain([&self.output]).collect()
    }
}

#[derive(Debug)]
pub(crate) enum Kernel {
    /// Its views are dense, with the axes N, H, W, C.
    Layer(Box<Layer>),
    /// Its views have one shape, and any strides.
    Map(Map),
    /// Its views are dense, with the axes N, H, W, C. A sum is divided by the number.
    Pool(Pool, f32),
    /// Its views are dense, with three axes. It works along the middle one.
    Resample(Resample),
}
