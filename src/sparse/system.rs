//! The operand of conjugate gradient: a matrix or an operator, and a preconditioner.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;

use super::device_matrix::DeviceMatrix;
use super::hierarchy::Hierarchy;
use super::setup::SetUp;
use super::{CsrMatrix, Preconditioner, Value};
use crate::driver::{index_u32, reals};
use crate::{Device, DeviceArray, Error, Real, Result};

/// Mirrored entries may differ by this share of their row's and column's diagonal. Files round to a few digits, and
/// the solver judges by the true residual anyway.
const MOST_ASYMMETRY: f64 = 1e-4;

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
}

#[derive(Clone, Debug)]
pub(super) enum Map<M, T: Value> {
    Matrix(M),
    Operator(Operator<T>),
}

impl<'a, T: Value> System<'a, T> {
    /// A square matrix, with both triangles stored, and [`Preconditioner::Jacobi`].
    pub fn new(matrix: &'a CsrMatrix<T>) -> Self {
        Self { map: Map::Matrix(matrix), size: matrix.rows(), preconditioner: Preconditioner::Jacobi }
    }

    /// An operator on vectors of `size` values, and [`Preconditioner::None`].
    pub fn matrix_free(size: usize, operator: Operator<T>) -> Self {
        Self { map: Map::Operator(operator), size, preconditioner: Preconditioner::None }
    }

    /// Sets the preconditioner.
    #[must_use]
    pub fn preconditioner(self, preconditioner: impl Into<Preconditioner<T>>) -> Self {
        Self { preconditioner: preconditioner.into(), ..self }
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
        let not_finite =
            |row| matrix.row(row).find(|entry| !entry.1.to_complex().is_finite()).map(|entry| (row, entry));
        if let Some((row, (column, value))) = (0..rows).into_par_iter().find_map_first(not_finite) {
            return Err(invalid!(
                "the matrix must be finite, but has {value:?} in row {row}, column {column}, counted from 0"
            ));
        }

        let entries: Vec<f64> = (0..rows).into_par_iter().map(|row| matrix.get(row, row).to_complex().re).collect();
        let size_at = |row: usize, column: usize| entries[row].abs().sqrt() * entries[column].abs().sqrt();
        if let Some((row, column)) = matrix.find_asymmetry_above(MOST_ASYMMETRY, size_at) {
            return Err(invalid!(
                "conjugate gradient needs a {} matrix with both triangles stored, but entry ({row}, {column}) is {:?} \
                 and entry ({column}, {row}) is {:?}, counted from 0",
                if T::IS_COMPLEX { "Hermitian" } else { "symmetric" },
                matrix.get(row, column),
                matrix.get(column, row)
            ));
        }

        // A graph's Laplacian has a zero row for each isolated node.
        let is_bad =
            |&(row, entry): &(usize, f64)| entry <= 0.0 && matrix.row(row).any(|(_, value)| value != T::zero());
        let not_positive = entries.iter().copied().enumerate().find(is_bad);
        let positive = || entries.iter().copied().filter(|&entry| entry > 0.0);
        let (least, greatest) =
            (positive().reduce(f64::min).unwrap_or(1.0), positive().reduce(f64::max).unwrap_or(1.0));
        let balance = least.powf(0.125) * greatest.powf(0.125);
        let balance = if matches!(self.preconditioner, Preconditioner::None) { balance.recip() } else { balance };
        let entries = entries.into_iter().map(|entry| if entry > 0.0 { entry } else { 1.0 }).collect();
        Ok((entries, Diagonal { balance, spread: greatest / least, not_positive }))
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
}

/// What the matrix's diagonal tells the solver.
#[derive(Clone, Copy)]
pub(super) struct Diagonal {
    /// The first row, with its entry, that shows the matrix not to be positive definite.
    pub(super) not_positive: Option<(usize, f64)>,
    /// The norm that residuals are scaled to. With a diagonal of size a, r . r and p . q differ by a factor of a; this
    /// puts them on either side of 1, so that neither leaves the range of `f32`.
    pub(super) balance: f64,
    /// Its greatest entry over its least.
    pub(super) spread: f64,
}

impl<T: Value> Loaded<T> {
    pub(super) fn new(device: &Device, system: System<'_, T>) -> Result<Self> {
        let (entries, diagonal) = system.examine()?;
        let jacobi = system.jacobi(&entries).map(|jacobi| DeviceArray::from_host(device, &jacobi)).transpose()?;
        let (map, hierarchy) = match system.map {
            Map::Matrix(matrix) => {
                let set_up = SetUp::new(matrix, &entries, &system.preconditioner, None)?;
                let hierarchy = set_up.map(|set_up| Hierarchy::new(device, set_up, diagonal)).transpose()?;
                (Map::Matrix(DeviceMatrix::new(device, matrix)?), hierarchy)
            }
            Map::Operator(operator) => (Map::Operator(operator), None),
        };
        Ok(Self { size: system.size, map, preconditioner: system.preconditioner, jacobi, hierarchy, diagonal })
    }

    pub(super) fn overwrite(&mut self, system: System<'_, T>) -> Result<()> {
        ensure_input!(
            self.preconditioner.has_structure_of(&system.preconditioner),
            "an update keeps the kind of preconditioner, {:?}, but this system has {:?}; use `load`",
            self.preconditioner,
            system.preconditioner
        );
        let (entries, diagonal) = system.examine()?;
        let jacobi = system.jacobi(&entries);
        match (&mut self.map, system.map) {
            (Map::Matrix(loaded), Map::Matrix(matrix)) => {
                loaded.ensure_same_pattern(matrix)?;
                let aggregates = self.hierarchy.as_ref().map(|hierarchy| &hierarchy.aggregates);
                let set_up = SetUp::new(matrix, &entries, &system.preconditioner, aggregates)?;
                self.hierarchy
                    .iter_mut()
                    .zip(set_up)
                    .try_for_each(|(hierarchy, set_up)| hierarchy.overwrite(set_up))?;
                loaded.overwrite(matrix)?;
            }
            (Map::Operator(loaded), Map::Operator(operator)) if system.size == self.size => *loaded = operator,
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
            ..*self
        })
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
