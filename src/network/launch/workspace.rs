//! A pinned network's memory and launches.

use std::time::Duration;

use super::choice::{build_layers, share_memory};
use super::grid::Operand;
use super::layer::{Held, about};
use super::plan::Plan;
use super::ports::{PortArray, Reader};
use super::sequence::{Arrays, Sequence};
use super::weights::Weights;
use super::{cpu_sequence, gpu_sequence, map, pool, resample, sequence};
use crate::conv::{self, Math};
use crate::driver::{Prepared, poll_interrupt};
use crate::dynamic::{AnyArray, DataType};
use crate::network::graph::operation::Tap;
use crate::network::model::definition::{Definition, Port};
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

enum Launch {
    /// The launches of one task, and the name of its kernel.
    Task(Vec<Prepared>, String),
    Sequence(Box<Sequence>),
}

/// The number of a launch, and the name of one of its parameters.
type Parameter = (usize, &'static str);

fn reader(launches: &mut [Launch], parameter: Option<Parameter>) -> Option<Reader<'_>> {
    let (number, name) = parameter?;
    let Launch::Task(all, _) = &mut launches[number] else { return None };
    Some((&mut all[0], name))
}

pub struct Workspace {
    launches: Vec<Launch>,
    inputs: Vec<PortArray>,
    /// For each input, the parameter that alone reads it, if that can take the caller's array.
    readers: Vec<Option<Parameter>>,
    outputs: Vec<PortArray>,
    // The launches keep their buffers alive; these keep them counted in the device's usage, and the weights shared.
    _allocations: Vec<DeviceArray<u8>>,
    _layers: Vec<Held>,
    _tables: Vec<DeviceArray<Tap>>,
}

impl Workspace {
    pub(crate) fn new(
        device: &Device,
        (model, weights): (&Definition, &Weights),
        schedule: &Schedule,
        (plan, math): (Plan, Math),
    ) -> Result<Self> {
        let (mut layers, small) = build_layers(device, model, schedule, (plan, math))?;
        let (places, sizes) = share_memory(device, schedule, &mut layers)?;
        // A kernel may load a whole vector of 16 bytes that begins within its array. A CPU's sequence may store any.
        let spills = plan == Plan::CpuSequences && !small.is_empty();
        let spare = if spills { device.properties().vector_width::<f32>() * size_of::<f32>() } else { 0 };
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
        let limits = match plan {
            Plan::CpuSequences => [cpu_sequence::ARRAYS, usize::MAX],
            _ => [conv::sequence::ARRAYS, conv::sequence::most_layers(device.properties())],
        };
        let mut sequences =
            small.into_iter().flat_map(|tasks| sequence::split(schedule, &places, tasks, limits)).peekable();
        let (mut launches, mut tables, mut held, mut end) = (Vec::new(), Vec::new(), Vec::new(), 0);
        let mut readers = vec![None; schedule.inputs.len()];
        for (time, task) in schedule.tasks.iter().enumerate() {
            poll_interrupt()?;
            if let Some(times) = sequences.next_if(|times| times.start == time) {
                let tasks = &schedule.tasks[times.clone()];
                let arrays = Arrays::new(tasks, &allocations, &places);
                let sequence = if plan == Plan::CpuSequences {
                    cpu_sequence::prepare(device, (schedule, tasks), weights, &arrays)
                } else {
                    let built = layers[times.clone()].iter_mut().filter_map(Option::take).collect();
                    gpu_sequence::prepare(device, (tasks, built), (model, weights), &arrays)
                };
                launches.push(Launch::Sequence(sequence?.into()));
                end = times.end;
            }
            if time < end {
                continue;
            }
            let (inputs, output) = (Vec::from_iter(task.inputs.iter().map(operand)), operand(&task.output));
            let one =
                |prepared: Result<Prepared>, name: &str| prepared.map(|prepared| (vec![prepared], name.to_owned()));
            let launch = match &task.kernel {
                Kernel::Layer(_) => {
                    let layer = layers[time].take().expect("each layer was built");
                    let (name, scratch) = (layer.plan.to_string(), &allocations[places[schedule.buffers.len() + time]]);
                    layer.prepare(weights, &inputs, output, scratch).map(|(all, arrays)| {
                        held.push(arrays);
                        (all, name)
                    })
                }
                Kernel::Map(own) => {
                    // This kernel reads nothing past its views, so any array of their size will do.
                    for (view, name) in task.inputs.iter().zip(map::INPUT_NAMES) {
                        if let Some(input) = schedule.input_read_once(view.buffer) {
                            readers[input] = Some((launches.len(), name));
                        }
                    }
                    let name = if own.steps.is_empty() { "copy" } else { "element-wise" };
                    one(map::prepare(device, plan, own, &inputs, output), name)
                }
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
            let (all, name) = launch.map_err(about(model, task))?;
            launches.push(Launch::Task(all, name));
        }
        let [inputs, outputs] = [&schedule.inputs, &schedule.outputs]
            .map(|places| places.iter().map(|place| PortArray::new(place, operand)).collect::<Result<_>>());
        let (inputs, outputs) = (inputs?, outputs?);
        Ok(Self { launches, inputs, readers, outputs, _allocations: allocations, _layers: held, _tables: tables })
    }

    /// Checks the inputs, and puts them where the launches read them. `release_inputs` must follow those.
    pub(crate) fn write(&mut self, ports: &[Port], inputs: &[AnyArray<'_>]) -> Result<()> {
        let mut each = self.inputs.iter_mut().zip(&self.readers).zip(ports.iter().zip(inputs));
        each.try_for_each(|((target, &own), (port, array))| target.write(port, array, reader(&mut self.launches, own)))
    }

    /// Lets go of the caller's arrays.
    pub(crate) fn release_inputs(&mut self) -> Result<()> {
        let mut each = self.inputs.iter().zip(&self.readers);
        each.try_for_each(|(input, &own)| reader(&mut self.launches, own).map_or(Ok(()), |own| input.give_to(own)))
    }

    pub(crate) fn launch(&mut self) -> Result<()> {
        for launch in &mut self.launches {
            let launches = match launch {
                Launch::Task(all, _) => all,
                Launch::Sequence(sequence) => std::slice::from_mut(&mut sequence.launch),
            };
            // SAFETY: the schedule's views lie within their allocations, none of which a caller can map, or within an
            // input that is borrowed. No task writes what it reads, but for a residual that its kernel may overwrite.
            launches.iter_mut().try_for_each(|prepared| unsafe { prepared.launch() })?;
        }
        Ok(())
    }

    /// Like [`launch`](Self::launch), but it waits for each task.
    pub(crate) fn launch_timed(&mut self, model: &Definition, schedule: &Schedule) -> Result<Vec<Timing>> {
        let mut times = Vec::new();
        for launch in &mut self.launches {
            match launch {
                Launch::Task(all, name) => {
                    // SAFETY: as in `launch`.
                    let time = all.iter_mut().map(|prepared| unsafe { prepared.launch_timed() }).sum::<Result<_>>()?;
                    times.push((time, name.clone()));
                }
                // SAFETY: as in `launch`.
                Launch::Sequence(own) => times.extend(unsafe { own.time_each() }?.into_iter().zip(own.names.clone())),
            }
        }
        let timing = |((time, plan), task): (_, &Task)| {
            let nodes = task.origins.iter().map(|&origin| &model.nodes[origin]);
            let (nodes, operators) = nodes.map(|node| (node.name.clone(), node.operator_name.clone())).unzip();
            Timing { nodes, operators, plan, data_type: schedule.buffers[task.output.buffer].data_type, time }
        };
        Ok(times.into_iter().zip(&schedule.tasks).map(timing).collect())
    }

    pub(crate) fn outputs(&self) -> Vec<AnyArray<'_>> {
        self.outputs.iter().map(PortArray::view).collect()
    }
}
