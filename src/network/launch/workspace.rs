//! A pinned network's memory and launches.

use std::ops::Range;
use std::time::Duration;

use super::grid::Operand;
use super::layer::{Built, Held, as_convolution};
use super::plan::Plan;
use super::ports::PortArray;
use super::sequence::Sequence;
use super::weights::Weights;
use super::{map, pool, resample, sequence, steps};
use crate::conv::Math;
use crate::driver::{Prepared, poll_interrupt};
use crate::dynamic::{AnyArray, DataType};
use crate::network::graph::operation::Tap;
use crate::network::model::definition::{Definition, Port};
use crate::network::schedule::memory::{Need, largest_live, needs, share};
use crate::network::schedule::tasks::{Kernel, Schedule, Task};
use crate::network::schedule::view::View;
use crate::{Device, DeviceArray, Result};

/// One row of a network's profile: what one or two launches compute, and how long they took.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Timing {
    /// The names of the model's nodes that were fused here. A node that needs several steps is in several rows, and
    /// one that needs no work is in none.
    pub nodes: Vec<String>,
    /// The operators of those nodes.
    pub operators: Vec<String>,
    /// The kernel. For a layer it is the [`conv::Plan`](crate::conv::Plan).
    pub plan: String,
    /// The type that it writes.
    pub data_type: DataType,
    /// By the device's clock.
    pub time: Duration,
}

pub struct Workspace {
    /// The launches of each task by itself, and the name of its kernel.
    launches: Vec<(Vec<Prepared>, String)>,
    /// A run launches these in place of their tasks.
    sequences: Vec<Sequence>,
    inputs: Vec<PortArray>,
    outputs: Vec<PortArray>,
    // The launches keep their buffers alive; these keep them counted in the device's usage, and the weights shared.
    _allocations: Vec<DeviceArray<u8>>,
    _layers: Vec<Held>,
    _tables: Vec<DeviceArray<Tap>>,
}

/// Puts a task's first node before an error.
fn about(model: &Definition, task: &Task) -> impl FnOnce(crate::Error) -> crate::Error {
    move |error| task.origins.first().into_iter().fold(error, |error, &origin| error.about(&model.nodes[origin]))
}

/// Each task's layer, if it is one and has kernels of its own.
fn build_layers<'a>(
    device: &Device,
    model: &Definition,
    schedule: &'a Schedule,
    choice: (Plan, Math),
    sequences: &[Range<usize>],
) -> Result<Vec<Option<Built<'a>>>> {
    let build = |(time, task): (usize, &'a Task)| {
        let Kernel::Layer(layer) = &task.kernel else { return Ok(None) };
        poll_interrupt()?;
        let types = [&task.inputs[0], &task.output].map(|view| schedule.buffers[view.buffer].data_type);
        let built = match sequences.iter().any(|tasks| tasks.contains(&time)) {
            true => as_convolution(layer, choice.1, &task.inputs[0].shape, types).map(|_| None),
            false => Built::new(device, choice, layer, &task.inputs[0].shape, types).map(Some),
        };
        built.map_err(about(model, task))
    };
    schedule.tasks.iter().enumerate().map(build).collect()
}

/// The allocation of each buffer and then of each task's scratch, and the bytes of each allocation. Layers give up
/// Winograd's transformed filters until all fits in 1.5 times the weights plus the live activations.
fn share_memory(
    device: &Device,
    schedule: &Schedule,
    layers: &mut [Option<Built<'_>>],
) -> Result<(Vec<usize>, Vec<usize>)> {
    let buffers = needs(schedule);
    let live = largest_live(&buffers);
    loop {
        let scratch = |(time, layer): (usize, &Option<Built<'_>>)| Need {
            bytes: layer.as_ref().map_or(0, Built::scratch_bytes),
            tasks: time..=time,
        };
        let (places, sizes) =
            share(&Vec::from_iter(buffers.iter().cloned().chain(layers.iter().enumerate().map(scratch))));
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

impl Workspace {
    pub(crate) fn new(
        device: &Device,
        (model, weights): (&Definition, &Weights),
        schedule: &Schedule,
        (plan, math): (Plan, Math),
    ) -> Result<Self> {
        let width = device.properties().vector_width::<f32>();
        let small = if plan == Plan::Sequences { steps::small_tasks(schedule, width) } else { Vec::new() };
        let mut layers = build_layers(device, model, schedule, (plan, math), &small)?;
        let (places, sizes) = share_memory(device, schedule, &mut layers)?;
        // A kernel may load a whole vector of 16 bytes that begins within its array, and a sequence may store any.
        let spare = if small.is_empty() { 0 } else { width * size_of::<f32>() };
        let allocate = |bytes: usize| DeviceArray::<u8>::zeros(device, bytes.next_multiple_of(16) + spare);
        let mut allocations = sizes.into_iter().map(allocate).collect::<Result<Vec<_>>>()?;
        for (buffer, &place) in schedule.buffers.iter().zip(&places) {
            if let Some(content) = &buffer.content {
                allocations[place].memory_mut().write_at(0, &content.to_bytes())?;
            }
        }

        let operand = |view| {
            let &View { buffer, .. } = view;
            Operand { memory: &allocations[places[buffer]], data_type: schedule.buffers[buffer].data_type, view }
        };
        let (sequences, steps): (Vec<_>, Vec<_>) = (small.into_iter())
            .flat_map(|tasks| sequence::split(schedule, &places, tasks))
            .map(|tasks| Sequence::new(device, (schedule, tasks), weights, (&allocations, &places)))
            .collect::<Result<_>>()?;
        let mut steps = steps.into_iter().flatten();
        let (mut launches, mut tables, mut held) = (Vec::new(), Vec::new(), Vec::new());
        for (time, (task, layer)) in schedule.tasks.iter().zip(layers).enumerate() {
            poll_interrupt()?;
            if sequences.iter().any(|sequence| sequence.tasks.contains(&time)) {
                launches.push((Vec::from_iter(steps.next()), "step of a sequence".to_owned()));
                continue;
            }
            let (inputs, output) = (Vec::from_iter(task.inputs.iter().map(operand)), operand(&task.output));
            let one =
                |prepared: Result<Prepared>, name: &str| prepared.map(|prepared| (vec![prepared], name.to_owned()));
            let launch = match &task.kernel {
                Kernel::Layer(_) => {
                    let layer = layer.expect("each layer was built");
                    let (name, scratch) = (layer.plan.to_string(), &allocations[places[schedule.buffers.len() + time]]);
                    layer.prepare(weights, &inputs, output, scratch).map(|(all, arrays)| {
                        held.push(arrays);
                        (all, name)
                    })
                }
                Kernel::Map(own) => one(
                    map::prepare(device, plan, own, &inputs, output),
                    if own.steps.is_empty() { "copy" } else { "element-wise" },
                ),
                Kernel::Pool(own, divisor) => {
                    one(pool::prepare(device, plan, (own, *divisor), inputs[0], output), "pool")
                }
                Kernel::Resample(own) => {
                    tables.push(DeviceArray::from_host(device, &own.taps)?);
                    one(
                        resample::prepare(device, plan, (own, &tables[tables.len() - 1]), inputs[0], output),
                        "resample",
                    )
                }
            };
            launches.push(launch.map_err(about(model, task))?);
        }
        let [inputs, outputs] = [&schedule.inputs, &schedule.outputs]
            .map(|places| places.iter().map(|place| PortArray::new(place, operand)).collect::<Result<_>>());
        let (inputs, outputs) = (inputs?, outputs?);
        Ok(Self { launches, sequences, inputs, outputs, _allocations: allocations, _layers: held, _tables: tables })
    }

    /// Checks the inputs, and copies them to their places.
    pub(crate) fn write(&mut self, ports: &[Port], inputs: &[AnyArray<'_>]) -> Result<()> {
        self.inputs.iter_mut().zip(ports).zip(inputs).try_for_each(|((target, port), array)| target.write(port, array))
    }

    pub(crate) fn launch(&mut self) -> Result<()> {
        let mut sequences = self.sequences.iter_mut().peekable();
        for (time, (own, _)) in self.launches.iter_mut().enumerate() {
            let launches = match sequences.next_if(|sequence| sequence.tasks.end == time + 1) {
                Some(sequence) => std::slice::from_mut(&mut sequence.launch),
                None if sequences.peek().is_some_and(|sequence| sequence.tasks.contains(&time)) => continue,
                None => own,
            };
            // SAFETY: the schedule's views lie within their allocations, none of which a caller can map, and no task
            // writes an allocation that it reads.
            launches.iter_mut().try_for_each(|prepared| unsafe { prepared.launch() })?;
        }
        Ok(())
    }

    /// Like [`launch`](Self::launch), but it waits for each task.
    pub(crate) fn launch_timed(&mut self, model: &Definition, schedule: &Schedule) -> Result<Vec<Timing>> {
        let timing = |((all, plan), task): (&mut (Vec<Prepared>, String), &Task)| {
            let nodes = task.origins.iter().map(|&origin| &model.nodes[origin]);
            let (nodes, operators) = nodes.map(|node| (node.name.clone(), node.operator_name.clone())).unzip();
            // SAFETY: as in `launch`.
            let time = all.iter_mut().map(|prepared| unsafe { prepared.launch_timed() }).sum::<Result<_>>()?;
            Ok(Timing {
                nodes,
                operators,
                plan: plan.clone(),
                data_type: schedule.buffers[task.output.buffer].data_type,
                time,
            })
        };
        self.launches.iter_mut().zip(&schedule.tasks).map(timing).collect()
    }

    pub(crate) fn outputs(&self) -> Vec<AnyArray<'_>> {
        self.outputs.iter().map(PortArray::view).collect()
    }
}
