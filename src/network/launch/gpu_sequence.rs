//! Which small layers share a launch on a GPU, and that launch.

use std::ops::Range;

use super::layer::{Built, about};
use super::sequence::{Arrays, Sequence};
use super::weights::{Untyped, Weights};
use crate::conv::{self, Problem, sequence::Choice, sequence::Step};
use crate::driver::Argument;
use crate::network::model::definition::Definition;
use crate::network::schedule::tasks::{Schedule, Task};
use crate::{Device, Properties, Result};

/// The time that NVIDIA's driver takes to queue a launch whose arrays earlier ones use. Hosts take 7 to 11.
const HOST_MICROSECONDS: f64 = 10.5;
/// What an H100 takes for a launch besides its work, and what a layer takes more in a sequence.
const GAP_MICROSECONDS: f64 = 2.5;
const WAIT_MICROSECONDS: f64 = 2.0;
/// The bytes that an H100's compute unit moves in a microsecond.
const UNIT_BYTES: f64 = 15e3;
/// A layer joins a sequence if the shared plan costs it less than about this.
const WORTH_MICROSECONDS: f64 = 3.0;

/// The tasks of each sequence, with their layers' plans. `problems` has each task's, if it is a layer.
///
/// Launches are the faster way for the device, so layers are joined only until the host can keep up with it. The
/// earliest are taken, since the host then queues the rest while they run.
pub(super) fn choose(
    device: &Properties,
    schedule: &Schedule,
    problems: &[Option<&Problem>],
) -> Vec<(Range<usize>, Vec<conv::Plan>)> {
    let (estimates, choices): (Vec<_>, Vec<_>) =
        problems.iter().map(|own| own.map(|own| conv::sequence::choices(device, own)).unwrap_or_default()).unzip();
    let moving = |task: &Task| {
        let bytes = task.views().into_iter().map(|view| view.len() * schedule.buffers[view.buffer].data_type.bytes());
        bytes.sum::<usize>() as f64 / UNIT_BYTES / device.compute_units.max(1) as f64
    };
    let work = schedule.tasks.iter().zip(estimates).map(|(task, estimate)| estimate.unwrap_or_else(|| moving(task)));
    // On other devices the plan is no default, and joins all that it can.
    let mut lag = match device.has_async_copy() {
        true => work.map(|work| HOST_MICROSECONDS - GAP_MICROSECONDS - work).sum(),
        false => f64::INFINITY,
    };
    let mut sequences = Vec::new();
    for (start, steps) in joined(&choices) {
        let mut plans = vec![steps[0].plan];
        for step in &steps[1..] {
            if lag > 0.0 {
                lag -= HOST_MICROSECONDS + WAIT_MICROSECONDS + step.extra_microseconds;
                plans.push(step.plan);
            }
        }
        sequences.extend((plans.len() > 1).then_some((start..start + plans.len(), plans)));
    }
    sequences
}

/// The first task and the steps of each sequence, such that they are worth the most. `choices` are each task's.
fn joined(choices: &[Vec<Choice>]) -> Vec<(usize, Vec<&Choice>)> {
    // From each task on: the greatest worth, and the steps of a sequence that starts there to reach it.
    let mut best = vec![(0.0, Vec::new()); choices.len() + 1];
    for start in (0..choices.len()).rev() {
        best[start].0 = best[start + 1].0;
        for first in &choices[start] {
            let (mut worth, mut steps) = (-first.extra_microseconds, vec![first]);
            let alike =
                choices[start + 1..].iter().map_while(|all| all.iter().find(|own| own.program == first.program));
            for next in alike.take(conv::sequence::LAYERS - 1) {
                worth += WORTH_MICROSECONDS - next.extra_microseconds;
                steps.push(next);
                let total = worth + best[start + steps.len()].0;
                if total > best[start].0 {
                    best[start] = (total, steps.clone());
                }
            }
        }
    }
    let (mut sequences, mut end) = (Vec::new(), 0);
    for (start, (_, steps)) in best.into_iter().enumerate() {
        if start >= end && !steps.is_empty() {
            end = start + steps.len();
            sequences.push((start, steps));
        }
    }
    sequences
}

/// `layers` has each task's.
pub(super) fn prepare(
    device: &Device,
    (tasks, mut layers): (&[Task], Vec<Built<'_>>),
    (model, weights): (&Definition, &Weights),
    arrays: &Arrays<'_>,
) -> Result<Sequence> {
    let upload = |(layer, task): (&mut Built<'_>, _)| layer.upload(device, weights).map_err(about(model, task));
    let packed = layers.iter_mut().zip(tasks).map(upload).collect::<Result<Vec<_>>>()?;
    let arguments = Vec::from_iter(packed.iter().map(|own| Untyped(&**own)));
    let steps = Vec::from_iter(tasks.iter().zip(&layers).zip(&arguments).map(|((task, layer), weights)| {
        let views = [task.inputs.first(), task.inputs.get(1), Some(&task.output)];
        let arrays = views.map(|view| view.map(|view| arrays.number_of(view.buffer)));
        Step { problem: &layer.problem, calls: &layer.calls, weights, bias: layer.bias(), arrays }
    }));
    let arrays = arrays.arguments();
    let (launch, starts, tables) =
        conv::sequence::prepare(device, &steps, arrays.each_ref().map(|array| array as &dyn Argument))?;
    let names = layers.iter().map(|layer| format!("{}, in a sequence", layer.plan)).collect();
    Ok(Sequence { names, launch, starts, counts_groups: true, _held: Box::new((tables, packed)) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn layers_are_joined_where_they_share_a_program_and_lose_less_than_a_launch() {
        let choice = |&(program, extra_microseconds): &(&str, f64)| Choice {
            plan: conv::Plan::Direct,
            program: program.into(),
            extra_microseconds,
        };
        let (a, b, slow_a) = (("a", 0.0), ("b", 0.0), ("a", 9.0));
        let tasks: [&[_]; 10] =
            [&[a], &[], &[a], &[("a", 2.0), b], &[a], &[slow_a, b], &[slow_a, b], &[slow_a], &[a], &[b]];
        let choices = tasks.map(|own| own.iter().map(choice).collect());
        assert_eq!(
            Vec::from_iter(joined(&choices).into_iter().map(|(start, steps)| (start, steps.len()))),
            [(2, 3), (5, 2)]
        );
    }
}
