//! What the host derives from a matrix's entries: the kinds of its rows, and what stands for their diagonal. A whole
//! matrix needs this only if the device's `survey` finds an unusual row.

use rayon::prelude::*;

use super::classify::Rows;
use super::diagonal::Diagonal;
use crate::sparse::matrix::ordering::Permutation;
use crate::sparse::matrix::row_kinds::RowKinds;
use crate::sparse::partition::local_rows::LocalRows;
use crate::sparse::preconditioner::choice::Preconditioner;
use crate::{Result, Value};

#[derive(Clone, Debug)]
pub(super) struct Analysis<T> {
    /// The diagonal.
    pub(super) entries: Vec<T>,
    /// See [`Rows::sizes`].
    sizes: Vec<f64>,
    pub(super) kinds: RowKinds,
    pub(super) diagonal: Diagonal,
}

impl<T: Value> Analysis<T> {
    /// Collective.
    pub(super) fn new(
        rows: LocalRows<'_, T>,
        preconditioner: &Preconditioner<T>,
        needs_definite: bool,
    ) -> Result<Self> {
        let entries: Vec<T> = (0..rows.block.rows()).into_par_iter().map(|row| rows.block.get(row, row)).collect();
        let sized = Rows::new(rows);
        let kinds = RowKinds::find(&sized, preconditioner, needs_definite)?.with_coupled_penalties(&sized)?;
        let diagonal = Diagonal::new(rows, &sized.diagonal[..entries.len()], &kinds, preconditioner)?;
        let mut sizes = sized.sizes;
        sizes.truncate(entries.len());
        Ok(Self { entries, sizes, kinds, diagonal })
    }

    /// What a preconditioner divides each row by.
    pub(super) fn divisors(&self) -> Vec<T> {
        let divisor = |(row, &entry): (usize, &T)| match self.kinds.is_fixed(row) {
            false if entry != T::zero() && self.sizes[row] < 2.0 * entry.to_complex().l1_norm() => entry,
            false => T::from_complex((self.kinds.sign * self.sizes[row]).into()),
            true => T::from_complex(self.kinds.sign.into()),
        };
        self.entries.par_iter().enumerate().map(divisor).collect()
    }

    pub(super) fn in_order(self, permutation: Option<&Permutation>) -> Self {
        let Some(permutation) = permutation else { return self };
        let (entries, sizes) = (permutation.of_values(&self.entries), permutation.of_values(&self.sizes));
        Self { entries, sizes, kinds: self.kinds.permuted(permutation), ..self }
    }
}
