//! Gives each value its type and place in memory. Layers and pools have their channels last, and the other operations
//! follow their inputs, so a network's own transposes cost nothing. A copy is made only where a kernel cannot read a
//! view as it lies.

use std::collections::HashMap;

use super::tasks::{Buffer, Kernel, Place, Schedule, Task};
use super::view::{View, row_major};
use crate::dynamic::DataType;
use crate::network::graph::map::Map;
use crate::network::graph::nodes::{Graph, Node};
use crate::network::graph::operation::{Operation, Pool, Sliding};
use crate::network::model::operator::Reduction;
use crate::network::model::tensor::Tensor;

/// A longer reduction is done in two launches, for more parallel work and shorter sums.
const LONGEST_REDUCTION: usize = 1024;

struct Layout<'a> {
    graph: &'a Graph,
    /// Whether activations in `f32` are stored in `f16`.
    halves: bool,
    schedule: Schedule,
    views: Vec<Option<View>>,
    /// The order of axes that a value's readers need, if one does.
    wanted: Vec<Option<Vec<usize>>>,
    /// The copy of a view in a type, with the strides of its order.
    copies: HashMap<(View, DataType, Vec<isize>), View>,
    origins: &'a [usize],
}

pub(crate) fn lay_out(graph: &Graph, halves: bool) -> Schedule {
    let (views, mut wanted) = (vec![None; graph.values.len()], vec![None; graph.values.len()]);
    graph.outputs.iter().for_each(|&output| wanted[output] = Some(row_major(graph.values[output].shape.len())));
    for node in &graph.nodes {
        if let Some(order) = channels_last(graph, node) {
            node.inputs.iter().for_each(|&input| wanted[input] = Some(order.clone()));
        }
    }
    let mut layout =
        Layout { graph, halves, schedule: Schedule::default(), views, wanted, copies: HashMap::new(), origins: &[] };
    for &input in &graph.inputs {
        let value = &graph.values[input];
        let place = value.constant.clone().map_or_else(|| Place::Device(layout.view(input)), Place::Host);
        layout.schedule.inputs.push(place);
    }
    for node in &graph.nodes {
        layout.origins = &node.origins;
        layout.views[node.output] = Some(layout.node(node));
    }
    for &output in &graph.outputs {
        let (value, producer) = (&graph.values[output], graph.nodes.iter().find(|node| node.output == output));
        layout.origins = producer.map_or(&[], |node| &node.origins);
        let on_device = || Place::Device(layout.dense(output, &row_major(value.shape.len()), value.data_type));
        let place = value.constant.clone().map_or_else(on_device, Place::Host);
        layout.schedule.outputs.push(place);
    }
    layout.schedule
}

/// The order of axes of a layer's or a pool's input and output.
fn channels_last(graph: &Graph, node: &Node) -> Option<Vec<usize>> {
    let axes = graph.values[node.output].shape.len();
    let channels = match &node.operation {
        Operation::Layer(layer) => layer.channel_axis(axes),
        Operation::Pool(_) => 1,
        _ => return None,
    };
    Some((0..axes).filter(|&axis| axis != channels).chain([channels]).collect())
}

/// A dense view in `order` as N, H, W, C. In a dense layer, all axes but the last are the batch.
fn as_images(view: &View, order: &[usize], is_dense: bool) -> View {
    let shape = match view.transposed(order).shape[..] {
        [batch, width, channels] if !is_dense => [batch, 1, width, channels],
        [batch, height, width, channels] if !is_dense => [batch, height, width, channels],
        ref all => [all[..all.len() - 1].iter().product(), 1, 1, all[all.len() - 1]],
    };
    View::dense(view.buffer, &shape, &row_major(4))
}

/// A dense view in `order` with three axes: those before a range of that order, those in it, and those after it.
fn around(view: &View, order: &[usize], range: std::ops::Range<usize>) -> View {
    let shape = view.transposed(order).shape;
    let lengths = [&shape[..range.start], &shape[range.clone()], &shape[range.end..]].map(|part| part.iter().product());
    View::dense(view.buffer, &lengths, &row_major(3))
}

impl Layout<'_> {
    fn allocate(&mut self, data_type: DataType, shape: &[usize], order: &[usize], content: Option<Tensor>) -> View {
        self.schedule.buffers.push(Buffer { data_type, len: shape.iter().product(), content });
        View::dense(self.schedule.buffers.len() - 1, shape, order)
    }

    /// An input or a constant gets its buffer when it is first read.
    fn view(&mut self, value: usize) -> View {
        let own = &self.graph.values[value];
        let known = self.views[value].clone();
        let view = known.unwrap_or_else(|| {
            self.allocate(own.data_type, &own.shape, &row_major(own.shape.len()), own.constant.clone())
        });
        self.views[value].insert(view).clone()
    }

    /// The type that a layer computes this value in.
    fn narrow_type(&self, value: usize) -> DataType {
        let own = self.graph.values[value].data_type;
        if self.halves && own == DataType::F32 { DataType::F16 } else { own }
    }

    /// A buffer for what any kernel but a layer's writes. Those can write any type.
    fn output(&mut self, node: &Node, order: &[usize]) -> View {
        let value = &self.graph.values[node.output];
        let data_type = match node.operation {
            _ if self.graph.outputs.contains(&node.output) => value.data_type,
            // A sum may pass the range of `f16`, and a softmax needs a maximum that is one of the values.
            Operation::Reduce { reduction: Reduction::Sum, .. } => value.data_type,
            Operation::Reduce { reduction: Reduction::Max, .. } => self.stored_type(node.inputs[0]),
            _ => self.narrow_type(node.output),
        };
        self.allocate(data_type, &value.shape, order, None)
    }

    fn launch(&mut self, kernel: Kernel, inputs: Vec<View>, output: View) {
        if output.len() > 0 {
            self.schedule.tasks.push(Task { origins: self.origins.into(), kernel, inputs, output });
        }
    }

    fn stored_type(&mut self, value: usize) -> DataType {
        let buffer = self.view(value).buffer;
        self.schedule.buffers[buffer].data_type
    }

    /// The value, dense in this order and of this type.
    fn dense(&mut self, value: usize, order: &[usize], data_type: DataType) -> View {
        let view = self.view(value);
        if view.is_dense(order) && self.stored_type(value) == data_type {
            return view;
        }
        let key = (view.clone(), data_type, View::dense(0, &view.shape, order).strides);
        if let Some(copy) = self.copies.get(&key) {
            return copy.clone();
        }
        let copy = self.allocate(data_type, &view.shape, order, None);
        self.launch(Kernel::Map(Map::copy()), vec![view], copy.clone());
        self.copies.entry(key).or_insert(copy).clone()
    }

    /// The value, dense in this order.
    fn dense_as_stored(&mut self, value: usize, order: &[usize]) -> View {
        let data_type = self.stored_type(value);
        self.dense(value, order, data_type)
    }

    /// The order that the readers of a node's output need, or else that of its largest input.
    fn order(&mut self, node: &Node) -> Vec<usize> {
        let (values, shape) = (&self.graph.values, &self.graph.values[node.output].shape);
        let rank = |&&input: &&usize| (values[input].constant.is_none(), values[input].shape.iter().product::<usize>());
        let largest =
            node.inputs.iter().rev().filter(|&&input| values[input].shape.len() == shape.len()).max_by_key(rank);
        let own = largest.map_or(row_major(shape.len()), |&input| self.view(input).order());
        self.wanted[node.output].clone().unwrap_or(own)
    }

    fn node(&mut self, node: &Node) -> View {
        let (x, shape) = (node.inputs[0], &self.graph.values[node.output].shape);
        let images = channels_last(self.graph, node).unwrap_or_default();
        match &node.operation {
            Operation::Layer(layer) => {
                let dense = node.inputs.iter().map(|&input| self.dense(input, &images, self.narrow_type(input)));
                let inputs = dense.map(|view| as_images(&view, &images, layer.is_dense)).collect();
                let output = self.allocate(self.narrow_type(node.output), shape, &images, None);
                self.launch(Kernel::Layer(layer.clone()), inputs, as_images(&output, &images, layer.is_dense));
                output
            }
            Operation::Pool(pool) => {
                let (input, output) = (self.dense_as_stored(x, &images), self.output(node, &images));
                self.launch(
                    Kernel::Pool(*pool, 1.0),
                    vec![as_images(&input, &images, false)],
                    as_images(&output, &images, false),
                );
                output
            }
            Operation::Map(map) => {
                let (order, inputs) =
                    (self.order(node), node.inputs.iter().map(|&input| self.view(input).broadcast(shape)).collect());
                let output = self.output(node, &order);
                self.launch(Kernel::Map(map.clone()), inputs, output.clone());
                output
            }
            Operation::Reduce { reduction, axes } => self.reduce(node, *reduction, axes),
            Operation::Resample(resample) => {
                let order = self.view(x).order();
                let (input, output) = (self.dense_as_stored(x, &order), self.output(node, &order));
                let place = order.iter().take_while(|&&axis| axis != resample.axis).count();
                let [from, to] = [&input, &output].map(|view| around(view, &order, place..place + 1));
                self.launch(Kernel::Resample(resample.clone()), vec![from], to);
                output
            }
            &Operation::Concat { axis } => {
                let (order, mut ranges) = (self.order(node), vec![(0, 1); shape.len()]);
                let output = self.output(node, &order);
                for &input in &node.inputs {
                    let part = self.view(input);
                    let target = output.sliced(&ranges, &part.shape);
                    ranges[axis].0 += part.shape[axis];
                    self.launch(Kernel::Map(Map::copy()), vec![part], target);
                }
                output
            }
            Operation::Reshape => self.view(x).reshaped(shape).unwrap_or_else(|| {
                let order = self.view(x).order_for_reshape(shape);
                self.dense_as_stored(x, &order).reshaped(shape).expect("the order was chosen for this shape")
            }),
            Operation::Transpose(axes) => self.view(x).transposed(axes),
            Operation::Slice(ranges) => self.view(x).sliced(ranges, shape),
        }
    }

    /// As a pool whose window is the reduced axes, which must be neighbours in memory.
    fn reduce(&mut self, node: &Node, reduction: Reduction, axes: &[usize]) -> View {
        let view = self.view(node.inputs[0]);
        let (mut order, is_reduced) = (view.order(), |axis: &usize| axes.contains(axis) && view.shape[*axis] != 1);
        let first = order.iter().position(is_reduced).unwrap_or(0);
        order[first..].sort_by_key(|axis| !is_reduced(axis));
        let range = first..first + order.iter().filter(|axis| is_reduced(axis)).count();
        let (input, output) = (self.dense_as_stored(node.inputs[0], &order), self.output(node, &order));
        let &[outer, length, inner] = &around(&input, &order, range).shape[..] else {
            unreachable!("it has three axes")
        };

        let column = |buffer, length| View::dense(buffer, &[outer, length, 1, inner], &row_major(4));
        let pool = |size, divisor| {
            let reduction = if reduction == Reduction::Max { reduction } else { Reduction::Sum };
            let window = Sliding { size: [size, 1], strides: [size, 1], ..Sliding::POINT };
            Kernel::Pool(Pool { reduction, window, counts_padding: false }, divisor)
        };
        let mut rest = column(input.buffer, length);
        if length > LONGEST_REDUCTION {
            let part = length.isqrt();
            let parts = self.allocate(DataType::F32, &[outer, length.div_ceil(part), 1, inner], &row_major(4), None);
            self.launch(pool(part, 1.0), vec![std::mem::replace(&mut rest, parts.clone())], parts);
        }
        let divisor = if reduction == Reduction::Mean { length as f32 } else { 1.0 };
        self.launch(pool(rest.shape[1], divisor), vec![rest], column(output.buffer, 1));
        output
    }
}
