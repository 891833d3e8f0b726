//! Renumbers the unknowns breadth first (Cuthill and McKee, 1969), so that neighbouring rows read neighbouring values.

use std::cmp::Reverse;
use std::sync::Arc;

use rayon::prelude::*;

use super::csr::{CsrMatrix, Pattern};
use crate::{Device, DeviceArray, Result, Value};

/// The values in a cache line.
const LINE: u32 = 16;
/// Consecutive rows that a device multiplies at about the same time, and that so share their cache lines.
const NEARBY_ROWS: usize = 64;
/// A vector shorter than this stays in a fast cache, whatever its order.
const FEW_COLUMNS: usize = 1 << 16;
/// Rows are sorted by length within windows of this many.
const SORT_WINDOW: usize = 1 << 16;
const ROWS_PER_TASK: usize = 1 << 10;

/// Whether over a third of the entries need a cache line that no nearby row needs, judged from a sample of the rows.
pub(crate) fn is_scattered(pattern: &Pattern) -> bool {
    let (runs, mut entries, mut lines) = (pattern.rows() / NEARBY_ROWS, 0, 0);
    for first in (0..runs).step_by((runs / 256) | 1).map(|run| run * NEARBY_ROWS) {
        let columns = &pattern.columns[pattern.span(first).start..pattern.span(first + NEARBY_ROWS - 1).end];
        let mut own: Vec<u32> = columns.iter().map(|column| column / LINE).collect();
        own.sort_unstable();
        own.dedup();
        (entries, lines) = (entries + columns.len(), lines + own.len());
    }
    pattern.column_count >= FEW_COLUMNS && 3 * lines > entries
}

/// A graph's hubs have scattered columns in any order, and this order would give them all to a CPU's first thread.
pub(crate) fn is_worth_renumbering(pattern: &Pattern, is_cpu: bool) -> bool {
    let has_hubs = || pattern.entries_up_to(pattern.usual_length()) < pattern.columns.len() / 20 * 19;
    is_scattered(pattern) && !(is_cpu && has_hubs())
}

pub(crate) struct Permutation {
    /// `order[i]` is the caller's row that the solver stores at i, and `inverse` is the inverse permutation.
    order: Vec<u32>,
    inverse: Vec<u32>,
    pub(crate) device_order: DeviceArray<u32>,
    pub(crate) device_inverse: DeviceArray<u32>,
}

impl Permutation {
    /// For a square pattern.
    pub(crate) fn new(device: &Device, pattern: &Pattern) -> Result<Self> {
        let mut order = breadth_first(pattern);
        // Sliced ELL then needs neither padding nor a permutation of its own.
        let by_length = |rows: &mut [u32]| rows.sort_by_cached_key(|&row| Reverse(pattern.span(row as usize).len()));
        order.par_chunks_mut(SORT_WINDOW).for_each(by_length);
        let mut inverse = vec![0; order.len()];
        (0..).zip(&order).for_each(|(place, &row)| inverse[row as usize] = place);
        let [device_order, device_inverse] = [&order, &inverse].map(|numbers| DeviceArray::from_host(device, numbers));
        Ok(Self { order, inverse, device_order: device_order?, device_inverse: device_inverse? })
    }

    /// One value for each row, in the solver's order.
    pub(crate) fn of_values<V: Copy>(&self, values: &[V]) -> Vec<V> {
        self.order.iter().map(|&row| values[row as usize]).collect()
    }

    /// A square matrix of this size, in the solver's order.
    pub(crate) fn of_matrix<T: Value>(&self, matrix: &CsrMatrix<T>) -> CsrMatrix<T> {
        let lengths: Vec<u32> = self.order.par_iter().map(|&row| matrix.row(row as usize).len() as u32).collect();
        let mut offsets = vec![0];
        lengths.iter().for_each(|length| offsets.push(offsets[offsets.len() - 1] + length));
        let (mut columns, mut values) = (vec![0; matrix.values.len()], vec![T::zero(); matrix.values.len()]);

        let (mut rest, mut pieces) = ((&mut columns[..], &mut values[..]), Vec::new());
        for (rows, lengths) in self.order.chunks(ROWS_PER_TASK).zip(lengths.chunks(ROWS_PER_TASK)) {
            let count = lengths.iter().sum::<u32>() as usize;
            let (columns, values) = (rest.0.split_at_mut(count), rest.1.split_at_mut(count));
            pieces.push((rows, columns.0.iter_mut().zip(values.0)));
            rest = (columns.1, values.1);
        }
        pieces.into_par_iter().for_each(|(rows, mut targets)| {
            let mut entries = Vec::new();
            for &row in rows {
                entries.extend(matrix.row(row as usize).map(|(column, value)| (self.inverse[column], value)));
                entries.sort_unstable_by_key(|&(column, _)| column);
                entries.drain(..).zip(&mut targets).for_each(|(entry, (column, value))| (*column, *value) = entry);
            }
        });
        CsrMatrix { pattern: Arc::new(Pattern { column_count: matrix.columns(), offsets, columns }), values }
    }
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
