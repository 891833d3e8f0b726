//! What the solver learns from the diagonal of the rows that the preconditioner treats as usual (`is_free`).

use crate::sparse::matrix::row_kinds::RowKinds;
use crate::sparse::partition::local_rows::LocalRows;
use crate::sparse::preconditioner::choice::Preconditioner;
use crate::{Result, Value};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Diagonal {
    /// The first row whose entry shows that the matrix is not definite, and that entry.
    pub(super) wrong_sign: Option<(usize, f64)>,
    /// The norm that residuals are scaled to. With a diagonal of size a, r . r and p . q differ by a factor of a; this
    /// puts them on either side of 1, so that neither leaves the range of `f32`.
    pub(super) residual_norm: f64,
    /// The least and the greatest magnitude that is not 0.
    pub(super) range: [f64; 2],
    /// 1 for a positive definite matrix, -1 for a negative definite one, and 0 for an operator, which may be either.
    pub(super) sign: f64,
}

impl Diagonal {
    /// For a matrix-free operator.
    pub(super) const UNKNOWN: Self = Self { wrong_sign: None, residual_norm: 1.0, range: [1.0; 2], sign: 0.0 };

    /// For a diagonal whose entries all have this `sign`.
    pub(super) fn of_range<T: Value>(range: [f64; 2], sign: f64, preconditioner: &Preconditioner<T>) -> Self {
        let norm = range[0].powf(0.125) * range[1].powf(0.125);
        let residual_norm = if matches!(preconditioner, Preconditioner::None) { norm.recip() } else { norm };
        Self { wrong_sign: None, residual_norm, range, sign }
    }

    /// Collective.
    pub(super) fn new<T: Value>(
        rows: LocalRows<'_, T>,
        entries: &[f64],
        kinds: &RowKinds,
        preconditioner: &Preconditioner<T>,
    ) -> Result<Self> {
        let free = || entries.iter().copied().enumerate().filter(|&(row, _)| kinds.is_free(row));
        let sizes = || free().map(|(_, entry)| entry.abs()).filter(|&size| size > 0.0);
        let (least, greatest) = (rows.min(sizes())?, rows.max(0.0, sizes())?);
        let range = if greatest > 0.0 { [least, greatest] } else { [1.0; 2] };
        // A row of zeros is no fault: a graph's Laplacian has one for each isolated node.
        let wrong = free().find(|&(row, entry)| kinds.sign * entry <= 0.0 && rows.row(row).any(|e| e.1 != T::zero()));
        let wrong = wrong.map_or(Vec::new(), |(row, entry)| vec![(rows.first_row() + row) as f64, entry]);
        Ok(Self {
            wrong_sign: rows.gather(&wrong)?.first_chunk().map(|&[row, entry]| (row as usize, entry)),
            ..Self::of_range(range, kinds.sign, preconditioner)
        })
    }
}
