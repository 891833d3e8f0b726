//! The launch of `cl/network/sequence.cl`, which runs several small tasks on one core.

use super::grid::source;
use super::sequence::{Arrays, Sequence};
use super::steps::Table;
use super::weights::{Untyped, Weights, floats_in_sequence};
use crate::driver::Argument;
use crate::network::schedule::tasks::{Kernel, Schedule, Task};
use crate::{Device, DeviceArray, Result};

/// The kernel's parameters for activations and constants.
pub(super) const ARRAYS: usize = 32;

pub(super) fn prepare(
    device: &Device,
    (schedule, tasks): (&Schedule, &[Task]),
    weights: &Weights,
    arrays: &Arrays<'_>,
) -> Result<Sequence> {
    let mut table = Table { bytes: Vec::new(), schedule, array_of: &|buffer| arrays.number_of(buffer) };
    let (mut layers, mut first_weight, mut starts) = (Vec::new(), 0, vec![0]);
    for task in tasks {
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
    let arrays = arrays.arguments::<ARRAYS>();
    let arrays = arrays.each_ref().map(|array| array as &dyn Argument);
    let launch = kernel.prepare(1, &[args![Untyped(&table), 0u32, end, Untyped(&*weights)], &arrays[..]].concat())?;
    let names = vec!["step of a sequence".to_owned(); tasks.len()];
    Ok(Sequence { names, launch, starts, counts_groups: false, _held: Box::new((table, weights)) })
}
