//! A pinned network's memory and launches.

use std::time::Duration;

use super::grid::Operand;
use super::layer::{Built, Candidates};
use super::plan::Plan;
use super::ports::PortArray;
use super::weights::Weights;
use super::{map, pool, resample};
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
    /// The launches of each task, and the name of its kernel.
    launches: Vec<(Vec<Prepared>, String)>,
    inputs: Vec<PortArray>,
    outputs: Vec<PortArray>,
    // The launches keep their buffers alive; these keep them counted in the device's usage, and the weights shared.
    _allocations: Vec<DeviceArray<u8>>,
    _layers: Vec<Option<Built>>,
    _tables: Vec<DeviceArray<Tap>>,
}

/// Puts a task's first node before an error.
fn about(model: &Definition, task: &Task) -> impl FnOnce(crate::Error) -> crate::Error {
    move |error| task.origins.first().into_iter().fold(error, |error, &origin| error.about(&model.nodes[origin]))
}

/// Each task's layer, if it is one. `waste` is the memory that activations take beyond the least.
fn build_layers(
    device: &Device,
    (model, weights): (&Definition, &Weights),
    schedule: &Schedule,
    choice: (Plan, Math),
    waste: usize,
) -> Result<Vec<Option<Built>>> {
    let mut all = Vec::new();
    for task in &schedule.tasks {
        let types = [&task.inputs[0], &task.output].map(|view| schedule.buffers[view.buffer].data_type);
        let candidates = |layer| Candidates::new(device.properties(), choice, layer, &task.inputs[0].shape, types);
        let layer = if let Kernel::Layer(layer) = &task.kernel { Some(&**layer) } else { None };
        all.push(layer.map(candidates).transpose().map_err(about(model, task))?);
    }
    // Beyond its activations, a network takes at most 1.5 times its weights. A twentieth of the spare half is kept for
    // padded filters and scratch.
    let spare_bytes = all.iter().flatten().map(Candidates::weight_bytes).sum::<usize>() / 40 * 19;
    Candidates::ration_winograd(&mut Vec::from_iter(all.iter_mut().flatten()), spare_bytes.saturating_sub(waste));
    let build = |(own, task): (&Option<Candidates<'_>>, &Task)| {
        poll_interrupt()?;
        own.as_ref().map(|own| own.build(device, weights)).transpose().map_err(about(model, task))
    };
    all.iter().zip(&schedule.tasks).map(build).collect()
}

impl Workspace {
    pub(crate) fn new(
        device: &Device,
        loaded: (&Definition, &Weights),
        schedule: &Schedule,
        (plan, math): (Plan, Math),
    ) -> Result<Self> {
        let mut needs = needs(schedule);
        let waste = share(&needs).1.iter().sum::<usize>() - largest_live(&needs);
        let mut layers = build_layers(device, loaded, schedule, (plan, math), waste)?;
        // Each task's scratch follows the buffers.
        let scratch = |(time, layer): (usize, &Option<Built>)| Need {
            bytes: layer.as_ref().map_or(0, Built::scratch_bytes),
            tasks: time..=time,
        };
        needs.extend(layers.iter().enumerate().map(scratch));
        let (places, sizes) = share(&needs);
        // A kernel may load a whole vector of 16 bytes that begins within its array.
        let allocate = |bytes: usize| DeviceArray::<u8>::zeros(device, bytes.next_multiple_of(16));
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
        let (mut launches, mut tables) = (Vec::new(), Vec::new());
        for (time, (task, layer)) in schedule.tasks.iter().zip(&mut layers).enumerate() {
            poll_interrupt()?;
            let (inputs, output) = (Vec::from_iter(task.inputs.iter().map(operand)), operand(&task.output));
            let one =
                |prepared: Result<Prepared>, name: &str| prepared.map(|prepared| (vec![prepared], name.to_owned()));
            let launch = match &task.kernel {
                Kernel::Layer(_) => {
                    let (layer, scratch) =
                        (layer.as_mut().expect("each layer was built"), places[schedule.buffers.len() + time]);
                    layer.prepare(&inputs, output, &allocations[scratch]).map(|all| (all, layer.plan.to_string()))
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
            launches.push(launch.map_err(about(loaded.0, task))?);
        }
        let [inputs, outputs] = [&schedule.inputs, &schedule.outputs]
            .map(|places| places.iter().map(|place| PortArray::new(place, operand)).collect::<Result<_>>());
        let (inputs, outputs) = (inputs?, outputs?);
        Ok(Self { launches, inputs, outputs, _allocations: allocations, _layers: layers, _tables: tables })
    }

    /// Checks the inputs, and copies them to their places.
    pub(crate) fn write(&mut self, ports: &[Port], inputs: &[AnyArray<'_>]) -> Result<()> {
        self.inputs.iter_mut().zip(ports).zip(inputs).try_for_each(|((target, port), array)| target.write(port, array))
    }

    pub(crate) fn launch(&mut self) -> Result<()> {
        // SAFETY: the schedule's views lie within their allocations, none of which a caller can map, and no task
        // writes an allocation that it reads.
        self.launches.iter_mut().flat_map(|(all, _)| all).try_for_each(|prepared| unsafe { prepared.launch() })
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
