//! The lengths of a pattern's rows, and the order in which a product takes them.

use super::device_pattern::DevicePattern;
use super::transpose::part_of;
use crate::driver::index_u32;
use crate::sparse::matrix::csr::BLOCK_SIZES;
use crate::{DeviceArray, Result};

/// Rows in a slice: a multiple of the 32 bytes that GPUs fetch at once, for any value type.
pub(crate) const SLICE: usize = 32;
/// The keys of long rows, in `key_rows` of `cl/pattern/rows.cl`.
const CLASSES: usize = 32;

/// The rows of a pattern, which are short or long.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RowLengths {
    /// A row with more entries than this is long.
    pub(crate) limit: usize,
    longest: usize,
    pub(crate) longest_short: usize,
    pub(crate) short_entries: usize,
    /// The same with the padding of slices that take the rows as they come.
    pub(crate) padded_entries: usize,
    /// A bit for each size of block that some row is not made of.
    misfits: u32,
}

pub(crate) struct RowOrder {
    /// The long rows by falling length, to within a factor of two, which balances the load of the work-groups.
    pub(crate) long_rows: DeviceArray<u32>,
    /// The number of long rows in each such class, and the most entries that they can have.
    pub(crate) classes: Vec<(usize, usize)>,
    /// The short rows, or `None` if those are all rows in order.
    pub(crate) short_rows: Option<DeviceArray<u32>>,
}

impl RowLengths {
    pub(crate) fn new(pattern: &DevicePattern, limit: usize) -> Result<Self> {
        let arguments = args![&pattern.offsets, &pattern.columns, pattern.rows() as u32, limit.min(1 << 31) as u32];
        let count = if pattern.kernels.group_size == 1 { pattern.rows() } else { pattern.rows().div_ceil(SLICE) };
        // SAFETY: see `DevicePattern`.
        let [lengths @ .., misfits]: [u32; 5] = unsafe { pattern.kernels.count("measure_rows", count, arguments) }?;
        let [longest, longest_short, short_entries, steps] = lengths.map(|length| length as usize);
        Ok(Self { limit, longest, longest_short, short_entries, padded_entries: SLICE * steps, misfits })
    }

    /// Whether every row is made of whole blocks of `size` columns, each beginning at a multiple of that.
    pub(crate) fn has_blocks(&self, size: usize) -> bool {
        BLOCK_SIZES.contains(&size) && self.misfits >> size & 1 == 0
    }

    pub(crate) fn block_size(&self) -> usize {
        BLOCK_SIZES.into_iter().find(|&size| self.longest > 0 && self.has_blocks(size)).unwrap_or(1)
    }

    /// The order of the `pattern` that was measured. Short rows are sorted by length within each `window` of rows.
    pub(crate) fn order(&self, pattern: &DevicePattern, window: usize) -> Result<RowOrder> {
        let (kernels, rows, window) = (&pattern.kernels, pattern.rows(), window.clamp(1, 1 << 31));
        if self.longest <= self.limit && window == 1 {
            return Ok(RowOrder { long_rows: kernels.array(0)?, classes: Vec::new(), short_rows: None });
        }
        let bound = CLASSES + if window == 1 { 1 } else { rows.div_ceil(window) * (self.longest_short + 1) };
        index_u32(bound, "the number of sort windows times the longest row")?;
        let mut keys = kernels.array(rows)?;
        let arguments = args![&mut keys, &pattern.offsets, rows as u32, self.longest_short as u32, window as u32];
        // SAFETY: see `DevicePattern`.
        let counts: [u32; CLASSES] = unsafe { kernels.count("key_rows", rows, arguments) }?;
        let classes = Vec::from_iter((0..CLASSES).map(|zeros| (counts[zeros] as usize, (u32::MAX >> zeros) as usize)));
        let (long, order) = (classes.iter().map(|class| class.0).sum(), kernels.sort(&keys, bound)?.sources);
        let long_rows = part_of(&order, 0..long)?;
        Ok(RowOrder {
            long_rows,
            classes,
            short_rows: Some(if long == 0 { order } else { part_of(&order, long..rows)? }),
        })
    }
}
