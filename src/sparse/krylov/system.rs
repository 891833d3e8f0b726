//! A solver's operand: a matrix or an operator, and a preconditioner. Also the checks that `load` makes of it.

use std::sync::Arc;

use rayon::prelude::*;

use super::classify::Rows;
use super::diagonal::Diagonal;
use crate::driver::{index_u32, reals};
use crate::sparse::matrix::algebra::diagonal_of;
use crate::sparse::matrix::checks::{ensure_finite, ensure_hermitian};
use crate::sparse::matrix::csr::CsrMatrix;
use crate::sparse::matrix::ordering::{Permutation, is_worth_renumbering};
use crate::sparse::matrix::row_kinds::RowKinds;
use crate::sparse::partition::local_rows::{Coupling, LocalRows};
use crate::sparse::preconditioner::choice::Preconditioner;
use crate::sparse::preconditioner::multigrid::aggregates::Aggregates;
use crate::sparse::preconditioner::multigrid::setup::{SetUp, scaled_coupling};
use crate::sparse::preconditioner::operator::Operator;
use crate::{Device, Real, Result, Value};

/// What a solver loads. `load` also takes a reference to a matrix alone.
#[derive(Clone, Debug)]
pub struct System<'a, T: Value> {
    pub(crate) map: Map<&'a CsrMatrix<T>, T>,
    pub(crate) size: usize,
    pub(crate) preconditioner: Preconditioner<T>,
    renumbers: Option<bool>,
    part: Option<Part<'a, T>>,
}

/// What is known of the whole matrix, if a system's matrix is one rank's block of it.
#[derive(Clone, Debug)]
struct Part<'a, T: Value> {
    coupling: &'a Coupling<T>,
    analysis: Analysis,
    /// For Chebyshev, the result of [`scaled_coupling`].
    scaled: Option<(Coupling<T::Double>, f64)>,
}

/// What the methods that may run need of a system.
#[derive(Clone, Copy)]
pub(crate) struct Needs {
    /// Whether a matrix that is not Hermitian is refused.
    pub(crate) hermitian: bool,
    /// Whether Jacobi needs the diagonal's signs and phases too.
    pub(crate) inverse_diagonal: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Map<M, T: Value> {
    Matrix(M),
    Operator(Operator<T>),
}

impl<'a, T: Value> System<'a, T> {
    /// A square matrix, with both triangles stored, and [`Preconditioner::Jacobi`].
    pub fn new(matrix: &'a CsrMatrix<T>) -> Self {
        let (map, size) = (Map::Matrix(matrix), matrix.rows());
        Self { map, size, preconditioner: Preconditioner::Jacobi, renumbers: None, part: None }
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

    /// Whether the solver may renumber the unknowns, so that neighbours lie close in memory. That lengthens `load` and
    /// `update`, and otherwise shows only in speed and rounding. By default it renumbers a large matrix whose columns
    /// are scattered, except on a CPU if a few rows hold many of the entries. It never does with block Jacobi,
    /// near-null vectors or an operator.
    #[must_use]
    pub fn renumber(self, renumbers: bool) -> Self {
        Self { renumbers: Some(renumbers), ..self }
    }

    /// The order in which to store a system that passed [`analyse`](Self::analyse), unless that is the caller's.
    pub(crate) fn permutation(&self, device: &Device) -> Result<Option<Arc<Permutation>>> {
        let Map::Matrix(CsrMatrix { pattern, .. }) = self.map else { return Ok(None) };
        let renumbers = self.part.is_none()
            && self.preconditioner.takes_any_order()
            && self.renumbers.unwrap_or_else(|| is_worth_renumbering(pattern, device.properties().is_cpu()));
        renumbers.then(|| Permutation::new(device, pattern).map(Arc::new)).transpose()
    }

    /// Collective. The system of one rank's `block`, and the kinds of its rows. The block is not yet checked.
    #[cfg_attr(not(feature = "mpi"), allow(dead_code, reason = "only `distributed` splits a matrix"))]
    pub(crate) fn of_rank(
        block: &'a CsrMatrix<T>,
        coupling: &'a Coupling<T>,
        preconditioner: Preconditioner<T>,
    ) -> Result<(Self, RowKinds)> {
        let analysis = Analysis::new(LocalRows { block, coupling: Some(coupling) }, &preconditioner)?;
        let (kinds, is_chebyshev) = (analysis.kinds.clone(), matches!(preconditioner, Preconditioner::Chebyshev(_)));
        let scaled = is_chebyshev.then(|| scaled_coupling(block, coupling, &analysis.entries, &kinds)).transpose()?;
        Ok((Self { preconditioner, part: Some(Part { coupling, analysis, scaled }), ..Self::new(block) }, kinds))
    }

    /// Collective. Records whether the whole matrix of a rank's system is Hermitian, given whether its coupling is.
    #[cfg_attr(not(feature = "mpi"), allow(dead_code, reason = "only `distributed` splits a matrix"))]
    pub(crate) fn with_hermitian_coupling(mut self, is_hermitian: bool) -> Self {
        if let (Some(Part { coupling, analysis, .. }), &Map::Matrix(block)) = (&mut self.part, &self.map) {
            let is_own = is_hermitian && ensure_hermitian(block, &analysis.entries, &analysis.kinds, 0).is_ok();
            analysis.is_hermitian = LocalRows { block, coupling: Some(coupling) }.any([!is_own]) == [false];
        }
        self
    }

    /// Checks the system. It makes no collective call.
    pub(super) fn analyse(&self, needs: Needs) -> Result<Analysis> {
        index_u32(reals::<T>(self.size), "the number of reals in a vector")?;
        self.preconditioner.check(self.size)?;
        let Map::Matrix(matrix) = self.map else {
            ensure_input!(
                !self.preconditioner.needs_diagonal(),
                "this preconditioner needs a matrix's diagonal; give an operator a custom one"
            );
            let (kinds, diagonal) = (RowKinds::FREE, Diagonal::UNKNOWN);
            return Ok(Analysis { entries: Vec::new(), sizes: Vec::new(), kinds, diagonal, is_hermitian: true });
        };
        let (rows, columns) = (matrix.rows(), matrix.columns());
        ensure_input!(rows == columns, "a solver needs a square matrix, but this one is {rows} x {columns}");
        let local = LocalRows { block: matrix, coupling: self.coupling() };
        let first = local.first_row();
        ensure_finite(matrix, |row, column| (first + row, first + column))?;
        let analysis = match &self.part {
            Some(part) => part.analysis.clone(),
            None => Analysis::new(local, &self.preconditioner)?,
        };
        if self.part.is_some() && (analysis.is_hermitian || !needs.hermitian) {
            return Ok(analysis);
        }
        match ensure_hermitian(matrix, &analysis.entries, &analysis.kinds, first) {
            Err(_) if !needs.hermitian => Ok(Analysis { is_hermitian: false, ..analysis }),
            checked => checked.map(|()| analysis),
        }
    }

    pub(crate) fn coupling(&self) -> Option<&'a Coupling<T>> {
        self.part.as_ref().map(|part| part.coupling)
    }

    /// The preconditioner's work on the host, for the `matrix` in the solver's order. It reuses `kept` aggregates.
    pub(super) fn set_up(
        &self,
        matrix: &CsrMatrix<T>,
        Analysis { entries, kinds, .. }: &Analysis,
        kept: Option<&Arc<Vec<Aggregates>>>,
    ) -> Result<Option<SetUp<T::Double>>> {
        let whole = self.part.as_ref().and_then(|part| part.scaled.as_ref());
        SetUp::new(matrix, entries, kinds, &self.preconditioner, kept, whole)
    }

    /// Jacobi's positive diagonal, once for each real of a vector.
    pub(super) fn jacobi(&self, analysis: &Analysis) -> Option<Vec<T::Real>> {
        let divisors = (0..self.size).map(|row| T::Real::from_f64(analysis.divisor(row)));
        let each_real = divisors.flat_map(|entry| std::iter::repeat_n(entry, reals::<T>(1)));
        matches!(self.preconditioner, Preconditioner::Jacobi).then(|| each_real.collect())
    }

    /// Its inverse with each entry's own sign or phase, for the `matrix` in the solver's order.
    pub(super) fn inverse_diagonal(&self, matrix: &CsrMatrix<T>, analysis: &Analysis, needs: Needs) -> Option<Vec<T>> {
        let inverse = |row| {
            let (entry, size) = (matrix.get(row, row).to_complex(), analysis.divisor(row));
            let has_phase = entry != 0.0.into() && !analysis.kinds.is_fixed(row);
            T::from_complex(if has_phase { entry.conj() / size } else { analysis.kinds.sign.into() } / size)
        };
        let is_needed = needs.inverse_diagonal && matches!(self.preconditioner, Preconditioner::Jacobi);
        is_needed.then(|| (0..self.size).into_par_iter().map(inverse).collect())
    }
}

impl<'a, T: Value> From<&'a CsrMatrix<T>> for System<'a, T> {
    fn from(matrix: &'a CsrMatrix<T>) -> Self {
        Self::new(matrix)
    }
}

/// What the solver derives from a matrix's entries.
#[derive(Clone, Debug)]
pub(super) struct Analysis {
    /// The real parts of the diagonal.
    entries: Vec<f64>,
    /// See [`Rows::sizes`].
    sizes: Vec<f64>,
    /// Of the whole matrix, without its identity rows and their columns. True for an operator, which cannot be seen.
    pub(super) is_hermitian: bool,
    pub(super) kinds: RowKinds,
    pub(super) diagonal: Diagonal,
}

impl Analysis {
    /// Collective.
    fn new<T: Value>(rows: LocalRows<'_, T>, preconditioner: &Preconditioner<T>) -> Result<Self> {
        let entries = diagonal_of(rows.block);
        let sized = Rows::new(rows);
        let kinds = RowKinds::find(&sized, preconditioner)?.with_coupled_penalties(&sized)?;
        let diagonal = Diagonal::new(rows, &sized.diagonal[..entries.len()], &kinds, preconditioner)?;
        let mut sizes = sized.sizes;
        sizes.truncate(entries.len());
        Ok(Self { entries, sizes, is_hermitian: true, kinds, diagonal })
    }

    /// Jacobi's positive divisor.
    fn divisor(&self, row: usize) -> f64 {
        if self.sizes[row] > 0.0 && !self.kinds.is_fixed(row) { self.sizes[row] } else { 1.0 }
    }

    pub(super) fn in_order(self, permutation: Option<&Permutation>) -> Self {
        let Some(permutation) = permutation else { return self };
        let [entries, sizes] = [&self.entries, &self.sizes].map(|values| permutation.of_values(values));
        Self { entries, sizes, kinds: self.kinds.permuted(permutation), ..self }
    }
}
