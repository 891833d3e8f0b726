//! Prefix sums on the device.

use super::kernels::{COUNTERS, Kernels};
use crate::driver::index_u32;
use crate::{DeviceArray, Result};

/// `RUN` of `cl/pattern/scan.cl`.
const RUN: usize = 8;
/// One work-group scans this many values by itself, which saves a launch.
const FEW: usize = 1024;

impl Kernels {
    /// Replaces each value by the sum of those before it. The last value is only written, and so gets the total.
    pub(crate) fn scan(&self, values: &mut DeviceArray<u32>) -> Result<()> {
        let Some(count) = values.len().checked_sub(1) else { return Ok(()) };
        let most = if count <= FEW { 1 } else { self.groups_for(count / RUN).min(COUNTERS) };
        let span = count.div_ceil(most).max(1).next_multiple_of(RUN * self.group_size);
        let (groups, [count, span]) = (count.div_ceil(span).max(1), [count, span].map(|size| size as u32));
        let mut sums = self.counters();
        // SAFETY: the spans cover `count` values, another follows them, and each work-group has a sum.
        unsafe {
            self.launch("sum_spans", if groups > 1 { groups } else { 0 }, args![&mut *sums, &*values, count, span])?;
            self.launch("scan_spans", groups, args![values, &*sums, count, span])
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
