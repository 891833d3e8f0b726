//! One rank's rows on the host: a square block in its own columns, and a coupling to the ghosts' columns.

use std::sync::Arc;

use super::communicator::HaloPattern;
use crate::sparse::matrix::csr::CsrMatrix;
use crate::{Result, Value};

/// The entries outside a rank's block.
#[derive(Clone, Debug)]
pub(crate) struct Coupling<T> {
    pub(crate) halo: Arc<HaloPattern>,
    /// It has a row for each border row, and a column for each ghost.
    pub(crate) matrix: CsrMatrix<T>,
}

impl<T: Value> Coupling<T> {
    /// Collective. The ghosts of a vector.
    pub(crate) fn ghosts_of<U: Value>(&self, own: &[U]) -> Vec<U> {
        let sent: Vec<U> = self.halo.sent_rows.iter().map(|&row| own[row as usize]).collect();
        let mut ghosts = vec![U::zero(); self.halo.ghosts.len()];
        self.halo.exchange(1, &sent, &mut ghosts);
        ghosts
    }

    /// The (row of the block, ghost, value) of each entry.
    pub(crate) fn triplets(&self) -> impl Iterator<Item = (usize, usize, T)> {
        self.matrix.triplets().map(|(border, ghost, value)| (self.halo.border_rows[border] as usize, ghost, value))
    }

    /// The (ghost, value) of each entry in a row of the block.
    pub(crate) fn row(&self, row: usize) -> impl Iterator<Item = (usize, T)> + use<'_, T> {
        self.matrix.row(self.halo.border_rows.binary_search(&(row as u32)).unwrap_or(usize::MAX))
    }
}

/// One rank's rows or, without a coupling, a whole matrix. Set-up code that takes this serves both.
#[derive(Clone, Copy)]
pub(crate) struct LocalRows<'a, T> {
    pub(crate) block: &'a CsrMatrix<T>,
    pub(crate) coupling: Option<&'a Coupling<T>>,
}

impl<'a, T: Value> LocalRows<'a, T> {
    /// The number of the block's first row in the whole matrix.
    pub(crate) fn first_row(self) -> usize {
        self.coupling.map_or(0, |coupling| coupling.halo.rows.start)
    }

    /// The (column, value) of each entry in a row. The ghosts' columns follow the block's.
    pub(crate) fn row(self, row: usize) -> impl Iterator<Item = (usize, T)> + use<'a, T> {
        let ghosts = self.coupling.into_iter().flat_map(move |coupling| coupling.row(row));
        self.block.row(row).chain(ghosts.map(move |(ghost, value)| (self.block.rows() + ghost, value)))
    }

    /// Collective. Extends a value for each row to a value for each column.
    pub(crate) fn with_ghosts<U: Value>(self, mut own: Vec<U>) -> Vec<U> {
        own.extend(self.coupling.map(|coupling| coupling.ghosts_of(&own)).unwrap_or_default());
        own
    }

    /// Collective. The sums over all ranks.
    pub(crate) fn sum<const N: usize>(self, mut own: [f64; N]) -> [f64; N] {
        self.coupling.inspect(|coupling| coupling.halo.communicator.sum(&mut own));
        own
    }

    /// Collective. Whether each fact holds on any rank.
    pub(crate) fn any<const N: usize>(self, facts: [bool; N]) -> [bool; N] {
        self.sum(facts.map(f64::from)).map(|count| count > 0.0)
    }

    /// Collective. The values of all ranks, joined.
    pub(crate) fn gather(self, own: &[f64]) -> Result<Vec<f64>> {
        self.coupling.map_or(Ok(own.to_vec()), |coupling| Ok(coupling.halo.communicator.gather(own)?.concat()))
    }

    /// Collective. The greatest of all ranks' values, or `least` if that is greater.
    pub(crate) fn max(self, least: f64, own: impl Iterator<Item = f64>) -> Result<f64> {
        Ok(self.gather(&[own.fold(least, f64::max)])?.into_iter().fold(least, f64::max))
    }

    /// Collective. The least of all ranks' values, or infinity.
    pub(crate) fn min(self, own: impl Iterator<Item = f64>) -> Result<f64> {
        Ok(-self.max(f64::NEG_INFINITY, own.map(|value| -value))?)
    }
}
