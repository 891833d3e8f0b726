//! Lets buffers whose values are never needed at the same time share an allocation.

use std::cmp::Reverse;
use std::ops::RangeInclusive;

use super::tasks::{Place, Schedule};

/// Memory that is needed from one task to another.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Need {
    pub(crate) bytes: usize,
    pub(crate) tasks: RangeInclusive<usize>,
}

/// The need of each buffer. Inputs are written before the first task, and outputs and constants outlast the last.
pub(crate) fn needs(Schedule { buffers, tasks, inputs, outputs }: &Schedule) -> Vec<Need> {
    let mut spans: Vec<Option<(usize, usize)>> = vec![None; buffers.len()];
    let mut touch =
        |buffer: usize, time: usize| spans[buffer] = Some((spans[buffer].map_or(time, |(first, _)| first), time));
    let on_device = |places: &'_ [Place]| {
        Vec::from_iter(
            places.iter().filter_map(|place| if let Place::Device(view) = place { Some(view.buffer) } else { None }),
        )
    };
    let constants = Vec::from_iter((0..buffers.len()).filter(|&buffer| buffers[buffer].content.is_some()));
    on_device(inputs).iter().chain(&constants).for_each(|&buffer| touch(buffer, 0));
    for (time, task) in tasks.iter().enumerate() {
        task.views().into_iter().for_each(|view| touch(view.buffer, time));
    }
    on_device(outputs).iter().chain(&constants).for_each(|&buffer| touch(buffer, tasks.len()));
    let need = |(buffer, span): (&super::tasks::Buffer, Option<(usize, usize)>)| {
        let (first, last) = span.unwrap_or_default();
        Need { bytes: buffer.bytes(), tasks: first..=last }
    };
    buffers.iter().zip(spans).map(need).collect()
}

/// Lets each layer that `may_overwrite` a residual which nothing else reads any more do so. Gives the buffer whose
/// memory each buffer has. That one's need then covers both, and the other's has no bytes.
pub(crate) fn overwrite_residuals(
    Schedule { buffers, tasks, .. }: &Schedule,
    needs: &mut [Need],
    may_overwrite: impl Fn(usize) -> bool,
) -> Vec<usize> {
    let mut owners = Vec::from_iter(0..buffers.len());
    for (time, task) in tasks.iter().enumerate().filter(|&(time, _)| may_overwrite(time)) {
        let [input, residual] = &task.inputs[..] else { continue };
        let (owner, output) = (owners[residual.buffer], task.output.buffer);
        let is_last_use = *needs[owner].tasks.end() == time && owners[input.buffer] != owner;
        if is_last_use && *needs[output].tasks.start() == time && needs[output].bytes <= needs[owner].bytes {
            needs[owner].tasks = *needs[owner].tasks.start()..=*needs[output].tasks.end();
            (owners[output], needs[output].bytes) = (owner, 0);
        }
    }
    owners
}

/// The most bytes that are needed at one time, which no sharing can go below.
pub(crate) fn largest_live(needs: &[Need]) -> usize {
    let live = |time: &usize| needs.iter().filter(|need| need.tasks.contains(time)).map(|need| need.bytes).sum();
    needs.iter().map(|need| live(need.tasks.start())).max().unwrap_or(0)
}

/// The allocation of each need, and the bytes of each allocation. The largest needs choose first.
pub(crate) fn share(needs: &[Need]) -> (Vec<usize>, Vec<usize>) {
    let mut order = Vec::from_iter(0..needs.len());
    order.sort_by_key(|&need| Reverse(needs[need].bytes));
    let (mut places, mut members) = (vec![0; needs.len()], Vec::<Vec<&Need>>::new());
    for number in order {
        let own = &needs[number];
        let is_apart = |other: &&Need| other.tasks.end() < own.tasks.start() || own.tasks.end() < other.tasks.start();
        places[number] = members.iter().position(|others| others.iter().all(is_apart)).unwrap_or(members.len());
        members.resize_with(members.len().max(places[number] + 1), Vec::new);
        members[places[number]].push(own);
    }
    (places, members.iter().map(|members| members[0].bytes).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dynamic::DataType;
    use crate::network::graph::map::Map;
    use crate::network::schedule::tasks::{Buffer, Kernel, Task};
    use crate::network::schedule::view::View;

    #[test]
    fn a_chain_takes_two_allocations_and_a_shortcut_a_third() {
        let chain = Vec::from_iter((0..6).map(|task| Need { bytes: 100 - task, tasks: task..=task + 1 }));
        assert_eq!((share(&chain), largest_live(&chain)), ((vec![0, 1, 0, 1, 0, 1], vec![100, 99]), 199));
        let with_shortcut = [chain, vec![Need { bytes: 7, tasks: 1..=4 }]].concat();
        assert_eq!((share(&with_shortcut).1, largest_live(&with_shortcut)), (vec![100, 99, 7], 206));
    }

    #[test]
    fn an_output_takes_the_place_of_a_residual_that_is_read_for_the_last_time() {
        let (mut schedule, view) = (Schedule::default(), |buffer| View::dense(buffer, &[1], &[0]));
        schedule.buffers.extend((0..6).map(|_| Buffer { data_type: DataType::U8, len: 1, content: None }));
        for (inputs, output) in [([0, 1], 2), ([0, 2], 3), ([3, 0], 4), ([4, 4], 5)] {
            let (kernel, inputs) = (Kernel::Map(Map::copy()), inputs.map(view).into());
            schedule.tasks.push(Task { origins: vec![], kernel, inputs, output: view(output) });
        }
        let mut own = needs(&schedule);
        assert_eq!(overwrite_residuals(&schedule, &mut own, |time| time != 2), [0, 1, 1, 1, 4, 5]);
        assert_eq!((&own[1].tasks, own[2].bytes, own[3].bytes), (&(0..=2), 0, 0));
    }

    #[test]
    fn needs_that_overlap_never_share() {
        let mut random = fastrand::Rng::with_seed(2);
        let need = |first| Need { bytes: random.usize(..1000), tasks: first..=first + random.usize(..9) };
        let needs = Vec::from_iter((0..200).map(need));
        let (places, sizes) = share(&needs);
        assert!(sizes.len() < 16);
        for (own, need) in needs.iter().enumerate() {
            assert!(need.bytes <= sizes[places[own]]);
            assert!((own + 1..=*need.tasks.end().min(&199)).all(|later| places[later] != places[own]));
        }
    }
}
