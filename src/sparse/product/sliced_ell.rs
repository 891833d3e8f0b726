//! Lays a pattern out as sliced ELL, which `cl/sparse/sliced_ell.cl` describes, and assigns its long rows to teams of
//! work-items.

use std::cmp::Reverse;
use std::collections::HashMap;

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use crate::Result;
use crate::driver::{DeviceStruct, index_u32};
use crate::sparse::matrix::csr::Pattern;

/// Rows in a slice: a multiple of the 32 bytes that GPUs fetch at once, for any value type.
const SLICE: usize = 32;
/// A member of a team takes up to about this many entries.
const ENTRIES_PER_MEMBER: usize = 8;
const DIAGONALS: u32 = 0;
const SHORT: u32 = 1;
const WIDE: u32 = 2;

/// `Slice` of `cl/sparse/sliced_ell.cl`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Slice {
    first_step: u32,
    steps_and_kind: u32,
    first_index: u32,
    base: u32,
}

impl DeviceStruct for Slice {}

/// `Teams` of `cl/sparse/product.cl`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Teams {
    first: u32,
    count: u32,
    size: u32,
}

impl DeviceStruct for Teams {}

/// The rows with more entries than `longest`, longest first, which balances the load of the work-groups.
pub(super) fn long_rows(pattern: &Pattern, longest: usize) -> Vec<u32> {
    let mut rows: Vec<u32> =
        (0..pattern.rows() as u32).filter(|&row| pattern.span(row as usize).len() > longest).collect();
    rows.sort_by_key(|&row| Reverse(pattern.span(row as usize).len()));
    rows
}

/// Divides the long rows among work-groups, each split into teams of one size.
pub(super) fn teams(pattern: &Pattern, long_rows: &[u32], group_size: usize) -> Vec<Teams> {
    let (mut teams, mut first) = (Vec::new(), 0);
    while let Some(&row) = long_rows.get(first) {
        let size = pattern.span(row as usize).len().div_ceil(ENTRIES_PER_MEMBER).next_power_of_two().min(group_size);
        let count = (group_size / size).min(long_rows.len() - first);
        teams.push(Teams { first: first as u32, count: count as u32, size: size as u32 });
        first += count;
    }
    teams
}

/// The short rows, sorted by length within each `window`, so that those of a slice need little padding.
fn order(pattern: &Pattern, window: usize, longest: usize) -> Vec<u32> {
    let length = |row: &u32| pattern.span(*row as usize).len();
    let mut order: Vec<u32> = (0..pattern.rows() as u32).filter(|row| length(row) <= longest).collect();
    if window > 1 {
        order.par_chunks_mut(window).for_each(|rows| rows.sort_by_key(|row| Reverse(length(row))));
    }
    order
}

/// The number of entries in the slices, with their padding.
pub(super) fn padded_entries(pattern: &Pattern, window: usize, longest: usize) -> usize {
    let width = |rows: &[u32]| rows.iter().map(|&row| pattern.span(row as usize).len()).max().unwrap_or(0);
    order(pattern, window, longest).chunks(SLICE).map(|rows| SLICE * width(rows)).sum()
}

/// Whether over nine tenths of the unsorted slices can be stored as diagonals, judged from a sample.
pub(super) fn is_banded(pattern: &Pattern) -> bool {
    let slices = pattern.rows() / SLICE;
    let sample = (0..slices).step_by((slices / 256) | 1);
    let has_diagonals = |&slice: &usize| {
        let rows: Vec<u32> = (0..SLICE).map(|lane| (slice * SLICE + lane) as u32).collect();
        encode(pattern, &rows, 1).0.steps_and_kind % 256 == DIAGONALS
    };
    10 * sample.clone().filter(has_diagonals).count() > 9 * sample.len()
}

pub(crate) struct Slices {
    /// The row in each slot, or `None` if that is every row in order.
    pub(crate) order: Option<Vec<u32>>,
    pub(super) slots: usize,
    pub(crate) slices: Vec<Slice>,
    pub(crate) indices: Vec<u32>,
    /// The number of values, with padding.
    pub(crate) entries: usize,
}

impl Slices {
    /// The pattern has blocks of `block` columns.
    pub(crate) fn new(pattern: &Pattern, window: usize, longest: usize, block: usize) -> Result<Self> {
        let order = order(pattern, window, longest);
        let encoded: Vec<_> = order.par_chunks(SLICE).map(|rows| encode(pattern, rows, block)).collect();
        let (mut slices, mut indices, mut steps) = (Vec::new(), Vec::new(), 0);
        // A stencil has few different lists of diagonals, which then stay in the cache.
        let mut known_diagonals = HashMap::new();
        for (slice, own) in &encoded {
            let mut append = || {
                indices.extend_from_slice(own);
                (indices.len() - own.len()) as u32
            };
            let is_banded = slice.steps_and_kind % 256 == DIAGONALS;
            let first_index = if is_banded { *known_diagonals.entry(own).or_insert_with(append) } else { append() };
            slices.push(Slice { first_step: steps as u32, first_index, ..*slice });
            steps += slice.steps_and_kind as usize / 256;
        }
        let entries = index_u32(steps * block * SLICE, "the number of entries with padding")? as usize;
        let (slots, is_plain) = (order.len(), window <= 1 && order.len() == pattern.rows());
        Ok(Self { order: (!is_plain).then_some(order), slots, slices, indices, entries })
    }
}

/// One slice and its indices. The caller sets `first_step` and `first_index`.
fn encode(pattern: &Pattern, rows: &[u32], block: usize) -> (Slice, Vec<u32>) {
    let blocks = |row: u32| {
        pattern.columns[pattern.span(row as usize)].iter().step_by(block).map(|column| column / block as u32)
    };
    let steps = rows.iter().map(|&row| blocks(row).len()).max().unwrap_or(0);
    let slice = |kind, base| Slice { steps_and_kind: 256 * steps as u32 + kind, base, ..Slice::default() };

    // Each offset from the diagonal, with a bit mask of the rows that have an entry there.
    let mut diagonals: Vec<(i32, u32)> = Vec::new();
    let is_banded = rows.iter().enumerate().all(|(lane, &row)| {
        for distance in blocks(row).map(|column| column as i32 - (row / block as u32) as i32) {
            match diagonals.binary_search_by_key(&distance, |&(distance, _)| distance) {
                Ok(place) => diagonals[place].1 |= 1 << lane,
                Err(place) => diagonals.insert(place, (distance, 1 << lane)),
            }
        }
        diagonals.len() <= steps
    });
    if is_banded {
        let pairs = diagonals.into_iter().flat_map(|(distance, mask)| [distance as u32, mask]);
        return (slice(DIAGONALS, 0), pairs.collect());
    }

    let (mut wide, mut least, mut greatest) = (vec![u32::MAX; steps * SLICE], u32::MAX, 0);
    for (lane, &row) in rows.iter().enumerate() {
        for (step, column) in blocks(row).enumerate() {
            (wide[step * SLICE + lane], least, greatest) = (column, least.min(column), greatest.max(column));
        }
    }
    if greatest - least >= u32::from(u16::MAX) {
        return (slice(WIDE, 0), wide);
    }
    let short = |column: u32| u16::try_from(column - least).unwrap_or(u16::MAX).to_ne_bytes();
    let packed = |pair: &[u32]| {
        let ([a, b], [c, d]) = (short(pair[0]), short(pair[1]));
        u32::from_ne_bytes([a, b, c, d])
    };
    (slice(SHORT, least), wide.chunks_exact(2).map(packed).collect())
}
