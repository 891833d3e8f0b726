//! Measures a pattern's rows, and lays them out for a product.

use std::sync::{Arc, Weak};

use super::device_pattern::DevicePattern;
use super::layout::{Format, RowLayout, RowLengths, SLICE, Slices};
use super::transpose::part_of;
use crate::Result;
use crate::driver::{index_u32, lock};
use crate::sparse::matrix::csr::BLOCK_SIZES;

/// The keys of long rows, in `key_rows` of `cl/pattern/rows.cl`.
const CLASSES: usize = 15;

impl DevicePattern {
    /// A row with more entries than `limit` counts as long.
    pub(crate) fn lengths(&self, limit: usize) -> Result<RowLengths> {
        let mut known = lock(&self.known_lengths);
        if let Some(known) = known.filter(|known| known.limit == limit || known.longest <= limit.min(known.limit)) {
            return Ok(RowLengths { limit, ..known });
        }
        let arguments = args![&self.offsets, self.rows() as u32, limit.min(1 << 31) as u32];
        let count = if self.kernels.group_size == 1 { self.rows() } else { self.rows().div_ceil(SLICE) };
        // SAFETY: see `DevicePattern`.
        let [lengths @ .., misfits]: [u32; 5] = unsafe { self.kernels.count("measure_rows", count, arguments) }?;
        let [longest, longest_short, short_entries, steps] = lengths.map(|length| length as usize);
        Ok(*known.insert(RowLengths {
            limit,
            longest,
            longest_short,
            short_entries,
            padded_entries: SLICE * steps,
            misfits,
        }))
    }

    /// Whether every row is made of whole blocks of `size` columns, each beginning at a multiple of that.
    fn has_blocks(&self, lengths: &RowLengths, size: usize) -> Result<bool> {
        if !BLOCK_SIZES.contains(&size) || lengths.misfits >> size & 1 == 1 {
            return Ok(false);
        }
        let blocks = self.entries() / size;
        let arguments = args![&self.columns, blocks as u32, size as u32];
        // SAFETY: the blocks lie among the entries.
        Ok(self.block.is_multiple_of(size)
            || unsafe { self.kernels.count("find_broken_blocks", blocks, arguments) }? == [0])
    }

    /// The largest such size.
    pub(crate) fn block_size(&self, lengths: &RowLengths) -> Result<usize> {
        let mut sizes = BLOCK_SIZES.into_iter().filter(|_| lengths.longest > 0);
        sizes
            .find_map(|size| self.has_blocks(lengths, size).map(|has| has.then_some(size)).transpose())
            .unwrap_or(Ok(1))
    }

    /// Matrices of this pattern share a layout while it is in use, as a solver's matrix and its multigrid's do.
    pub(crate) fn layout(&self, format: Format) -> Result<Arc<RowLayout>> {
        let mut known = lock(&self.known_layouts);
        known.retain(|layout| layout.strong_count() > 0);
        if let Some(layout) = known.iter().filter_map(Weak::upgrade).find(|layout| layout.format == format) {
            return Ok(layout);
        }
        let layout = Arc::new(self.lay_out(format)?);
        known.push(Arc::downgrade(&layout));
        Ok(layout)
    }

    fn lay_out(&self, format @ (limit, sliced): Format) -> Result<RowLayout> {
        let (kernels, rows, lengths) = (&self.kernels, self.rows(), self.lengths(limit)?);
        let ([window, block], longest) = (sliced.unwrap_or([1, 1]), lengths.longest_short);
        ensure_supported!(self.has_blocks(&lengths, block)?, "this plan needs a matrix made of blocks of {block}");
        let (mut long_rows, mut classes, mut short_rows) = (None, Vec::new(), None);
        if lengths.longest > limit || window > 1 {
            let window = window.clamp(1, 1 << 31);
            let bound = CLASSES + if window == 1 { 1 } else { rows.div_ceil(window) * (longest + 1) };
            index_u32(bound, "the number of sort windows times the longest row")?;
            let mut keys = kernels.array(rows)?;
            let arguments = args![&mut keys, &self.offsets, rows as u32, longest as u32, window as u32];
            // SAFETY: see `DevicePattern`.
            let counts: [u32; CLASSES] = unsafe { kernels.count("key_rows", rows, arguments) }?;
            classes.extend((0..CLASSES).map(|class| (counts[class] as usize, 1 << (CLASSES - class))));
            let (long, order) = (classes.iter().map(|class| class.0).sum(), kernels.sort(&keys, bound)?.sources);
            (long_rows, short_rows) = match long {
                0 => (long_rows, Some(order)),
                _ => (Some(part_of(&order, 0..long)?), sliced.map(|_| part_of(&order, long..rows)).transpose()?),
            };
        }
        let slices = sliced.map(|_| Slices::new(self, short_rows, block)).transpose()?;
        Ok(RowLayout { format, long_rows, classes, slices })
    }
}
