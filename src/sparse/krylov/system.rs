//! The operand of conjugate gradient: a matrix or an operator, and a preconditioner.

use std::sync::Arc;

use crate::driver::{index_u32, reals};
use crate::sparse::matrix::checks::{ensure_finite, ensure_hermitian};
use crate::sparse::matrix::csr::CsrMatrix;
use crate::sparse::matrix::diagonal::{Diagonal, Extremes, diagonal_of, divisor};
use crate::sparse::matrix::ordering::{Numbering, is_worth_renumbering};
use crate::sparse::matrix::row_kinds::RowKinds;
use crate::sparse::partition::part::{Coupling, Part};
use crate::sparse::preconditioner::choice::Preconditioner;
use crate::sparse::preconditioner::multigrid::aggregates::Aggregates;
use crate::sparse::preconditioner::multigrid::setup::SetUp;
use crate::sparse::preconditioner::operator::Operator;
use crate::{Device, Real, Result, Value};

/// What conjugate gradient loads. `load` also takes a reference to a matrix alone.
#[derive(Clone, Debug)]
pub struct System<'a, T: Value> {
    pub(crate) map: Map<&'a CsrMatrix<T>, T>,
    pub(crate) size: usize,
    pub(crate) preconditioner: Preconditioner<T>,
    renumbers: Option<bool>,
    part: Option<Part<'a, T>>,
}

#[derive(Clone, Debug)]
pub(crate) enum Map<M, T: Value> {
    Matrix(M),
    Operator(Operator<T>),
}

impl<'a, T: Value> System<'a, T> {
    /// A square matrix, with both triangles stored, and [`Preconditioner::Jacobi`].
    pub fn new(matrix: &'a CsrMatrix<T>) -> Self {
        Self {
            map: Map::Matrix(matrix),
            size: matrix.rows(),
            preconditioner: Preconditioner::Jacobi,
            renumbers: None,
            part: None,
        }
    }

    /// An operator on vectors of `size` values, and [`Preconditioner::None`].
    pub fn matrix_free(size: usize, operator: Operator<T>) -> Self {
        Self { map: Map::Operator(operator), size, preconditioner: Preconditioner::None, renumbers: None, part: None }
    }

    /// Sets the preconditioner.
    #[must_use]
    pub fn preconditioner(self, preconditioner: impl Into<Preconditioner<T>>) -> Self {
        Self { preconditioner: preconditioner.into(), ..self }
    }

    /// Whether the solver may number the unknowns anew, so that neighbours lie close. That lengthens `load` and
    /// `update`, and otherwise shows only in speed and rounding. By default it does so for a large matrix whose columns
    /// are scattered, except on a CPU where a few rows hold many of the entries. It never does with block Jacobi,
    /// near-null vectors or an operator.
    #[must_use]
    pub fn renumber(self, renumbers: bool) -> Self {
        Self { renumbers: Some(renumbers), ..self }
    }

    /// For a system that was examined.
    pub(crate) fn numbering(&self, device: &Device) -> Result<Option<Arc<Numbering>>> {
        let Map::Matrix(CsrMatrix { pattern, .. }) = self.map else { return Ok(None) };
        let renumbers = self.part.is_none()
            && self.preconditioner.takes_any_order()
            && self.renumbers.unwrap_or_else(|| is_worth_renumbering(pattern, device.properties().is_cpu()));
        renumbers.then(|| Numbering::new(device, pattern).map(Arc::new)).transpose()
    }

    /// Makes the matrix the block of a larger one.
    #[cfg(feature = "mpi")]
    pub(crate) fn with_part(self, part: Option<Part<'a, T>>) -> Self {
        Self { part, ..self }
    }

    /// Checks the system.
    pub(super) fn examine(&self) -> Result<Examined> {
        index_u32(reals::<T>(self.size), "the number of reals in a vector")?;
        self.preconditioner.check(self.size)?;
        let Map::Matrix(matrix) = self.map else {
            ensure_input!(
                !self.preconditioner.needs_diagonal(),
                "this preconditioner needs a matrix's diagonal; give an operator a custom one"
            );
            let diagonal = Diagonal { balance: 1.0, spread: 1.0, sign: 0.0, not_positive: None };
            return Ok(Examined { entries: Vec::new(), kinds: RowKinds::FREE, diagonal });
        };
        let (rows, columns) = (matrix.rows(), matrix.columns());
        ensure_input!(rows == columns, "conjugate gradient needs a square matrix, but this one is {rows} x {columns}");
        let first = self.part.as_ref().map_or(0, |part| part.coupling.routes.rows.start);
        ensure_finite(matrix, |row, column| (first + row, first + column))?;
        let entries = diagonal_of(matrix);
        let kinds = match &self.part {
            Some(part) => part.kinds.clone(),
            None => RowKinds::find(matrix, &entries, &self.preconditioner, None, &|own| Ok(vec![own.to_vec()]))?,
        };
        ensure_hermitian(matrix, &entries, &kinds, first)?;
        let own_extremes =
            || Extremes::of(&entries, &kinds, |row| matrix.row(row).all(|(_, value)| value == T::zero()));
        let extremes = self.part.as_ref().map_or_else(own_extremes, |part| part.extremes);
        Ok(Examined { diagonal: Diagonal::new(extremes, kinds.sign, &self.preconditioner), entries, kinds })
    }

    pub(crate) fn coupling(&self) -> Option<&'a Coupling<T>> {
        self.part.as_ref().map(|part| part.coupling)
    }

    pub(crate) fn set_up(
        &self,
        matrix: &CsrMatrix<T>,
        Examined { entries, kinds, .. }: &Examined,
        kept: Option<&Arc<Vec<Aggregates>>>,
    ) -> Result<Option<SetUp<T::Double>>> {
        let whole = self.part.as_ref().and_then(|part| part.scaled.as_ref());
        SetUp::new(matrix, entries, kinds, &self.preconditioner, kept, whole)
    }

    /// Jacobi's diagonal, once for each real of a vector.
    pub(super) fn jacobi(&self, Examined { entries, kinds, .. }: &Examined) -> Option<Vec<T::Real>> {
        let divisors = entries.iter().enumerate().map(|(row, &entry)| T::Real::from_f64(divisor(kinds, row, entry)));
        let each_real = divisors.flat_map(|entry| std::iter::repeat_n(entry, reals::<T>(1)));
        matches!(self.preconditioner, Preconditioner::Jacobi).then(|| each_real.collect())
    }
}

impl<'a, T: Value> From<&'a CsrMatrix<T>> for System<'a, T> {
    fn from(matrix: &'a CsrMatrix<T>) -> Self {
        Self::new(matrix)
    }
}

/// What the checks of a system have found.
pub(crate) struct Examined {
    /// The real parts of the diagonal.
    entries: Vec<f64>,
    pub(crate) kinds: RowKinds,
    pub(crate) diagonal: Diagonal,
}

impl Examined {
    pub(super) fn in_order(self, numbering: Option<&Numbering>) -> Self {
        let Some(numbering) = numbering else { return self };
        Self { entries: numbering.of_values(&self.entries), kinds: self.kinds.renumbered(numbering), ..self }
    }
}
