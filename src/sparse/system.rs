//! The operand of conjugate gradient: a matrix or an operator, and a preconditioner.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use super::multiplier::DeviceMatrix;
use super::{CsrMatrix, Value};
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

/// An approximate inverse of the matrix.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Preconditioner<T: Value> {
    /// Plain conjugate gradient.
    None,
    /// Division by the diagonal, which must be positive except in rows that are all zero.
    Jacobi,
    /// The caller's own: it maps a residual r to z, an estimate of the inverse times r.
    Custom(Operator<T>),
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
    pub fn preconditioner(self, preconditioner: Preconditioner<T>) -> Self {
        Self { preconditioner, ..self }
    }

    fn is_jacobi(&self) -> bool {
        matches!(self.preconditioner, Preconditioner::Jacobi)
    }

    /// Checks the system, and returns Jacobi's inverse diagonal, once for each real of a vector, and the rest.
    fn examine(&self) -> Result<(Vec<T::Real>, Diagonal)> {
        index_u32(reals::<T>(self.size), "the number of reals in a vector")?;
        let Map::Matrix(matrix) = self.map else {
            ensure_input!(
                !self.is_jacobi(),
                "Jacobi needs a matrix's diagonal; give an operator a custom preconditioner"
            );
            return Ok((Vec::new(), Diagonal { balance: 1.0, not_positive: None }));
        };
        let (rows, columns) = (matrix.rows(), matrix.columns());
        ensure_input!(rows == columns, "conjugate gradient needs a square matrix, but this one is {rows} x {columns}");
        if let Some((row, column, value)) = matrix.triplets().find(|entry| !entry.2.to_complex().is_finite()) {
            return Err(invalid!(
                "the matrix must be finite, but has {value:?} in row {row}, column {column}, counted from 0"
            ));
        }

        let (mut inverse, mut least, mut greatest) = (Vec::new(), f64::INFINITY, 0.0f64);
        let mut bad_diagonal = None;
        for row in 0..rows {
            let diagonal = matrix.get(row, row).to_complex().re;
            if diagonal > 0.0 {
                (least, greatest) = (least.min(diagonal), greatest.max(diagonal));
            }
            if self.is_jacobi() {
                // A graph's Laplacian has a zero row for each isolated node.
                if diagonal <= 0.0 && matrix.row(row).any(|(_, value)| value != T::zero()) {
                    bad_diagonal = bad_diagonal.or(Some((row, diagonal)));
                }
                let entry = T::Real::from_f64(if diagonal > 0.0 { diagonal.recip() } else { 1.0 });
                inverse.extend(std::iter::repeat_n(entry, reals::<T>(1)));
            }
        }
        let balance = if greatest > 0.0 { least.powf(0.125) * greatest.powf(0.125) } else { 1.0 };
        let balance = if matches!(self.preconditioner, Preconditioner::None) { balance.recip() } else { balance };
        Ok((inverse, Diagonal { balance, not_positive: bad_diagonal }))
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
    pub(super) inverse_diagonal: Option<DeviceArray<T::Real>>,
    pub(super) diagonal: Diagonal,
}

/// What the matrix's diagonal tells the solver.
#[derive(Clone, Copy)]
pub(super) struct Diagonal {
    /// The first row, with its entry, for which Jacobi is not positive definite.
    pub(super) not_positive: Option<(usize, f64)>,
    /// The norm that residuals are scaled to. With a diagonal of size a, r . r and p . q differ by a factor of a; this
    /// puts them on either side of 1, so that neither leaves the range of `f32`.
    pub(super) balance: f64,
}

impl<T: Value> Loaded<T> {
    pub(super) fn new(device: &Device, system: System<'_, T>) -> Result<Self> {
        let (inverse, diagonal) = system.examine()?;
        Ok(Self {
            size: system.size,
            inverse_diagonal: system.is_jacobi().then(|| DeviceArray::from_host(device, &inverse)).transpose()?,
            map: match system.map {
                Map::Matrix(matrix) => Map::Matrix(DeviceMatrix::new(device, matrix)?),
                Map::Operator(operator) => Map::Operator(operator),
            },
            preconditioner: system.preconditioner,
            diagonal,
        })
    }

    pub(super) fn overwrite(&mut self, system: System<'_, T>) -> Result<()> {
        ensure_input!(
            std::mem::discriminant(&system.preconditioner) == std::mem::discriminant(&self.preconditioner),
            "an update keeps the kind of preconditioner, {:?}, but this system has {:?}; use `load`",
            self.preconditioner,
            system.preconditioner
        );
        let (inverse, diagonal) = system.examine()?;
        match (&mut self.map, system.map) {
            (Map::Matrix(loaded), Map::Matrix(matrix)) => loaded.overwrite(matrix)?,
            (Map::Operator(loaded), Map::Operator(operator)) if system.size == self.size => *loaded = operator,
            _ => return Err(invalid!("an update keeps the system's size, and whether it has a matrix; use `load`")),
        }
        (self.preconditioner, self.diagonal) = (system.preconditioner, diagonal);
        self.inverse_diagonal.as_mut().map_or(Ok(()), |array| array.assign(&inverse))
    }

    pub(super) fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            map: match &self.map {
                Map::Matrix(matrix) => Map::Matrix(matrix.try_clone()?),
                Map::Operator(operator) => Map::Operator(operator.clone()),
            },
            preconditioner: self.preconditioner.clone(),
            inverse_diagonal: self.inverse_diagonal.as_ref().map(DeviceArray::try_clone).transpose()?,
            ..*self
        })
    }

    pub(super) fn custom_preconditioner(&self) -> Option<&Operator<T>> {
        match &self.preconditioner {
            Preconditioner::Custom(operator) => Some(operator),
            _ => None,
        }
    }
}
