//! A system on the device, and how `update` replaces its values.

use std::borrow::Cow;
use std::sync::Arc;

use super::diagonal::Diagonal;
use super::dirichlet_rows::DirichletRows;
use super::system::{Analysis, Map, Needs, System};
use crate::sparse::matrix::csr::CsrMatrix;
use crate::sparse::matrix::ordering::Permutation;
use crate::sparse::matrix::row_kinds::RowKinds;
use crate::sparse::partition::communicator::HaloPattern;
use crate::sparse::preconditioner::choice::Preconditioner;
use crate::sparse::preconditioner::multigrid::hierarchy::Hierarchy;
use crate::sparse::preconditioner::multigrid::setup::SetUp;
use crate::sparse::preconditioner::operator::Operator;
use crate::sparse::product::device_matrix::DeviceMatrix;
use crate::{Device, DeviceArray, Result, Value};

/// A system on the device.
pub struct Loaded<T: Value> {
    pub(crate) size: usize,
    pub(crate) map: Map<DeviceMatrix<T>, T>,
    pub(crate) preconditioner: Preconditioner<T>,
    /// Jacobi's positive diagonal, once for each real of a vector.
    pub(super) jacobi: Option<DeviceArray<T::Real>>,
    /// Its inverse with each entry's own sign or phase, if a method `needs` it.
    pub(super) inverse_diagonal: Option<DeviceArray<T>>,
    needs: Needs,
    /// See [`Analysis::is_hermitian`].
    pub(super) is_hermitian: bool,
    pub(crate) hierarchy: Option<Hierarchy<T>>,
    pub(super) kinds: RowKinds,
    pub(super) dirichlet: Option<DirichletRows<T>>,
    pub(super) diagonal: Diagonal,
    /// The order of the arrays above, unless it is the caller's.
    pub(crate) permutation: Option<Arc<Permutation>>,
    /// Whether the device failed in the middle of an update, which leaves old and new values mixed.
    pub(super) is_half_updated: bool,
}

/// An update that has passed all checks, with its work on the host done.
pub(super) struct Update<'a, T: Value> {
    system: System<'a, T>,
    analysis: Analysis,
    /// In the solver's order.
    matrix: Option<Cow<'a, CsrMatrix<T>>>,
    set_up: Option<SetUp<T::Double>>,
    keeps_aggregates: bool,
}

fn in_order<'m, T: Value>(permutation: Option<&Permutation>, matrix: &'m CsrMatrix<T>) -> Cow<'m, CsrMatrix<T>> {
    permutation.map_or(Cow::Borrowed(matrix), |permutation| Cow::Owned(permutation.of_matrix(matrix)))
}

impl<T: Value> Loaded<T> {
    pub(crate) fn new(device: &Device, system: System<'_, T>, needs: Needs) -> Result<Self> {
        let (analysis, permutation) = (system.analyse(needs)?, system.permutation(device)?);
        let analysis = analysis.in_order(permutation.as_deref());
        let jacobi = system.jacobi(&analysis).map(|jacobi| DeviceArray::from_host(device, &jacobi)).transpose()?;
        let (mut hierarchy, mut dirichlet, mut inverse_diagonal) = (None, None, None);
        let map = match &system.map {
            Map::Matrix(matrix) => {
                let matrix = &*in_order(permutation.as_deref(), matrix);
                let set_up = system.set_up(matrix, &analysis, None)?;
                hierarchy =
                    set_up.map(|set_up| Hierarchy::new(device, set_up, analysis.diagonal.spread)).transpose()?;
                dirichlet = DirichletRows::new(device, matrix, &analysis.kinds, None)?;
                let inverse = system.inverse_diagonal(matrix, &analysis, needs);
                inverse_diagonal = inverse.map(|inverse| DeviceArray::from_host(device, &inverse)).transpose()?;
                Map::Matrix(DeviceMatrix::new(device, matrix)?.coupled(system.coupling())?)
            }
            Map::Operator(operator) => Map::Operator(operator.clone()),
        };
        Ok(Self {
            size: system.size,
            map,
            preconditioner: system.preconditioner,
            jacobi,
            inverse_diagonal,
            needs,
            is_hermitian: analysis.is_hermitian,
            hierarchy,
            kinds: analysis.kinds,
            dirichlet,
            diagonal: analysis.diagonal,
            permutation,
            is_half_updated: false,
        })
    }

    /// Does every step of an update that bad input can make fail, and changes nothing.
    pub(super) fn prepare<'a>(&self, system: System<'a, T>) -> Result<Update<'a, T>> {
        ensure_input!(
            self.preconditioner.has_structure_of(&system.preconditioner),
            "an update keeps the kind of preconditioner, {:?}, but this system has {:?}; use `load`",
            self.preconditioner,
            system.preconditioner
        );
        let analysis = system.analyse(self.needs)?;
        let (loaded, matrix) = match (&self.map, &system.map) {
            (Map::Matrix(loaded), &Map::Matrix(matrix)) => (loaded, matrix),
            (Map::Operator(_), Map::Operator(_)) if system.size == self.size => {
                return Ok(Update { system, analysis, matrix: None, set_up: None, keeps_aggregates: true });
            }
            _ => return Err(invalid!("an update keeps the system's size, and whether it has a matrix; use `load`")),
        };
        // A matrix of another size is refused below.
        let permutation = self.permutation.as_deref().filter(|_| system.size == self.size);
        ensure_input!(
            permutation.is_none() || system.preconditioner.takes_any_order(),
            "an update cannot bring near-null vectors to a system that was renumbered; use `load`"
        );
        let (analysis, matrix) = (analysis.in_order(permutation), in_order(permutation, matrix));
        loaded.ensure_same_pattern(&matrix, system.coupling())?;

        // Dirichlet rows are in no aggregate, so a row that becomes free would get no coarse correction.
        let is_alike = |row| self.kinds.is_dirichlet(row) == analysis.kinds.is_dirichlet(row);
        let keeps_aggregates = !matches!(self.preconditioner, Preconditioner::Multigrid(_))
            || !self.is_half_updated && (0..self.size).all(is_alike);
        let aggregates = self.hierarchy.as_ref().filter(|_| keeps_aggregates).map(|hierarchy| &hierarchy.aggregates);
        let set_up = system.set_up(&matrix, &analysis, aggregates)?;
        Ok(Update { system, analysis, matrix: Some(matrix), set_up, keeps_aggregates })
    }

    /// Copies an update that [`prepare`](Self::prepare) made for this system to the device.
    pub(super) fn overwrite(&mut self, update: Update<'_, T>) -> Result<()> {
        let Update { system, analysis, matrix, set_up, keeps_aggregates } = update;
        self.is_half_updated = true;
        if let (Map::Matrix(loaded), Some(matrix)) = (&mut self.map, &matrix) {
            loaded.overwrite(matrix, system.coupling())?;
            let (device, earlier) = (loaded.device(), self.dirichlet.take());
            self.dirichlet = DirichletRows::new(device, matrix, &analysis.kinds, earlier)?;
            let inverse = system.inverse_diagonal(matrix, &analysis, self.needs);
            self.inverse_diagonal.iter_mut().zip(inverse).try_for_each(|(array, inverse)| array.assign(&inverse))?;
            match self.hierarchy.as_mut().zip(set_up) {
                Some((hierarchy, set_up)) if keeps_aggregates => hierarchy.overwrite(set_up)?,
                Some((hierarchy, set_up)) => *hierarchy = Hierarchy::new(device, set_up, analysis.diagonal.spread)?,
                None => {}
            }
        }
        self.jacobi.iter_mut().zip(system.jacobi(&analysis)).try_for_each(|(array, jacobi)| array.assign(&jacobi))?;
        if let Map::Operator(operator) = system.map {
            self.map = Map::Operator(operator);
        }
        (self.kinds, self.diagonal, self.is_hermitian) = (analysis.kinds, analysis.diagonal, analysis.is_hermitian);
        (self.preconditioner, self.is_half_updated) = (system.preconditioner, false);
        Ok(())
    }

    pub(crate) fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            map: match &self.map {
                Map::Matrix(matrix) => Map::Matrix(matrix.try_clone()?),
                Map::Operator(operator) => Map::Operator(operator.clone()),
            },
            preconditioner: self.preconditioner.clone(),
            jacobi: self.jacobi.as_ref().map(DeviceArray::try_clone).transpose()?,
            inverse_diagonal: self.inverse_diagonal.as_ref().map(DeviceArray::try_clone).transpose()?,
            hierarchy: self.hierarchy.as_ref().map(Hierarchy::try_clone).transpose()?,
            dirichlet: self.dirichlet.as_ref().map(DirichletRows::try_clone).transpose()?,
            kinds: self.kinds.clone(),
            permutation: self.permutation.clone(),
            ..*self
        })
    }

    pub(super) fn matrix(&self) -> Option<&DeviceMatrix<T>> {
        if let Map::Matrix(matrix) = &self.map { Some(matrix) } else { None }
    }

    /// `None` unless the matrix is split over ranks.
    pub(super) fn halo(&self) -> Option<&HaloPattern> {
        self.matrix()?.border().map(|border| &*border.halo)
    }

    pub(super) fn custom_preconditioner(&self) -> Option<&Operator<T>> {
        match &self.preconditioner {
            Preconditioner::Custom(operator) => Some(operator),
            _ => None,
        }
    }

    /// The signs that r . z and the step length must have, or 0 if the first iteration decides that. The built-in
    /// preconditioners are positive for either sign of the matrix, but a custom one may share a negative sign.
    pub(super) fn signs(&self) -> [f64; 2] {
        if self.custom_preconditioner().is_some() && self.diagonal.sign <= 0.0 {
            [0.0; 2]
        } else {
            [1.0, self.diagonal.sign]
        }
    }

    /// Whether any of the caller's closures are called.
    pub(super) fn has_operators(&self) -> bool {
        matches!(self.map, Map::Operator(_)) || self.custom_preconditioner().is_some()
    }
}
