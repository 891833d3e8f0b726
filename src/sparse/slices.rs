//! Lays a pattern out as sliced ELL.

use std::cmp::Reverse;

use super::matrix::Pattern;

/// Rows in a slice: a multiple of the 32 bytes that GPUs fetch at once, for any value type.
pub(super) const SLICE: usize = 32;
/// A row with more entries than this stays out of the slices, and gets a work-group to itself.
pub(super) const LONG_ROW: usize = 128;

pub(super) fn long_rows(pattern: &Pattern) -> Vec<u32> {
    let mut rows: Vec<u32> =
        (0..pattern.rows() as u32).filter(|&row| pattern.span(row as usize).len() > LONG_ROW).collect();
    // Dealt out in turn, they then load the work-groups evenly.
    rows.sort_by_key(|&row| Reverse(pattern.span(row as usize).len()));
    rows
}

pub(super) struct Slices {
    /// The row in each slot, or `None` if that is every row in order.
    pub(super) order: Option<Vec<u32>>,
    pub(super) slots: usize,
    /// Where each slice starts, and the total. They are meaningless if `entries` is over 32 bits.
    pub(super) offsets: Vec<u32>,
    /// With padding.
    pub(super) entries: usize,
}

impl Slices {
    /// Sorts rows by length within each `window` rows, so that those of a slice need little padding.
    pub(super) fn new(pattern: &Pattern, window: usize) -> Self {
        let length = |row: &u32| pattern.span(*row as usize).len();
        let mut order: Vec<u32> = (0..pattern.rows() as u32).filter(|row| length(row) <= LONG_ROW).collect();
        if window > 1 {
            order.chunks_mut(window).for_each(|rows| rows.sort_by_key(|row| Reverse(length(row))));
        }
        let (mut offsets, mut entries) = (vec![0], 0);
        for slice in order.chunks(SLICE) {
            entries += SLICE * slice.iter().map(length).max().unwrap_or(0);
            offsets.push(entries as u32);
        }
        let (slots, is_plain) = (order.len(), window <= 1 && order.len() == pattern.rows());
        Self { order: (!is_plain).then_some(order), slots, offsets, entries }
    }
}
