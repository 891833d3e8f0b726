//! Renumbers the unknowns breadth first (Cuthill and McKee, 1969), so that neighbouring rows read neighbouring values.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::csr::{Pattern, Task, in_tasks, usual_length};
use crate::driver::host_zeros;
use crate::{Device, DeviceArray, Result};

/// The values in a cache line.
const LINE: u32 = 16;
/// Consecutive rows that a device multiplies at about the same time, and that so share their cache lines.
const NEARBY_ROWS: usize = 64;
/// A vector shorter than this stays in a fast cache, whatever its order.
const FEW_COLUMNS: usize = 1 << 16;
/// Rows are sorted by length within windows of this many.
const SORT_WINDOW: usize = 1 << 16;
/// The places at which a pattern is sampled.
const SAMPLES: usize = 64;

/// Whether over a third of the entries need a cache line that no nearby row needs, judged from a sample of the rows.
pub(crate) fn is_scattered(pattern: &Pattern) -> bool {
    let (runs, mut entries, mut lines) = (pattern.rows() / NEARBY_ROWS, 0, 0);
    for first in (0..runs).step_by((runs / SAMPLES) | 1).map(|run| run * NEARBY_ROWS) {
        let columns = &pattern.columns[pattern.span(first).start..pattern.span(first + NEARBY_ROWS - 1).end];
        let mut own: Vec<u32> = columns.iter().map(|column| column / LINE).collect();
        own.sort_unstable();
        own.dedup();
        (entries, lines) = (entries + columns.len(), lines + own.len());
    }
    pattern.column_count >= FEW_COLUMNS && 3 * lines > entries
}

/// Whether over nine tenths of the runs of `rows` rows have all their entries on the diagonals of their longest row, as
/// a stencil's do, judged from a sample.
pub(crate) fn is_banded(pattern: &Pattern, rows: usize) -> bool {
    let runs = pattern.rows() / rows;
    let sample = (0..runs).step_by((runs / SAMPLES) | 1).map(|run| run * rows..(run + 1) * rows);
    let has_diagonals = |run: &Range<usize>| {
        let columns = |row| &pattern.columns[pattern.span(row)];
        let longest = run.clone().max_by_key(|&row| columns(row).len()).unwrap_or(0);
        let is_shared = |row, column: u32| {
            columns(longest).binary_search(&column.wrapping_add_signed(longest as i32 - row)).is_ok()
        };
        run.clone().all(|row| columns(row).iter().all(|&column| is_shared(row as i32, column)))
    };
    10 * sample.clone().filter(has_diagonals).count() > 9 * sample.len()
}

/// A graph's hubs have scattered columns in any order, and this order would give them all to a CPU's first thread.
pub(crate) fn is_worth_renumbering(pattern: &Pattern, is_cpu: bool) -> bool {
    let (rows, entries) = (pattern.rows(), pattern.columns.len());
    let long = (0..rows).map(|row| pattern.span(row).len()).filter(|&length| length > usual_length(rows, entries));
    let has_hubs = || long.sum::<usize>() > entries / 20;
    is_scattered(pattern) && !(is_cpu && has_hubs())
}

pub(crate) struct Permutation {
    /// `order[i]` is the caller's row that the solver stores at i, and `device_inverse` is the inverse permutation.
    order: Vec<u32>,
    pub(crate) device_order: DeviceArray<u32>,
    pub(crate) device_inverse: DeviceArray<u32>,
    /// The caller's pattern, and the index in it of each of the solver's entries.
    pub(crate) original: Arc<Pattern>,
    pub(crate) sources: DeviceArray<u32>,
}

impl Permutation {
    /// For a square pattern, which is returned in the solver's order too.
    pub(crate) fn new(device: &Device, pattern: &Arc<Pattern>) -> Result<(Self, Arc<Pattern>)> {
        let mut order = breadth_first(pattern);
        // Sliced ELL then needs neither padding nor a permutation of its own.
        let by_length = |rows: &mut [u32]| rows.sort_by_cached_key(|&row| Reverse(pattern.span(row as usize).len()));
        order.par_chunks_mut(SORT_WINDOW).for_each(by_length);
        let mut inverse = vec![0; order.len()];
        (0..).zip(&order).for_each(|(place, &row)| inverse[row as usize] = place);
        let (permuted, sources) = permuted(pattern, &order, &inverse)?;
        let upload = |numbers: &[u32]| DeviceArray::from_host(device, numbers);
        let (device_order, device_inverse, sources) = (upload(&order)?, upload(&inverse)?, upload(&sources)?);
        Ok((Self { order, device_order, device_inverse, original: pattern.clone(), sources }, Arc::new(permuted)))
    }

    /// One value for each row, in the solver's order.
    pub(crate) fn of_values<V: Copy + Send + Sync>(&self, values: &[V]) -> Vec<V> {
        self.order.par_iter().map(|&row| values[row as usize]).collect()
    }
}

/// A square pattern in a new order, and the index that each of its entries had before.
fn permuted(pattern: &Pattern, order: &[u32], inverse: &[u32]) -> Result<(Pattern, Vec<u32>)> {
    let lengths = order.par_iter().map(|&row| pattern.span(row as usize).len() as u32);
    let mut offsets: Vec<u32> = rayon::iter::once(0).chain(lengths).collect();
    (1..offsets.len()).for_each(|row| offsets[row] += offsets[row - 1]);
    let room = || host_zeros::<u32>(pattern.columns.len(), "a renumbered matrix");
    let (mut columns, mut sources) = (room()?, room()?);
    let fill = |(rows, columns, sources): Task<'_, u32, u32>| {
        let (mut targets, mut entries) = (columns.iter_mut().zip(sources), Vec::new());
        for &row in &order[rows] {
            entries.extend(pattern.span(row as usize).map(|k| (inverse[pattern.columns[k] as usize], k as u32)));
            entries.sort_unstable_by_key(|&(column, _)| column);
            entries.drain(..).zip(&mut targets).for_each(|(entry, (column, source))| (*column, *source) = entry);
        }
    };
    in_tasks(&offsets, &mut columns, &mut sources).into_par_iter().for_each(fill);
    Ok((Pattern { column_count: pattern.column_count, offsets, columns }, sources))
}

/// The rows in breadth-first order, starting at the longest row and then at each component that is not yet reached.
fn breadth_first(pattern: &Pattern) -> Vec<u32> {
    let (mut order, mut is_numbered, mut done) = (Vec::with_capacity(pattern.rows()), vec![false; pattern.rows()], 0);
    let longest = (0..pattern.rows()).max_by_key(|&row| pattern.span(row).len());
    for start in longest.into_iter().chain(0..pattern.rows()) {
        let start = [start as u32];
        let mut reached = &start[..];
        loop {
            order.extend(reached.iter().filter(|&&row| !std::mem::replace(&mut is_numbered[row as usize], true)));
            let Some(&row): Option<&u32> = order.get(done) else { break };
            (reached, done) = (&pattern.columns[pattern.span(row as usize)], done + 1);
        }
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sparse::matrix::csr::CsrMatrix;

    #[test]
    fn a_cpu_keeps_the_order_of_a_graph_with_hubs() {
        let verdicts = |neighbour: fn(usize) -> usize, hubs: usize| {
            let links = (0..FEW_COLUMNS).map(|row| (row, neighbour(row) % FEW_COLUMNS));
            let spokes = (0..hubs * 256).map(|spoke| (spoke % hubs * 997, spoke * 4099 % FEW_COLUMNS));
            let triplets = links.chain(spokes).map(|(row, column)| (row, column, 1.0));
            let matrix = CsrMatrix::<f64>::from_triplets(FEW_COLUMNS, FEW_COLUMNS, triplets).unwrap();
            [false, true].map(|is_cpu| is_worth_renumbering(&matrix.pattern, is_cpu))
        };
        assert_eq!(verdicts(|row| row + 1, 0), [false, false]);
        assert_eq!(verdicts(|row| row * 4099, 1), [true, true]);
        assert_eq!(verdicts(|row| row * 4099, 61), [true, false]);
    }
}
