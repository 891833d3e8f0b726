//! Prefix sums on the device.

use super::kernels::Kernels;
use crate::driver::index_u32;
use crate::{DeviceArray, Result};

/// `RUN` of `cl/pattern/scan.cl`.
const RUN: usize = 8;

impl Kernels {
    /// Replaces each value by the sum of those before it. The last value is only written, and so gets the total.
    pub(crate) fn scan(&self, values: &mut DeviceArray<u32>) -> Result<()> {
        let Some(count) = values.len().checked_sub(1) else { return Ok(()) };
        let span = count.div_ceil(self.groups_for(count / RUN).max(1)).max(1).next_multiple_of(RUN * self.group_size);
        let (groups, [count, span]) = (count.div_ceil(span).max(1), [count, span].map(|size| size as u32));
        let mut sums = (groups > 1).then(|| self.array::<u32>(groups)).transpose()?;
        // SAFETY: the spans cover `count` values, another follows them, and each work-group has a sum.
        unsafe {
            sums.iter_mut()
                .try_for_each(|sums| self.launch("sum_spans", groups, args![sums, &*values, count, span]))?;
            self.launch("scan_spans", groups, args![values, sums.as_ref(), count, span])
        }
    }

    /// Turns the lengths of rows into their offsets, and waits for the number of entries.
    pub(crate) fn scan_lengths(&self, lengths: &mut DeviceArray<u32>) -> Result<usize> {
        self.scan(lengths)?;
        let mut total = [0];
        lengths.memory().read_at(lengths.len() - 1, &mut total)?;
        Ok(index_u32(total[0] as usize, "the number of entries in a matrix of the solver's own")? as usize)
    }
}
