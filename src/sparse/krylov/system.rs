//! A solver's operand: a matrix or an operator, and a preconditioner.

use std::sync::Arc;

use super::analysis::Analysis;
use crate::driver::{index_u32, reals};
use crate::sparse::matrix::algebra::diagonal_of;
use crate::sparse::matrix::checks::ensure_hermitian;
use crate::sparse::matrix::csr::{CsrMatrix, Pattern};
use crate::sparse::matrix::ordering::{Permutation, is_worth_renumbering};
use crate::sparse::matrix::row_kinds::RowKinds;
use crate::sparse::partition::local_rows::{Coupling, LocalRows};
use crate::sparse::preconditioner::choice::Preconditioner;
use crate::sparse::preconditioner::operator::Operator;
use crate::{ArrayInput, Device, DeviceView, Result, Value};

/// What a solver loads. `load` also takes a reference to a matrix alone.
#[derive(Clone, Debug)]
pub struct System<'a, T: Value> {
    pub(crate) map: Map<&'a CsrMatrix<T>, T>,
    pub(crate) size: usize,
    pub(crate) preconditioner: Preconditioner<T>,
    /// In place of the matrix's own.
    pub(super) values: Option<DeviceView<'a, T>>,
    renumbers: Option<bool>,
    pub(super) part: Option<Part<'a, T>>,
}

/// What is known of the whole matrix, if a system's matrix is one rank's block of it.
#[derive(Clone, Debug)]
pub(super) struct Part<'a, T: Value> {
    pub(super) coupling: &'a Coupling<T>,
    pub(super) analysis: Analysis<T>,
    /// Without its identity rows and their columns.
    pub(super) is_hermitian: bool,
}

/// What the methods that may run need of a system.
#[derive(Clone, Copy)]
pub(crate) struct Needs {
    /// Whether a matrix that is not Hermitian is refused.
    pub(crate) hermitian: bool,
    /// Whether Jacobi needs the diagonal's signs and phases too.
    pub(crate) inverse_diagonal: bool,
    /// Whether conjugate gradient is among them.
    pub(crate) definite: bool,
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
        Self { map, size, preconditioner: Preconditioner::Jacobi, values: None, renumbers: None, part: None }
    }

    /// An operator on vectors of `size` values, and [`Preconditioner::None`].
    pub fn matrix_free(size: usize, operator: Operator<T>) -> Self {
        Self {
            map: Map::Operator(operator),
            size,
            preconditioner: Preconditioner::None,
            values: None,
            renumbers: None,
            part: None,
        }
    }

    /// Sets the preconditioner.
    #[must_use]
    pub fn preconditioner(self, preconditioner: impl Into<Preconditioner<T>>) -> Self {
        Self { preconditioner: preconditioner.into(), ..self }
    }

    /// Takes the matrix's values from a device array, in the order of [`CsrMatrix::values`]. An `update` then
    /// copies nothing from the host.
    #[must_use]
    pub fn values(self, values: impl Into<DeviceView<'a, T>>) -> Self {
        Self { values: Some(values.into()), ..self }
    }

    /// Whether the solver may renumber the unknowns, so that neighbours lie close in memory. That lengthens `load`,
    /// and otherwise shows only in speed and rounding. By default it renumbers a large matrix whose columns
    /// are scattered, except for multigrid on a GPU, and on a CPU if a few rows hold many of the entries. It never does
    /// with block Jacobi, near-null vectors or an operator.
    #[must_use]
    pub fn renumber(self, renumbers: bool) -> Self {
        Self { renumbers: Some(renumbers), ..self }
    }

    /// The order in which to store a system that passed [`check`](Self::check), and its pattern in that order, unless
    /// that is the caller's.
    pub(super) fn permutation(&self, device: &Device) -> Result<Option<(Permutation, Arc<Pattern>)>> {
        let Map::Matrix(CsrMatrix { pattern, .. }) = self.map else { return Ok(None) };
        // On a GPU, the host's search takes as long as about 2000 products, and multigrid needs about 100.
        let is_cpu = device.properties().is_cpu();
        let pays = is_cpu || !matches!(self.preconditioner, Preconditioner::Multigrid(_));
        let renumbers = self.part.is_none()
            && self.preconditioner.takes_any_order()
            && self.renumbers.unwrap_or_else(|| pays && is_worth_renumbering(pattern, is_cpu));
        renumbers.then(|| Permutation::new(device, pattern)).transpose()
    }

    /// Collective. The system of one rank's `block`, and the kinds of its rows. The block is not yet checked.
    #[cfg_attr(not(feature = "mpi"), allow(dead_code, reason = "only `distributed` splits a matrix"))]
    pub(crate) fn of_rank(
        block: &'a CsrMatrix<T>,
        coupling: &'a Coupling<T>,
        preconditioner: Preconditioner<T>,
        needs: Needs,
    ) -> Result<(Self, RowKinds)> {
        let analysis = Analysis::new(LocalRows { block, coupling: Some(coupling) }, &preconditioner, needs.definite)?;
        let (kinds, part) = (analysis.kinds.clone(), Some(Part { coupling, analysis, is_hermitian: true }));
        Ok((Self { preconditioner, part, ..Self::new(block) }, kinds))
    }

    /// Collective. Records whether the whole matrix of a rank's system is Hermitian, given whether its coupling is.
    #[cfg_attr(not(feature = "mpi"), allow(dead_code, reason = "only `distributed` splits a matrix"))]
    pub(crate) fn with_hermitian_coupling(mut self, is_hermitian: bool) -> Self {
        if let (Some(part), &Map::Matrix(block)) = (&mut self.part, &self.map) {
            let is_own = is_hermitian && ensure_hermitian(block, &diagonal_of(block), &part.analysis.kinds, 0).is_ok();
            part.is_hermitian = LocalRows { block, coupling: Some(part.coupling) }.any([!is_own]) == [false];
        }
        self
    }

    /// Checks all but the matrix's entries.
    pub(super) fn check(&self, device: &Device) -> Result<()> {
        index_u32(reals::<T>(self.size), "the number of reals in a vector")?;
        self.preconditioner.check(self.size)?;
        let Map::Matrix(matrix) = self.map else {
            ensure_input!(
                !self.preconditioner.needs_diagonal(),
                "this preconditioner needs a matrix's diagonal; give an operator a custom one"
            );
            ensure_input!(self.values.is_none(), "an operator has no values to replace");
            return Ok(());
        };
        let (rows, columns) = (matrix.rows(), matrix.columns());
        ensure_input!(rows == columns, "a solver needs a square matrix, but this one is {rows} x {columns}");
        let what = "the array of values, with one for each entry of the matrix,";
        self.values
            .iter()
            .try_for_each(|values| ArrayInput::from(*values).ensure_fits(device, &[matrix.values().len()], what))
    }

    pub(crate) fn coupling(&self) -> Option<&'a Coupling<T>> {
        self.part.as_ref().map(|part| part.coupling)
    }
}

impl<'a, T: Value> From<&'a CsrMatrix<T>> for System<'a, T> {
    fn from(matrix: &'a CsrMatrix<T>) -> Self {
        Self::new(matrix)
    }
}
