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
        task.inputs.iter().chain([&task.output]).for_each(|view| touch(view.buffer, time));
    }
    on_device(outputs).iter().chain(&constants).for_each(|&buffer| touch(buffer, tasks.len()));
    let need = |(buffer, span): (&super::tasks::Buffer, Option<(usize, usize)>)| {
        let (first, last) = span.unwrap_or_default();
        Need { bytes: buffer.bytes(), tasks: first..=last }
    };
    buffers.iter().zip(spans).map(need).collect()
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

    #[test]
    fn a_chain_takes_two_allocations_and_a_shortcut_a_third() {
        let chain = Vec::from_iter((0..6).map(|task| Need { bytes: 100 - task, tasks: task..=task + 1 }));
        assert_eq!((share(&chain), largest_live(&chain)), ((vec![0, 1, 0, 1, 0, 1], vec![100, 99]), 199));
        let with_shortcut = [chain, vec![Need { bytes: 7, tasks: 1..=4 }]].concat();
        assert_eq!((share(&with_shortcut).1, largest_live(&with_shortcut)), (vec![100, 99, 7], 206));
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
