//! The symbolic phase of a product of two sparse matrices.

use super::device_pattern::DevicePattern;
use crate::{DeviceArray, Result};

/// With so few rows, a GPU has a whole work-group to spare for each.
const FEW_ROWS: usize = 1 << 15;

impl DevicePattern {
    /// The multiplications in the product with `right`.
    pub(crate) fn multiplications(&self, right: &Self) -> Result<u64> {
        self.ensure_multiplies(right)?;
        let arguments = args![&self.columns, &right.offsets, self.entries() as u32];
        // SAFETY: see `DevicePattern`; `right` has a row for each column.
        let [low, high] = unsafe { self.kernels.count("count_multiplications", self.entries(), arguments) }?;
        Ok(u64::from(high) << 32 | u64::from(low))
    }

    pub(crate) fn ensure_multiplies(&self, right: &Self) -> Result<()> {
        ensure_input!(self.column_count <= right.rows(), "the factors of a product must fit each other");
        Ok(())
    }

    /// On a CPU, the work-items of the product with `right`. Each needs a value for each of its columns, so their
    /// number is held to what the factors take themselves.
    pub(crate) fn accumulators(&self, right: &Self) -> usize {
        let entries = self.entries() + right.entries();
        self.kernels.groups_for(entries).min(entries / right.column_count.max(1)).max(1)
    }

    /// The offsets and the columns of the product with `right`, unless it has over `most_entries`. A CPU leaves the
    /// columns for the numeric phase to write.
    pub(crate) fn product(&self, right: &Self, most_entries: usize) -> Result<Option<[DeviceArray<u32>; 2]>> {
        self.ensure_multiplies(right)?;
        let (kernels, rows, items) = (&self.kernels, self.rows(), self.accumulators(right));
        let is_cpu = kernels.group_size == 1;
        let most: u32 = if rows <= FEW_ROWS { 64 } else { 1024 };
        // A CPU's marks, or a GPU's list of long rows.
        let mut scratch =
            DeviceArray::<u32>::zeros(self.device(), if is_cpu { items * right.column_count } else { rows + 1 })?;
        let mut unite = |offsets: &mut DeviceArray<u32>, columns: Option<&mut DeviceArray<u32>>| {
            let patterns: &[_] = args![
                offsets,
                columns,
                &self.offsets,
                &self.columns,
                &right.offsets,
                &right.columns,
                right.block as u32
            ];
            let last = if is_cpu { right.column_count as u32 } else { most };
            let groups = if is_cpu { items } else { kernels.groups_for(rows) };
            // SAFETY: see `DevicePattern`; the columns have the room that the first run counted.
            unsafe {
                kernels.launch("unite_rows", groups, &[patterns, args![rows as u32, &mut scratch, last]].concat())?;
                if is_cpu {
                    return Ok(());
                }
                kernels.run("unite_long_rows", rows * kernels.group_size, &[patterns, args![&scratch]].concat())
            }
        };
        let mut offsets = kernels.array(rows + 1)?;
        unite(&mut offsets, None)?;
        let entries = kernels.scan_lengths(&mut offsets)?;
        if entries > most_entries {
            return Ok(None);
        }
        let mut columns = kernels.array(entries)?;
        if !is_cpu {
            unite(&mut offsets, Some(&mut columns))?;
        }
        Ok(Some([offsets, columns]))
    }
}
