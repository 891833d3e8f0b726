//! Lays a pattern out as sliced ELL, which `cl/sparse/slice.h` describes.

use super::device_pattern::DevicePattern;
use super::layout::{SLICE, Slices};
use crate::driver::index_u32;
use crate::{DeviceArray, Result};

/// `BUCKETS` of `cl/pattern/slices.cl`.
const BUCKETS: usize = 4096;

impl Slices {
    /// The pattern has blocks of `block` columns, and the rows in `order` have fewer than 2^24 entries.
    pub(super) fn new(pattern: &DevicePattern, order: Option<DeviceArray<u32>>, block: usize) -> Result<Self> {
        let (kernels, slots) = (&pattern.kernels, order.as_ref().map_or(pattern.rows(), DeviceArray::len));
        let count = slots.div_ceil(SLICE);
        let work = if kernels.group_size == 1 { slots } else { count };
        let (mut slices, mut steps, mut words) =
            (kernels.array(count)?, kernels.array(count + 1)?, kernels.array(count + 1)?);
        let layout: &[_] = args![&pattern.offsets, &pattern.columns, order.as_ref(), slots as u32, block as u32];
        // SAFETY: see `DevicePattern`; each array has a value for each slice.
        unsafe { kernels.run("measure_slices", work, &[args![&mut slices, &mut steps, &mut words], layout].concat()) }?;
        let entries = kernels.scan_lengths(&mut steps)? * block * SLICE;
        index_u32(entries, "the number of entries with padding")?;

        let mut indices = kernels.array(kernels.scan_lengths(&mut words)?)?;
        let mut table = DeviceArray::<u32>::zeros(pattern.device(), BUCKETS)?;
        // SAFETY: the indices have the room that was measured.
        unsafe {
            kernels.run(
                "write_indices",
                slots,
                &[args![&mut indices, &mut table, &slices, &words], layout].concat(),
            )?;
            kernels.run("share_diagonals", work, args![&mut slices, &indices, &table, &steps, &words, count as u32])?;
        }
        Ok(Self { order, slots, slices, indices, entries })
    }
}
