//! A matrix that is split by rows.

use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use super::cluster::Cluster;
use crate::sparse::{Coupling, CsrMatrix, HaloPattern, owner};
use crate::{Result, Value};

/// One rank's rows of a square matrix. The ranks hold consecutive rows in their order, and some may hold none.
///
/// Rows and columns are numbered in the whole matrix, from 0. Only a rank's own rows and entries must number fewer than
/// 2^31.
#[derive(Clone, Debug)]
pub struct SplitMatrix<T: Value> {
    /// This rank's rows, in the columns of the same numbers.
    pub(super) block: CsrMatrix<T>,
    pub(super) coupling: Coupling<T>,
    /// Where each rank's rows end.
    ends: Vec<usize>,
    pub(super) cluster: Cluster,
}

impl<T: Value> SplitMatrix<T> {
    /// Collective. From the CSR arrays of this rank's rows, whose offsets begin at 0. Repeated columns add up.
    pub fn from_csr<O, I>(
        cluster: &Cluster,
        rows: Range<usize>,
        row_offsets: &[O],
        column_indices: &[I],
        values: &[T],
    ) -> Result<Self>
    where
        O: Copy + TryInto<usize> + Display + Sync,
        I: Copy + TryInto<usize> + Display,
    {
        let column = |&index: &I| index.try_into().map_err(|_| invalid!("column {index} is out of range"));
        let (count, columns) = (rows.len(), cluster.agree(column_indices.iter().map(column).collect())?);
        Self::new(cluster, rows, columns, |width, columns| {
            CsrMatrix::from_csr(count, width, row_offsets, &columns, values)
        })
    }

    /// Collective. From (row, column, value) of this rank's rows, in any order. Repeated positions add up.
    pub fn from_triplets(
        cluster: &Cluster,
        rows: Range<usize>,
        triplets: impl IntoIterator<Item = (usize, usize, T)>,
    ) -> Result<Self> {
        let split = |(row, column, value)| {
            ensure_input!(rows.contains(&row), "an entry is in row {row}, but this rank has the rows {rows:?}");
            Ok((column, (row - rows.start, value)))
        };
        let (columns, entries): (Vec<_>, Vec<_>) = cluster.agree(triplets.into_iter().map(split).collect())?;
        Self::new(cluster, rows.clone(), columns, |width, columns| {
            let triplets = entries.into_iter().zip(columns).map(|((row, value), column)| (row, column, value));
            CsrMatrix::from_triplets(rows.len(), width, triplets)
        })
    }

    /// This rank's rows.
    pub fn rows(&self) -> Range<usize> {
        self.coupling.halo.rows.clone()
    }

    /// The rows of the whole matrix.
    pub fn size(&self) -> usize {
        self.coupling.halo.size
    }

    /// The rank that holds a row.
    pub(super) fn owner(&self, row: usize) -> usize {
        owner(&self.ends, row)
    }

    /// `columns` has each entry's column in the whole matrix. `assemble` gets the number of local columns and each
    /// entry's local column. Locally, the ghosts follow this rank's own columns.
    fn new(
        cluster: &Cluster,
        rows: Range<usize>,
        mut columns: Vec<usize>,
        assemble: impl FnOnce(usize, Vec<usize>) -> Result<CsrMatrix<T>>,
    ) -> Result<Self> {
        let ends = ends(cluster, &rows)?;
        let size = ends[ends.len() - 1];
        let mut ghosts: Vec<usize> = columns.iter().copied().filter(|column| !rows.contains(column)).collect();
        ghosts.sort_unstable();
        ghosts.dedup();
        let local = || {
            if let Some(column) = ghosts.last().filter(|&&column| column >= size) {
                return Err(invalid!("column {column} is out of range for the {size} rows that the ranks hold"));
            }
            for column in &mut columns {
                *column =
                    ghosts.binary_search(column).map_or_else(|_| *column - rows.start, |ghost| rows.len() + ghost);
            }
            split(&assemble(rows.len() + ghosts.len(), columns)?)
        };
        let (block, border_rows, matrix) = cluster.agree(local())?;
        let halo = HaloPattern::new(cluster.link.clone(), &ends, rows, ghosts, border_rows)?;
        Ok(Self { block, coupling: Coupling { halo: Arc::new(halo), matrix }, ends, cluster: cluster.clone() })
    }
}

/// Collective. Where each rank's rows end, once they are found to be consecutive.
fn ends(cluster: &Cluster, rows: &Range<usize>) -> Result<Vec<usize>> {
    let (bounds, mut next) = (cluster.gather(&[rows.start as u64, rows.end as u64])?, 0);
    let end = |(rank, &[start, end]): (usize, &[u64; 2])| {
        ensure_input!(
            start == end || start == next && start < end,
            "the ranks must hold consecutive rows from 0 on, so rank {rank} must begin at {next}, but has \
             {start}..{end}"
        );
        next += end - start;
        Ok(next as usize)
    };
    bounds.as_chunks().0.iter().enumerate().map(end).collect()
}

/// The square block, the border rows, which have entries outside it, and those entries.
fn split<T: Value>(matrix: &CsrMatrix<T>) -> Result<(CsrMatrix<T>, Vec<u32>, CsrMatrix<T>)> {
    let count = matrix.rows();
    let is_border = |&row: &u32| matrix.row(row as usize).any(|(column, _)| column >= count);
    let border_rows: Vec<u32> = (0..count as u32).filter(is_border).collect();
    let entries = |(place, row): (usize, usize)| matrix.row(row).map(move |(column, value)| (place, column, value));
    let own = (0..count).enumerate().flat_map(entries).filter(|entry| entry.1 < count);
    let other = border_rows.iter().map(|&row| row as usize).enumerate().flat_map(entries);
    let other = other.filter_map(|(place, column, value)| Some((place, column.checked_sub(count)?, value)));
    let coupling = CsrMatrix::from_checked_triplets(border_rows.len(), matrix.columns() - count, other)?;
    Ok((CsrMatrix::from_checked_triplets(count, count, own)?, border_rows, coupling))
}
