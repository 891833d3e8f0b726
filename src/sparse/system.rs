//! The operand of conjugate gradient: a matrix or an operator, and a preconditioner.

use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use super::checks::{ensure_finite, ensure_hermitian};
use super::device_matrix::DeviceMatrix;
use super::diagonal::{Diagonal, Extremes, diagonal_of, positive_or_one};
use super::hierarchy::Hierarchy;
use super::numbering::{Numbering, is_worth_renumbering};
use super::part::{Coupling, Part, Routes};
use super::setup::{Aggregates, SetUp};
use super::{CsrMatrix, Preconditioner, Value};
use crate::driver::{index_u32, reals};
use crate::{Device, DeviceArray, Error, Real, Result};

type Apply<T> = dyn FnMut(&DeviceArray<T>, &mut DeviceArray<T>) -> anyhow::Result<()> + Send;

/// The caller's own linear map, which must be Hermitian and positive definite. Clones share it.
#[derive(Clone)]
pub struct Operator<T: Value>(Arc<Mutex<Apply<T>>>);

impl<T: Value> Operator<T> {
    /// `apply(x, y)` overwrites y with the map of x. It need only queue its work on the [`Device::queue`]. The solver
    /// runs ahead of its convergence checks, so there can be a few more calls than iterations.
    pub fn new(apply: impl FnMut(&DeviceArray<T>, &mut DeviceArray<T>) -> anyhow::Result<()> + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(apply)))
    }

    pub(super) fn apply(&self, x: &DeviceArray<T>, y: &mut DeviceArray<T>) -> Result<()> {
        let result = self.0.lock().unwrap_or_else(PoisonError::into_inner)(x, y);
        // The closure can put another array in y's place, and the kernels after it rely on the length.
        if y.len() != x.len() || y.device() != x.device() {
            let found = format!("{:?}", std::mem::replace(y, x.try_clone()?));
            return Err(invalid!("an operator must leave its result as {x:?}, but left {found}"));
        }
        result.map_err(Error::Callback)
    }
}

impl<T: Value> fmt::Debug for Operator<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Operator").finish_non_exhaustive()
    }
}

/// What conjugate gradient loads. `load` also takes a reference to a matrix alone.
#[derive(Clone, Debug)]
pub struct System<'a, T: Value> {
    map: Map<&'a CsrMatrix<T>, T>,
    size: usize,
    preconditioner: Preconditioner<T>,
    renumbers: Option<bool>,
    part: Option<Part<'a, T>>,
}

#[derive(Clone, Debug)]
pub(super) enum Map<M, T: Value> {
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
    fn numbering(&self, device: &Device) -> Result<Option<Arc<Numbering>>> {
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

    /// Checks the system. Returns its diagonal, with 1 where that is not positive, and what that tells the solver.
    fn examine(&self) -> Result<(Vec<f64>, Diagonal)> {
        index_u32(reals::<T>(self.size), "the number of reals in a vector")?;
        self.preconditioner.check(self.size)?;
        let Map::Matrix(matrix) = self.map else {
            ensure_input!(
                !self.preconditioner.needs_diagonal(),
                "this preconditioner needs a matrix's diagonal; give an operator a custom one"
            );
            return Ok((Vec::new(), Diagonal { balance: 1.0, spread: 1.0, not_positive: None }));
        };
        let (rows, columns) = (matrix.rows(), matrix.columns());
        ensure_input!(rows == columns, "conjugate gradient needs a square matrix, but this one is {rows} x {columns}");
        let first = self.part.as_ref().map_or(0, |part| part.coupling.routes.rows.start);
        ensure_finite(matrix, |row, column| (first + row, first + column))?;
        let entries = diagonal_of(matrix);
        ensure_hermitian(matrix, &entries, first)?;
        let own_extremes = || Extremes::of(&entries, |row| matrix.row(row).all(|(_, value)| value == T::zero()));
        let extremes = self.part.as_ref().map_or_else(own_extremes, |part| part.extremes);
        Ok((entries.into_iter().map(positive_or_one).collect(), Diagonal::new(extremes, &self.preconditioner)))
    }

    fn coupling(&self) -> Option<&'a Coupling<T>> {
        self.part.as_ref().map(|part| part.coupling)
    }

    fn set_up(
        &self,
        matrix: &CsrMatrix<T>,
        diagonal: &[f64],
        kept: Option<&Arc<Vec<Aggregates>>>,
    ) -> Result<Option<SetUp<T::Double>>> {
        let whole = self.part.as_ref().and_then(|part| part.scaled.as_ref());
        SetUp::new(matrix, diagonal, &self.preconditioner, kept, whole)
    }

    /// Jacobi's diagonal, once for each real of a vector.
    fn jacobi(&self, entries: &[f64]) -> Option<Vec<T::Real>> {
        let each_real = entries.iter().flat_map(|&entry| std::iter::repeat_n(T::Real::from_f64(entry), reals::<T>(1)));
        matches!(self.preconditioner, Preconditioner::Jacobi).then(|| each_real.collect())
    }
}

impl<'a, T: Value> From<&'a CsrMatrix<T>> for System<'a, T> {
    fn from(matrix: &'a CsrMatrix<T>) -> Self {
        Self::new(matrix)
    }
}

/// A system on the device.
pub struct Loaded<T: Value> {
    pub(super) size: usize,
    pub(super) map: Map<DeviceMatrix<T>, T>,
    pub(super) preconditioner: Preconditioner<T>,
    pub(super) jacobi: Option<DeviceArray<T::Real>>,
    pub(super) hierarchy: Option<Hierarchy<T>>,
    pub(super) diagonal: Diagonal,
    /// The order of the arrays above, unless it is the caller's.
    pub(super) numbering: Option<Arc<Numbering>>,
}

fn in_order<'m, T: Value>(numbering: Option<&Numbering>, matrix: &'m CsrMatrix<T>) -> Cow<'m, CsrMatrix<T>> {
    numbering.map_or(Cow::Borrowed(matrix), |numbering| Cow::Owned(numbering.of_matrix(matrix)))
}

impl<T: Value> Loaded<T> {
    pub(super) fn new(device: &Device, system: System<'_, T>) -> Result<Self> {
        let (entries, diagonal) = system.examine()?;
        let numbering = system.numbering(device)?;
        let entries = numbering.as_ref().map(|numbering| numbering.of_values(&entries)).unwrap_or(entries);
        let jacobi = system.jacobi(&entries).map(|jacobi| DeviceArray::from_host(device, &jacobi)).transpose()?;
        let (map, hierarchy) = match &system.map {
            Map::Matrix(matrix) => {
                let matrix = &*in_order(numbering.as_deref(), matrix);
                let set_up = system.set_up(matrix, &entries, None)?;
                let hierarchy = set_up.map(|set_up| Hierarchy::new(device, set_up, diagonal)).transpose()?;
                (Map::Matrix(DeviceMatrix::new(device, matrix)?.coupled(system.coupling())?), hierarchy)
            }
            Map::Operator(operator) => (Map::Operator(operator.clone()), None),
        };
        Ok(Self {
            size: system.size,
            map,
            preconditioner: system.preconditioner,
            jacobi,
            hierarchy,
            diagonal,
            numbering,
        })
    }

    pub(super) fn overwrite(&mut self, system: System<'_, T>) -> Result<()> {
        ensure_input!(
            self.preconditioner.has_structure_of(&system.preconditioner),
            "an update keeps the kind of preconditioner, {:?}, but this system has {:?}; use `load`",
            self.preconditioner,
            system.preconditioner
        );
        let (entries, diagonal) = system.examine()?;
        // A matrix of another size is refused below.
        let numbering = self.numbering.as_deref().filter(|_| entries.len() == self.size);
        ensure_input!(
            numbering.is_none() || system.preconditioner.takes_any_order(),
            "an update cannot bring near-null vectors to a system that was renumbered; use `load`"
        );
        let entries = numbering.map(|numbering| numbering.of_values(&entries)).unwrap_or(entries);
        let jacobi = system.jacobi(&entries);
        match (&mut self.map, &system.map) {
            (Map::Matrix(loaded), Map::Matrix(matrix)) => {
                let matrix = &*in_order(numbering, matrix);
                loaded.ensure_same_pattern(matrix, system.coupling())?;
                let aggregates = self.hierarchy.as_ref().map(|hierarchy| &hierarchy.aggregates);
                let set_up = system.set_up(matrix, &entries, aggregates)?;
                self.hierarchy
                    .iter_mut()
                    .zip(set_up)
                    .try_for_each(|(hierarchy, set_up)| hierarchy.overwrite(set_up))?;
                loaded.overwrite(matrix, system.coupling())?;
            }
            (Map::Operator(loaded), Map::Operator(operator)) if system.size == self.size => *loaded = operator.clone(),
            _ => return Err(invalid!("an update keeps the system's size, and whether it has a matrix; use `load`")),
        }
        (self.preconditioner, self.diagonal) = (system.preconditioner, diagonal);
        self.jacobi.iter_mut().zip(jacobi).try_for_each(|(array, jacobi)| array.assign(&jacobi))
    }

    pub(super) fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            map: match &self.map {
                Map::Matrix(matrix) => Map::Matrix(matrix.try_clone()?),
                Map::Operator(operator) => Map::Operator(operator.clone()),
            },
            preconditioner: self.preconditioner.clone(),
            jacobi: self.jacobi.as_ref().map(DeviceArray::try_clone).transpose()?,
            hierarchy: self.hierarchy.as_ref().map(Hierarchy::try_clone).transpose()?,
            numbering: self.numbering.clone(),
            ..*self
        })
    }

    /// `None` unless the matrix is one part of a larger one.
    pub(super) fn routes(&self) -> Option<&Routes> {
        match &self.map {
            Map::Matrix(matrix) => matrix.border().map(|border| &*border.routes),
            Map::Operator(_) => None,
        }
    }

    pub(super) fn custom_preconditioner(&self) -> Option<&Operator<T>> {
        match &self.preconditioner {
            Preconditioner::Custom(operator) => Some(operator),
            _ => None,
        }
    }

    /// Whether any of the caller's closures are called.
    pub(super) fn has_operators(&self) -> bool {
        matches!(self.map, Map::Operator(_)) || self.custom_preconditioner().is_some()
    }
}
