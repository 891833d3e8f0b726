//! A system on the device, and how `update` replaces its values.

use std::borrow::Cow;
use std::sync::Arc;

use super::dirichlet::{DirichletRows, RowList};
use super::system::{Examined, Map, System};
use crate::sparse::matrix::csr::CsrMatrix;
use crate::sparse::matrix::diagonal::Diagonal;
use crate::sparse::matrix::ordering::Numbering;
use crate::sparse::partition::part::Routes;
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
    pub(super) jacobi: Option<DeviceArray<T::Real>>,
    pub(crate) hierarchy: Option<Hierarchy<T>>,
    pub(crate) dirichlet: Option<DirichletRows<T>>,
    pub(crate) diagonal: Diagonal,
    /// The order of the arrays above, unless it is the caller's.
    pub(crate) numbering: Option<Arc<Numbering>>,
    /// Whether the device failed in the middle of an update, which leaves old and new values mixed.
    pub(super) is_half_updated: bool,
}

/// An update that has passed all checks, with its work on the host done.
pub(crate) struct Update<'a, T: Value> {
    system: System<'a, T>,
    examined: Examined,
    /// In the solver's order.
    matrix: Option<Cow<'a, CsrMatrix<T>>>,
    dirichlet: Option<RowList>,
    set_up: Option<SetUp<T::Double>>,
    keeps_aggregates: bool,
}

fn in_order<'m, T: Value>(numbering: Option<&Numbering>, matrix: &'m CsrMatrix<T>) -> Cow<'m, CsrMatrix<T>> {
    numbering.map_or(Cow::Borrowed(matrix), |numbering| Cow::Owned(numbering.of_matrix(matrix)))
}

impl<T: Value> Loaded<T> {
    pub(crate) fn new(device: &Device, system: System<'_, T>) -> Result<Self> {
        let (examined, numbering) = (system.examine()?, system.numbering(device)?);
        let examined = examined.in_order(numbering.as_deref());
        let jacobi = system.jacobi(&examined).map(|jacobi| DeviceArray::from_host(device, &jacobi)).transpose()?;
        let (mut hierarchy, mut dirichlet) = (None, None);
        let map = match &system.map {
            Map::Matrix(matrix) => {
                let matrix = &*in_order(numbering.as_deref(), matrix);
                let (set_up, list) =
                    (system.set_up(matrix, &examined, None)?, RowList::new(&examined.kinds, system.size));
                hierarchy = set_up.map(|set_up| Hierarchy::new(device, set_up, examined.diagonal)).transpose()?;
                dirichlet = list.map(|list| DirichletRows::new(device, list, matrix, None)).transpose()?;
                Map::Matrix(DeviceMatrix::new(device, matrix)?.coupled(system.coupling())?)
            }
            Map::Operator(operator) => Map::Operator(operator.clone()),
        };
        Ok(Self {
            size: system.size,
            map,
            preconditioner: system.preconditioner,
            jacobi,
            hierarchy,
            dirichlet,
            diagonal: examined.diagonal,
            numbering,
            is_half_updated: false,
        })
    }

    /// All of an update that the input can make fail. It changes nothing.
    pub(super) fn prepare<'a>(&self, system: System<'a, T>) -> Result<Update<'a, T>> {
        ensure_input!(
            self.preconditioner.has_structure_of(&system.preconditioner),
            "an update keeps the kind of preconditioner, {:?}, but this system has {:?}; use `load`",
            self.preconditioner,
            system.preconditioner
        );
        let examined = system.examine()?;
        let (loaded, matrix) = match (&self.map, &system.map) {
            (Map::Matrix(loaded), &Map::Matrix(matrix)) => (loaded, matrix),
            (Map::Operator(_), Map::Operator(_)) if system.size == self.size => {
                return Ok(Update {
                    system,
                    examined,
                    matrix: None,
                    dirichlet: None,
                    set_up: None,
                    keeps_aggregates: true,
                });
            }
            _ => return Err(invalid!("an update keeps the system's size, and whether it has a matrix; use `load`")),
        };
        // A matrix of another size is refused below.
        let numbering = self.numbering.as_deref().filter(|_| system.size == self.size);
        ensure_input!(
            numbering.is_none() || system.preconditioner.takes_any_order(),
            "an update cannot bring near-null vectors to a system that was renumbered; use `load`"
        );
        let (examined, matrix) = (examined.in_order(numbering), in_order(numbering, matrix));
        loaded.ensure_same_pattern(&matrix, system.coupling())?;

        // Dirichlet rows are in no aggregate, so a row that becomes free would get no coarse correction.
        let dirichlet = RowList::new(&examined.kinds, self.size);
        let keeps_aggregates = !matches!(self.preconditioner, Preconditioner::Multigrid(_))
            || !self.is_half_updated
                && RowList::has_same_rows(dirichlet.as_ref(), self.dirichlet.as_ref().map(|rows| &rows.list));
        let aggregates = self.hierarchy.as_ref().filter(|_| keeps_aggregates).map(|hierarchy| &hierarchy.aggregates);
        let set_up = system.set_up(&matrix, &examined, aggregates)?;
        Ok(Update { system, examined, matrix: Some(matrix), dirichlet, set_up, keeps_aggregates })
    }

    /// Copies an update that [`prepare`](Self::prepare) made for this system to the device.
    pub(crate) fn overwrite(&mut self, update: Update<'_, T>) -> Result<()> {
        let Update { system, examined, matrix, dirichlet, set_up, keeps_aggregates } = update;
        self.is_half_updated = true;
        if let (Map::Matrix(loaded), Some(matrix)) = (&mut self.map, &matrix) {
            loaded.overwrite(matrix, system.coupling())?;
            let (device, earlier) = (loaded.arrays().2.device(), self.dirichlet.take());
            self.dirichlet = dirichlet.map(|list| DirichletRows::new(device, list, matrix, earlier)).transpose()?;
            match self.hierarchy.as_mut().zip(set_up) {
                Some((hierarchy, set_up)) if keeps_aggregates => hierarchy.overwrite(set_up)?,
                Some((hierarchy, set_up)) => *hierarchy = Hierarchy::new(device, set_up, examined.diagonal)?,
                None => {}
            }
        }
        self.jacobi.iter_mut().zip(system.jacobi(&examined)).try_for_each(|(array, jacobi)| array.assign(&jacobi))?;
        if let Map::Operator(operator) = system.map {
            self.map = Map::Operator(operator);
        }
        (self.preconditioner, self.diagonal, self.is_half_updated) = (system.preconditioner, examined.diagonal, false);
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
            hierarchy: self.hierarchy.as_ref().map(Hierarchy::try_clone).transpose()?,
            dirichlet: self.dirichlet.as_ref().map(DirichletRows::try_clone).transpose()?,
            numbering: self.numbering.clone(),
            ..*self
        })
    }

    /// `None` unless the matrix is one part of a larger one.
    pub(crate) fn routes(&self) -> Option<&Routes> {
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

    /// The signs that r . z and the step length must keep, with 0 where the first iteration settles that. The built-in
    /// preconditioners are positive for either sign of the matrix; the caller's may share a negative sign.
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
