//! A stable radix sort on the device.

use super::kernels::{Kernels, most_digit_bits};
use crate::{DeviceArray, Result};

pub(super) struct Sorted {
    pub(super) keys: DeviceArray<u32>,
    /// Each key's index before the sort.
    pub(super) sources: DeviceArray<u32>,
}

impl Kernels {
    /// Sorts keys that are less than `bound`.
    pub(super) fn sort(&self, keys: &DeviceArray<u32>, bound: usize) -> Result<Sorted> {
        let (count, bits) = (keys.len(), bound.next_power_of_two().ilog2().max(1));
        let passes = bits.div_ceil(most_digit_bits(self.group_size));
        let width = bits.div_ceil(passes);
        let chunk = match self.group_size {
            1 => count.div_ceil(self.groups_for(count).max(1)).max(1),
            size => size << most_digit_bits(size),
        };
        let groups = count.div_ceil(chunk);
        let mut counts = self.array::<u32>((groups << width) + 1)?;
        let room = || -> Result<_> { Ok(Sorted { keys: self.array(count)?, sources: self.array(count)? }) };

        let (mut sorted, mut before) = (room()?, None::<Sorted>);
        for pass in 0..passes {
            if pass > 0 {
                let free = before.take().map_or_else(room, Ok)?;
                before = Some(std::mem::replace(&mut sorted, free));
            }
            let (keys, sources) = before.as_ref().map_or((keys, None), |own| (&own.keys, Some(&own.sources)));
            let digit: &[_] = args![keys, count as u32, chunk as u32, pass * width, 1u32 << width];
            // SAFETY: each chunk has a count for each digit, and their scan gives each key a place of its own.
            unsafe {
                self.launch("count_digits", groups, &[args![&mut counts], digit].concat())?;
                self.scan(&mut counts)?;
                let arrays = args![&mut sorted.keys, &mut sorted.sources, sources, &counts];
                self.launch("move_keys", groups, &[arrays, digit].concat())?;
            }
        }
        Ok(sorted)
    }
}
