//! The launch of `cl/network/sequence.cl`, which runs several small tasks.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::grid::source;
use super::steps::{Table, views};
use super::weights::{Untyped, Weights, floats_in_sequence};
use crate::driver::{Argument, Prepared};
use crate::network::schedule::tasks::{Kernel, Schedule, Task};
use crate::{Device, DeviceArray, Result};

/// The kernel's parameters for activations and constants.
const ARRAYS: usize = 32;

pub(super) struct Sequence {
    pub(super) tasks: Range<usize>,
    pub(super) launch: Prepared,
    // The launch keeps these alive; here they stay counted in the device's usage, and the weights shared.
    _table: DeviceArray<u8>,
    _weights: Arc<DeviceArray<u8>>,
}

/// The allocations that these tasks read and write. `places` has each buffer's.
fn allocations_of(tasks: &[Task], places: &[usize]) -> BTreeSet<usize> {
    tasks.iter().flat_map(views).map(|view| places[view.buffer]).collect()
}

/// Cuts `tasks` into parts whose arrays the kernel can take.
pub(super) fn split(schedule: &Schedule, places: &[usize], tasks: Range<usize>) -> Vec<Range<usize>> {
    let (mut parts, mut start, mut used) = (Vec::new(), tasks.start, BTreeSet::new());
    for time in tasks.clone() {
        let own = allocations_of(&schedule.tasks[time..=time], places);
        used.extend(&own);
        if used.len() > ARRAYS {
            parts.push(start..time);
            (start, used) = (time, own);
        }
    }
    parts.push(start..tasks.end);
    parts
}

impl Sequence {
    /// Also gives a launch of each task by itself, for a profile.
    pub(super) fn new(
        device: &Device,
        (schedule, tasks): (&Schedule, Range<usize>),
        weights: &Weights,
        (allocations, places): (&[DeviceArray<u8>], &[usize]),
    ) -> Result<(Self, Vec<Prepared>)> {
        let used = Vec::from_iter(allocations_of(&schedule.tasks[tasks.clone()], places));
        let array_of = |buffer: usize| used.partition_point(|&place| place < places[buffer]);
        let mut table = Table { bytes: Vec::new(), schedule, array_of: &array_of };
        let (mut layers, mut first_weight, mut starts) = (Vec::new(), 0, vec![0]);
        for task in &schedule.tasks[tasks.clone()] {
            table.add(task, first_weight)?;
            starts.push(table.words());
            if let Kernel::Layer(layer) = &task.kernel {
                layers.push(&**layer);
                first_weight += floats_in_sequence(layer);
            }
        }
        let (end, table) = (table.words(), DeviceArray::from_host(device, &table.bytes)?);
        let weights = weights.of_sequence(device, &layers)?;

        let source = source(cl_file!("network/sequence.cl"), device.properties().vector_width::<f32>(), true);
        let kernel = device.compile(&source)?.kernel("run_sequence", 1)?;
        let arrays: [_; ARRAYS] = std::array::from_fn(|own| used.get(own).map(|&place| Untyped(&allocations[place])));
        let arrays = arrays.each_ref().map(|array| array as &dyn Argument);
        let prepare = |first: u32, end: u32| {
            kernel.prepare(1, &[args![Untyped(&table), first, end, Untyped(&weights)], &arrays[..]].concat())
        };
        let each = starts.windows(2).map(|pair| prepare(pair[0], pair[1])).collect::<Result<_>>()?;
        Ok((Self { tasks, launch: prepare(0, end)?, _table: table, _weights: weights }, each))
    }
}
