//! The pattern of a transpose, and a gather that moves values likewise.

use std::sync::Arc;

use super::device_pattern::DevicePattern;
use super::kernels::Kernels;
use super::sort::Sorted;
use crate::{DeviceArray, Element, Result};

pub(crate) struct Transpose {
    pub(crate) pattern: Arc<DevicePattern>,
    /// The index of each of its entries in the original matrix.
    pub(crate) sources: DeviceArray<u32>,
}

impl Transpose {
    /// The first `rows` rows of the transpose.
    pub(crate) fn new(original: &DevicePattern, rows: usize) -> Result<Self> {
        let (kernels, count) = (&original.kernels, original.columns.len());
        let Sorted { keys, sources } = kernels.sort(&original.columns, original.column_count)?;
        let mut entry_rows = kernels.array::<u32>(count)?;
        let (mut offsets, mut columns) = (kernels.array(rows + 1)?, kernels.array(count)?);
        // SAFETY: see `DevicePattern`; the sources are a permutation of the entries.
        unsafe {
            kernels.run("list_entry_rows", count, args![&mut entry_rows, &original.offsets, original.rows() as u32])?;
            let arguments = args![&mut offsets, &mut columns, &keys, &sources, &entry_rows, count as u32, rows as u32];
            kernels.run("finish_transpose", count.max(rows + 1), arguments)?;
        }
        if rows < original.column_count {
            let mut entries = [0];
            offsets.memory().read_at(rows, &mut entries)?;
            columns = part_of(&columns, 0..entries[0] as usize)?;
        }
        Ok(Self { pattern: original.derive(offsets, columns, (original.rows(), 1)), sources })
    }
}

pub(super) fn part_of(array: &DeviceArray<u32>, range: std::ops::Range<usize>) -> Result<DeviceArray<u32>> {
    let mut part = DeviceArray::uninit(array.device(), range.len())?;
    part.memory_mut().copy_range(0, array.memory(), range).map(|()| part)
}

impl Kernels {
    /// Fills the start of `target` with the runs of `width` elements that `indices` name in `source`.
    ///
    /// # Safety
    /// Those runs lie within `source`, and `target` has room for them.
    pub(crate) unsafe fn gather<E: Element>(
        &self,
        target: &mut DeviceArray<E>,
        source: &DeviceArray<E>,
        indices: &DeviceArray<u32>,
        width: usize,
    ) -> Result<()> {
        const { assert!(size_of::<E>().is_multiple_of(4)) };
        let arguments = args![target, source, indices, indices.len() as u32, (width * size_of::<E>() / 4) as u32];
        // SAFETY: the caller's promise.
        unsafe { self.run("gather_words", indices.len(), arguments) }
    }
}
