//! Chooses each layer's kernels, and the allocations that the tasks share.

use std::ops::Range;

use super::layer::{Built, about, as_convolution};
use super::plan::Plan;
use super::{gpu_sequence, steps};
use crate::conv::Math;
use crate::driver::poll_interrupt;
use crate::network::model::definition::Definition;
use crate::network::schedule::memory::{Need, largest_live, needs, overwrite_residuals, share};
use crate::network::schedule::tasks::{Kernel, Schedule, Task};
use crate::{Device, Result};

/// Each task's layer, if it is one and has kernels of its own.
type Layers<'a> = Vec<Option<Built<'a>>>;

/// Also gives the tasks that run in sequences.
pub(super) fn build_layers<'a>(
    device: &Device,
    model: &Definition,
    schedule: &'a Schedule,
    (plan, math): (Plan, Math),
) -> Result<(Layers<'a>, Vec<Range<usize>>)> {
    let check = |task: &'a Task| {
        let Kernel::Layer(layer) = &task.kernel else { return Ok(None) };
        let types = [&task.inputs[0], &task.output].map(|view| schedule.buffers[view.buffer].data_type);
        let checked = as_convolution(layer, math, &task.inputs[0].shape, types).map_err(about(model, task))?;
        Ok(Some((&**layer, checked)))
    };
    let mut checked = schedule.tasks.iter().map(check).collect::<Result<Vec<_>>>()?;
    let (mut sequences, mut in_sequence) = (Vec::new(), vec![None; checked.len()]);
    if plan == Plan::CpuSequences {
        sequences = steps::small_tasks(schedule, device.properties().vector_width::<f32>());
        sequences.iter().for_each(|tasks| checked[tasks.clone()].fill(None));
    } else if plan == Plan::GpuSequences {
        let problems = Vec::from_iter(checked.iter().map(|own| own.as_ref().map(|(_, (problem, _))| problem)));
        for (tasks, plans) in gpu_sequence::choose(device.properties(), schedule, &problems) {
            in_sequence.splice(tasks.clone(), plans.into_iter().map(Some));
            sequences.push(tasks);
        }
    }
    let mut layers = Vec::new();
    for ((task, checked), in_sequence) in schedule.tasks.iter().zip(checked).zip(in_sequence) {
        poll_interrupt()?;
        let built = checked.map(|(layer, checked)| match in_sequence {
            Some(own) => Built::in_sequence(device, own, layer, checked),
            None => Built::new(device, plan, layer, checked),
        });
        layers.push(built.transpose().map_err(about(model, task))?);
    }
    Ok((layers, sequences))
}

/// The allocation of each buffer and then of each task's scratch, and the bytes of each allocation. Layers give up
/// Winograd's transformed filters until all fits in 1.5 times the weights plus the live activations.
pub(super) fn share_memory(
    device: &Device,
    schedule: &Schedule,
    layers: &mut [Option<Built<'_>>],
) -> Result<(Vec<usize>, Vec<usize>)> {
    let apart = needs(schedule);
    let live = largest_live(&apart);
    loop {
        let mut buffers = apart.clone();
        // A CPU then has one array less to bring into its cache.
        let may_overwrite = |time: usize| layers[time].as_ref().is_some_and(|own| own.calls.may_overwrite_residual);
        let owners = overwrite_residuals(schedule, &mut buffers, may_overwrite);
        let scratch = |(time, layer): (usize, &Option<Built<'_>>)| Need {
            bytes: layer.as_ref().map_or(0, Built::scratch_bytes),
            tasks: time..=time,
        };
        buffers.extend(layers.iter().enumerate().map(scratch));
        let (mut places, sizes) = share(&buffers);
        owners.into_iter().enumerate().for_each(|(buffer, owner)| places[buffer] = places[owner]);
        let [stated, packed] =
            [0, 1].map(|own| layers.iter().flatten().map(|layer| layer.weight_bytes()[own]).sum::<usize>());
        let is_over = packed + sizes.iter().sum::<usize>() > stated + stated / 2 + live;
        let with_transformed =
            layers.iter_mut().flatten().filter(|layer| is_over && layer.transformed_pixels().is_some());
        match with_transformed.min_by_key(|layer| layer.transformed_pixels()) {
            Some(layer) => *layer = layer.without_transformed(device)?,
            None => return Ok((places, sizes)),
        }
    }
}
