//! A sparse matrix on the host.

use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use ndarray::Array2;
use rayon::prelude::*;

use crate::driver::{host_collect, host_zeros, index_u32};
use crate::{Result, Value};

/// The usual numbers of unknowns at one node of a mesh.
pub(crate) const BLOCK_SIZES: [usize; 5] = [6, 4, 3, 2, 1];
/// Values that one thread checks or compares at a time.
const PER_TASK: usize = 1 << 17;

/// Where a matrix has entries.
#[derive(Debug, Eq)]
pub struct Pattern {
    pub(crate) column_count: usize,
    pub(crate) offsets: Vec<u32>,
    pub(crate) columns: Vec<u32>,
}

impl Pattern {
    /// From at least one offset, and indices that are not yet sorted.
    fn checked<O, I>(columns: usize, row_offsets: &[O], column_indices: &[I]) -> Result<Self>
    where
        O: Copy + TryInto<usize> + Display + Sync,
        I: Copy + TryInto<usize> + Display + Sync,
    {
        let (rows, count) = (row_offsets.len() - 1, column_indices.len());
        let offsets = narrowed(row_offsets, count + 1, "a matrix's row offsets")?;
        let is_wrong = |&row: &usize| match offsets[row] as usize {
            offset if row == 0 => offset != 0 || rows == 0 && count != 0,
            offset => offset < offsets[row - 1] as usize || offset > count || row == rows && offset != count,
        };
        if let Some(row) = (0..rows + 1).into_par_iter().with_min_len(PER_TASK).find_first(is_wrong) {
            let offset = row_offsets[row];
            return Err(invalid!("row offsets must rise from 0 to the {count} entries, but offset {row} is {offset}"));
        }
        let indices = narrowed(column_indices, columns, "a matrix's columns")?;
        let has_fault = |part: &[u32]| part.iter().fold(0, |most, &index| most.max(index)) as usize >= columns;
        if indices.par_chunks(PER_TASK).any(has_fault) {
            let entry = indices.iter().take_while(|&&index| (index as usize) < columns).count();
            let index = column_indices[entry];
            return Err(invalid!("entry {entry} has column {index}, which is out of range for {columns} columns"));
        }
        Ok(Self { column_count: columns, offsets, columns: indices })
    }

    pub(crate) fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    #[inline]
    pub(crate) fn span(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        let are_equal = |own: &[u32], other: &[u32]| {
            own.len() == other.len() && own.par_chunks(PER_TASK).zip(other.par_chunks(PER_TASK)).all(|(a, b)| a == b)
        };
        self.column_count == other.column_count
            && are_equal(&self.offsets, &other.offsets)
            && are_equal(&self.columns, &other.columns)
    }
}

/// A row with more entries than this counts as long.
pub(crate) fn usual_length(rows: usize, entries: usize) -> usize {
    (3 * entries / rows.max(1)).max(32)
}

/// A matrix in compressed sparse rows, with up to 2^31 - 1 rows, columns and entries.
/// Each row's columns are sorted and distinct; explicit zeros are kept.
#[derive(Clone, Debug, PartialEq)]
pub struct CsrMatrix<T> {
    pub(crate) pattern: Arc<Pattern>,
    pub(crate) values: Vec<T>,
}

impl<T: Value> CsrMatrix<T> {
    /// From the three CSR arrays, with indices of any integer type, counted from 0. A row's columns may come in any
    /// order; repeated ones add up.
    pub fn from_csr<O, I>(
        rows: usize,
        columns: usize,
        row_offsets: &[O],
        column_indices: &[I],
        values: &[T],
    ) -> Result<Self>
    where
        O: Copy + TryInto<usize> + Display + Sync,
        I: Copy + TryInto<usize> + Display + Sync,
    {
        check_sizes(rows, columns, values.len())?;
        let count = values.len();
        let (offsets, indices) = (row_offsets.len(), column_indices.len());
        ensure_input!(offsets == rows + 1, "{rows} rows need {} offsets, but there are {offsets}", rows + 1);
        ensure_input!(indices == count, "{count} values need {count} columns, but there are {indices}");
        // One scope wakes the threads once for all passes.
        rayon::scope(|_| {
            let (pattern, copy) = rayon::join(
                || Pattern::checked(columns, row_offsets, column_indices),
                || host_collect(values.par_iter().copied(), "a matrix"),
            );
            Ok(Self::canonical(pattern?, copy?))
        })
    }

    /// From (row, column, value) in any order, counted from 0. Repeated positions add up.
    pub fn from_triplets(
        rows: usize,
        columns: usize,
        triplets: impl IntoIterator<Item = (usize, usize, T)>,
    ) -> Result<Self> {
        check_sizes(rows, columns, 0)?;
        let narrow = |(entry, (row, column, value))| {
            ensure_input!(
                row < rows && column < columns,
                "entry {entry} is at ({row}, {column}), which is out of range for a {rows} x {columns} matrix"
            );
            Ok((row as u32, column as u32, value))
        };
        let triplets: Vec<_> = triplets.into_iter().enumerate().map(narrow).collect::<Result<_>>()?;
        let widened = triplets.iter().map(|&(row, column, value)| (row as usize, column as usize, value));
        Self::from_checked_triplets(rows, columns, widened)
    }

    /// Like [`from_triplets`](Self::from_triplets) for positions that are in range. They are read twice and never
    /// copied.
    pub(crate) fn from_checked_triplets(
        rows: usize,
        columns: usize,
        triplets: impl Iterator<Item = (usize, usize, T)> + Clone,
    ) -> Result<Self> {
        check_sizes(rows, columns, 0)?;
        let mut next: Vec<usize> = host_zeros(rows + 1, "a matrix's row offsets")?;
        triplets.clone().for_each(|(row, ..)| next[row + 1] += 1);
        (0..rows).for_each(|row| next[row + 1] += next[row]);
        check_sizes(rows, columns, next[rows])?;

        let offsets = next.iter().map(|&offset| offset as u32).collect();
        let (mut indices, mut values) = (vec![0; next[rows]], vec![T::zero(); next[rows]]);
        triplets.for_each(|(row, column, value)| {
            (indices[next[row]], values[next[row]]) = (column as u32, value);
            next[row] += 1;
        });
        Ok(Self::canonical(Pattern { column_count: columns, offsets, columns: indices }, values))
    }

    /// From a matrix of the `sprs` crate, in either storage order.
    #[cfg(feature = "sprs")]
    pub fn from_sprs<I: sprs::SpIndex, P: sprs::SpIndex>(matrix: sprs::CsMatViewI<'_, T, I, P>) -> Result<Self> {
        let triplets = matrix.iter().map(|(&value, (row, column))| (row.index(), column.index(), value));
        Self::from_triplets(matrix.rows(), matrix.cols(), triplets)
    }

    /// Sorts each row, and adds up entries at the same position in the order given.
    fn canonical(mut pattern: Pattern, mut values: Vec<T>) -> Self {
        let sort = |(rows, columns, values): Task<'_, u32, T>| {
            let (first, mut entries, mut has_repeats) = (pattern.offsets[rows.start], Vec::new(), false);
            for ends in pattern.offsets[rows.start..=rows.end].windows(2) {
                let span = (ends[0] - first) as usize..(ends[1] - first) as usize;
                let (columns, values) = (&mut columns[span.clone()], &mut values[span]);
                if !columns.is_sorted_by(|a, b| a < b) {
                    entries.extend(columns.iter().copied().zip(values.iter().copied()));
                    entries.sort_by_key(|&(column, _)| column);
                    entries.drain(..).enumerate().for_each(|(k, entry)| (columns[k], values[k]) = entry);
                    has_repeats |= !columns.is_sorted_by(|a, b| a < b);
                }
            }
            has_repeats
        };
        let tasks = in_tasks(&pattern.offsets, &mut pattern.columns, &mut values);
        if !tasks.into_par_iter().map(sort).reduce(|| false, |a, b| a || b) {
            return Self { pattern: Arc::new(pattern), values };
        }

        let mut kept = 0;
        for row in 0..pattern.rows() {
            let (span, first) = (pattern.span(row), kept);
            pattern.offsets[row] = kept as u32;
            for entry in span {
                if kept > first && pattern.columns[kept - 1] == pattern.columns[entry] {
                    values[kept - 1] = values[kept - 1] + values[entry];
                } else {
                    (pattern.columns[kept], values[kept]) = (pattern.columns[entry], values[entry]);
                    kept += 1;
                }
            }
        }
        let rows = pattern.rows();
        pattern.offsets[rows] = kept as u32;
        pattern.columns.truncate(kept);
        values.truncate(kept);
        Self { pattern: Arc::new(pattern), values }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.pattern.rows()
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.pattern.column_count
    }

    /// The stored values, row by row.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// The stored values, to change before an `update`.
    pub fn values_mut(&mut self) -> &mut [T] {
        &mut self.values
    }

    /// The (column, value) of each entry of a row; none if there is no such row.
    pub fn row(&self, row: usize) -> impl ExactSizeIterator<Item = (usize, T)> + Clone + '_ {
        let span = if row < self.rows() { self.pattern.span(row) } else { 0..0 };
        span.map(|entry| (self.pattern.columns[entry] as usize, self.values[entry]))
    }

    /// The (row, column, value) of each entry, row by row.
    pub fn triplets(&self) -> impl Iterator<Item = (usize, usize, T)> + '_ {
        (0..self.rows()).flat_map(|row| self.row(row).map(move |(column, value)| (row, column, value)))
    }

    /// The entry at a position; 0 if none is stored.
    pub fn get(&self, row: usize, column: usize) -> T {
        let span = if row < self.rows() { self.pattern.span(row) } else { 0..0 };
        let found = self.pattern.columns[span.clone()].binary_search_by_key(&column, |&column| column as usize);
        found.map_or(T::zero(), |place| self.values[span.start + place])
    }

    /// The same pattern with other values, such as those of another precision.
    pub fn map<U: Value>(&self, convert: impl FnMut(T) -> U) -> CsrMatrix<U> {
        CsrMatrix { pattern: self.pattern.clone(), values: self.values.iter().copied().map(convert).collect() }
    }

    /// The first position (i, j) whose entry differs from the conjugate of that at (j, i) by more than `tolerance`
    /// times the larger of them. `None` means that a square matrix is symmetric, or Hermitian.
    pub fn find_asymmetry(&self, tolerance: f64) -> Option<(usize, usize)> {
        self.find_mirrors(|_, _, value, mirror| differs_from_mirror(value, mirror, tolerance, 0.0))
    }

    /// The first position for which `is_sought` holds of the row, the column, the entry and its mirror.
    pub(super) fn find_mirrors(&self, is_sought: impl Fn(usize, usize, T, T) -> bool + Sync) -> Option<(usize, usize)> {
        let of_row = |row| {
            let found = self.row(row).find(|&(column, value)| is_sought(row, column, value, self.get(column, row)));
            found.map(|(column, _)| (row, column))
        };
        (0..self.rows()).into_par_iter().find_map_first(of_row)
    }

    /// The matrix with its zeros written out.
    pub fn to_dense(&self) -> Result<Array2<T>> {
        let shape = (self.rows(), self.columns());
        let mut values =
            host_zeros(shape.0.saturating_mul(shape.1), &format!("a dense {} x {} matrix", shape.0, shape.1))?;
        self.triplets().for_each(|(row, column, value)| values[row * shape.1 + column] = value);
        Array2::from_shape_vec(shape, values).map_err(|error| invalid!("{error}"))
    }
}

/// Whether an entry differs from its mirror's conjugate by more than `tolerance` times the largest of them and `floor`.
pub(super) fn differs_from_mirror<T: Value>(value: T, mirror: T, tolerance: f64, floor: f64) -> bool {
    let (value, mirror) = (value.to_complex(), mirror.to_complex().conj());
    let gap = (value - mirror).l1_norm();
    value != mirror && !(gap.is_finite() && gap <= tolerance * value.l1_norm().max(mirror.l1_norm()).max(floor))
}

/// The indices in 32 bits. One that is negative or above `most` becomes that.
fn narrowed<I: Copy + TryInto<usize> + Sync>(indices: &[I], most: usize, what: &str) -> Result<Vec<u32>> {
    host_collect(indices.par_iter().map(|&index| index.try_into().map_or(most, |index| index.min(most)) as u32), what)
}

/// Consecutive rows, and their part of two arrays that have an element for each entry.
pub(super) type Task<'a, A, B> = (Range<usize>, &'a mut [A], &'a mut [B]);

/// Divides the rows of these `offsets` for several threads.
pub(super) fn in_tasks<'a, A, B>(offsets: &[u32], mut a: &'a mut [A], mut b: &'a mut [B]) -> Vec<Task<'a, A, B>> {
    let (rows, step) = (offsets.len() - 1, PER_TASK / 16);
    let task = |first: usize| {
        let rows = first..rows.min(first + step);
        let count = (offsets[rows.end] - offsets[first]) as usize;
        let (own_a, own_b);
        ((own_a, a), (own_b, b)) =
            (std::mem::take(&mut a).split_at_mut(count), std::mem::take(&mut b).split_at_mut(count));
        (rows, own_a, own_b)
    };
    (0..rows).step_by(step).map(task).collect()
}

fn check_sizes(rows: usize, columns: usize, entries: usize) -> Result<()> {
    index_u32(rows, "the number of rows")?;
    index_u32(columns, "the number of columns")?;
    index_u32(entries, "the number of entries").map(drop)
}
