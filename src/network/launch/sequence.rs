//! Neighbouring tasks that run in one launch.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use super::weights::Untyped;
use crate::driver::Prepared;
use crate::network::schedule::tasks::{Schedule, Task};
use crate::{DeviceArray, Result};

pub(super) struct Sequence {
    /// The name of each task's kernel.
    pub(super) names: Vec<String>,
    /// It does the tasks from its parameter `first` up to `end`.
    pub(super) launch: Prepared,
    /// Each task's `first`, and the last one's `end`.
    pub(super) starts: Vec<u32>,
    /// Whether those count work-groups. Otherwise there is one.
    pub(super) counts_groups: bool,
    /// The launch keeps its arrays alive; here they stay counted in the device's usage, and the weights shared.
    pub(super) _held: Box<dyn Send + Sync>,
}

impl Sequence {
    fn select(&mut self, tasks: Range<usize>) -> Result<()> {
        let [first, end] = [tasks.start, tasks.end].map(|task| self.starts[task]);
        self.launch.set("first", first)?;
        self.launch.set("end", end)?;
        self.launch.set_groups(if self.counts_groups { (end - first) as usize } else { 1 })
    }

    /// Runs and times each task by itself.
    ///
    /// # Safety
    /// As for [`Prepared::launch`].
    pub(super) unsafe fn time_each(&mut self) -> Result<Vec<Duration>> {
        let tasks = 0..self.names.len();
        // SAFETY: the caller's promise is passed on.
        let time = |task| self.select(task..task + 1).and_then(|()| unsafe { self.launch.launch_timed() });
        let times = tasks.clone().map(time).collect();
        self.select(tasks).and(times)
    }
}

/// The allocations that these tasks read and write. `places` has each buffer's.
fn allocations_of(tasks: &[Task], places: &[usize]) -> BTreeSet<usize> {
    tasks.iter().flat_map(Task::views).map(|view| places[view.buffer]).collect()
}

/// The allocations of a sequence's tasks, which its kernel takes as a list of arrays.
pub(super) struct Arrays<'a> {
    allocations: &'a [DeviceArray<u8>],
    places: &'a [usize],
    used: Vec<usize>,
}

impl<'a> Arrays<'a> {
    pub(super) fn new(tasks: &[Task], allocations: &'a [DeviceArray<u8>], places: &'a [usize]) -> Self {
        Self { allocations, places, used: Vec::from_iter(allocations_of(tasks, places)) }
    }

    /// The number in the list of a buffer's array.
    pub(super) fn number_of(&self, buffer: usize) -> usize {
        self.used.partition_point(|&place| place < self.places[buffer])
    }

    /// The list, filled up with null pointers.
    pub(super) fn arguments<const N: usize>(&self) -> [Option<Untyped<&'a DeviceArray<u8>>>; N] {
        std::array::from_fn(|own| self.used.get(own).map(|&place| Untyped(&self.allocations[place])))
    }
}

/// Cuts `tasks` into parts that a kernel can take.
pub(super) fn split(
    schedule: &Schedule,
    places: &[usize],
    tasks: Range<usize>,
    [most_arrays, most_tasks]: [usize; 2],
) -> Vec<Range<usize>> {
    let (mut parts, mut start, mut used) = (Vec::new(), tasks.start, BTreeSet::<usize>::new());
    for time in tasks.clone() {
        let own = allocations_of(&schedule.tasks[time..=time], places);
        used.extend(&own);
        if used.len() > most_arrays || time - start == most_tasks {
            parts.push(start..time);
            (start, used) = (time, own);
        }
    }
    parts.push(start..tasks.end);
    parts
}
