//! The list on the device that kernels append triggers to, and its copy to the host.

use num_complex::Complex32;
use rayon::slice::ParallelSliceMut;

use crate::driver::HostArray;
use crate::{Device, DeviceArray, Error, Result};

/// A sample that passed the threshold and the mode's rule.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Trigger {
    /// The series in the batch; 0 for a single series.
    pub row: usize,
    /// The sample's index in its whole series.
    pub index: usize,
    /// The sample.
    pub value: Complex32,
}

/// The header and each record are four words; `cl/peaks/select.cl` draws them.
const WORDS: usize = 4;
const FIRST_CAPACITY: usize = 4095;
/// This many records are always fetched with the header, since they cost less than a second copy would.
const ALWAYS_FETCHED: usize = 15;
/// For fewer triggers, waking other threads costs more than the sort.
const PARALLEL_SORT_FROM: usize = 1 << 15;

pub(crate) struct TriggerList {
    pub(crate) words: DeviceArray<u32>,
    /// Page-locked, which makes a small copy quicker.
    fetched: HostArray<u32>,
    /// The triggers that the last run found, from which the next guesses how many to fetch.
    last_found: usize,
    /// The count in the list's header. `None` makes the host reset it, as it must after a failed run.
    pub(super) count: Option<u32>,
    /// Whether the last run's kernel gave up, so that it returned no triggers.
    pub(super) is_unfinished: bool,
}

impl TriggerList {
    pub(super) fn new(device: &Device) -> Result<Self> {
        let words = DeviceArray::zeros(device, (1 + FIRST_CAPACITY) * WORDS)?;
        let fetched = HostArray::zeros(device, words.len())?;
        Ok(Self { words, fetched, last_found: 0, count: Some(0), is_unfinished: false })
    }

    /// Calls `append` with the list, its capacity and its present count, and returns the new triggers in order. If they
    /// did not fit, it enlarges the list and calls again.
    pub(super) fn collect(
        &mut self,
        mut append: impl FnMut(&mut DeviceArray<u32>, u32, u32) -> Result<()>,
    ) -> Result<Vec<Trigger>> {
        loop {
            let capacity = self.words.len() / WORDS - 1;
            let initial_count = match self.count.take() {
                Some(count) => count,
                None => self.words.memory_mut().write_at(0, &[0; WORDS]).map(|()| 0)?,
            };
            append(&mut self.words, capacity as u32, initial_count)?;
            let guess = (ALWAYS_FETCHED + self.last_found + self.last_found / 4).min(FIRST_CAPACITY);
            let fetched = &mut self.fetched.as_mut_slice()[..(1 + guess) * WORDS];
            self.words.memory().read_at(0, fetched)?;
            let (header, fetched) = fetched.split_at(WORDS);
            ensure_supported!(header[1] == 0, "there are over {} triggers; raise the threshold", i32::MAX);
            self.is_unfinished = header[2] != 0;
            if self.is_unfinished {
                return Ok(Vec::new());
            }
            let count = header[0].wrapping_sub(initial_count) as usize;
            self.last_found = count;
            if count > capacity {
                self.grow(count)?;
                continue;
            }
            self.count = Some(header[0]);

            let mut triggers: Vec<Trigger> = decode(fetched).take(count).collect();
            let mut rest = vec![0; (count - triggers.len()) * WORDS];
            self.words.memory().read_at((1 + triggers.len()) * WORDS, &mut rest)?;
            triggers.extend(decode(&rest));
            let order = |trigger: &Trigger| (trigger.row, trigger.index);
            if count < PARALLEL_SORT_FROM {
                triggers.sort_unstable_by_key(order);
            } else {
                triggers.par_sort_unstable_by_key(order);
            }
            return Ok(triggers);
        }
    }

    /// Makes room for `count` triggers, and for a quarter more if the device's largest allocation allows.
    fn grow(&mut self, count: usize) -> Result<()> {
        let device = self.words.device();
        let most = device.properties().max_allocation_bytes as usize / size_of::<[u32; WORDS]>();
        let records = (1 + count + count / 4).min(most).max(1 + count);
        self.words = DeviceArray::uninit(device, records * WORDS).map_err(|error| match error {
            Error::OutOfMemory(cause) => {
                Error::OutOfMemory(format!("{count} triggers do not fit, so raise the threshold: {cause}"))
            }
            other => other,
        })?;
        Ok(())
    }
}

fn decode(words: &[u32]) -> impl Iterator<Item = Trigger> {
    words.chunks_exact(WORDS).map(|record| Trigger {
        row: record[0] as usize,
        index: record[1] as usize,
        value: Complex32::new(f32::from_bits(record[2]), f32::from_bits(record[3])),
    })
}
