//! A system on the device, and how `update` replaces its values.

use std::sync::{Arc, Mutex};

use super::diagonal::Diagonal;
use super::dirichlet_rows::DirichletRows;
use super::survey::{Findings, Survey};
use super::system::{Map, Needs, System};
use crate::driver::{lock, reals};
use crate::sparse::matrix::csr::CsrMatrix;
use crate::sparse::matrix::ordering::Permutation;
use crate::sparse::matrix::row_kinds::RowKinds;
use crate::sparse::partition::communicator::HaloPattern;
use crate::sparse::partition::local_rows::LocalRows;
use crate::sparse::pattern::device_pattern::DevicePattern;
use crate::sparse::pattern::kernels::Kernels;
use crate::sparse::preconditioner::choice::Preconditioner;
use crate::sparse::preconditioner::multigrid::hierarchy::Hierarchy;
use crate::sparse::preconditioner::multigrid::scaling::Input;
use crate::sparse::preconditioner::operator::Operator;
use crate::sparse::product::device_matrix::{DeviceMatrix, ensure_same_pattern};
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
    /// See [`Findings::is_hermitian`].
    pub(super) is_hermitian: bool,
    pub(crate) hierarchy: Option<Hierarchy<T>>,
    pub(super) kinds: RowKinds,
    pub(super) dirichlet: Option<DirichletRows<T>>,
    pub(super) diagonal: Diagonal,
    /// The order of the arrays above, unless it is the caller's.
    pub(crate) permutation: Option<Arc<Permutation>>,
    /// Whether the device failed in the middle of an update, which leaves old and new values mixed.
    pub(super) is_half_updated: bool,
    device: Device,
    /// `None` for an operator.
    survey: Option<Arc<Survey>>,
    /// The arrays in which an update is checked, so that a refused one changes nothing. The first update makes them.
    spare: Mutex<Spare<T>>,
}

#[derive(Default)]
struct Spare<T: Value> {
    values: Option<DeviceArray<T>>,
    divisors: Option<DeviceArray<T>>,
    /// The values in the caller's order, if that is not the solver's.
    unpermuted: Option<DeviceArray<T>>,
}

/// A matrix's new values on the device, which have passed all checks, and the preconditioner for them.
struct Prepared<T: Value> {
    matrix: DeviceMatrix<T>,
    divisors: DeviceArray<T>,
    unpermuted: Option<DeviceArray<T>>,
    findings: Findings<T>,
    hierarchy: Option<Hierarchy<T>>,
}

pub(super) struct Update<'a, T: Value> {
    system: System<'a, T>,
    /// `None` for an operator.
    prepared: Option<Prepared<T>>,
}

impl<T: Value> Loaded<T> {
    pub(crate) fn new(device: &Device, system: System<'_, T>, needs: Needs) -> Result<Self> {
        system.check(device)?;
        let Findings { kinds, diagonal, is_hermitian, .. } = Findings::<T>::OF_OPERATOR;
        let empty = |map| Self {
            size: system.size,
            map,
            preconditioner: system.preconditioner.clone(),
            jacobi: None,
            inverse_diagonal: None,
            needs,
            is_hermitian,
            hierarchy: None,
            kinds,
            dirichlet: None,
            diagonal,
            permutation: None,
            is_half_updated: false,
            device: device.clone(),
            survey: None,
            spare: Mutex::default(),
        };
        let given = match &system.map {
            Map::Matrix(given) => *given,
            Map::Operator(operator) => return Ok(empty(Map::Operator(operator.clone()))),
        };
        let (permutation, permuted) = system.permutation(device)?.unzip();
        let kernels = Arc::new(Kernels::for_patterns(device)?);
        let pattern = DevicePattern::upload(kernels, permuted.as_ref().unwrap_or(&given.pattern))?;
        let survey = Survey::new::<T>(device)?;
        let Prepared { matrix, divisors, findings, hierarchy, .. } =
            Prepared::new((&system, given, needs), (&pattern, permutation.as_ref()), &survey, Spare::default(), None)?;

        let is_jacobi = matches!(system.preconditioner, Preconditioner::Jacobi);
        let mut loaded = Self {
            jacobi: is_jacobi.then(|| DeviceArray::uninit(device, reals::<T>(system.size))).transpose()?,
            inverse_diagonal: (is_jacobi && needs.inverse_diagonal)
                .then(|| DeviceArray::uninit(device, system.size))
                .transpose()?,
            hierarchy,
            permutation: permutation.map(Arc::new),
            survey: Some(Arc::new(survey)),
            ..empty(Map::Matrix(matrix.coupled(system.coupling())?))
        };
        loaded.take_findings(findings, &divisors).map(|()| loaded)
    }

    fn take_findings(&mut self, findings: Findings<T>, divisors: &DeviceArray<T>) -> Result<()> {
        let Findings { kinds, diagonal, is_hermitian, entries } = findings;
        self.dirichlet = DirichletRows::new(&self.device, &entries, &kinds, self.dirichlet.take())?;
        if let Some((survey, jacobi)) = self.survey.as_ref().zip(self.jacobi.as_mut()) {
            survey.prepare_jacobi((jacobi, self.inverse_diagonal.as_mut()), divisors, kinds.sign)?;
        }
        (self.kinds, self.diagonal, self.is_hermitian) = (kinds, diagonal, is_hermitian);
        Ok(())
    }

    /// Collective. Does every step of an update that bad input can make fail, and changes nothing.
    pub(super) fn prepare<'a>(&self, system: System<'a, T>) -> Result<Update<'a, T>> {
        ensure_input!(
            self.preconditioner.has_structure_of(&system.preconditioner),
            "an update keeps the kind of preconditioner, {:?}, but this system has {:?}; use `load`",
            self.preconditioner,
            system.preconditioner
        );
        system.check(&self.device)?;
        let (loaded, survey, given) = match (&self.map, &self.survey, &system.map) {
            (Map::Matrix(loaded), Some(survey), &Map::Matrix(given)) => (loaded, survey, given),
            (Map::Operator(_), _, Map::Operator(_)) if system.size == self.size => {
                return Ok(Update { system, prepared: None });
            }
            _ => return Err(invalid!("an update keeps the system's size, and whether it has a matrix; use `load`")),
        };
        let (pattern, permutation) = (loaded.pattern(), self.permutation.as_deref());
        ensure_same_pattern(permutation.map(|own| &own.original).or(pattern.on_host.as_ref()), &given.pattern)?;
        loaded.ensure_same_coupling(system.coupling())?;
        ensure_input!(
            permutation.is_none() || system.preconditioner.takes_any_order(),
            "an update cannot bring near-null vectors to a system that was renumbered; use `load`"
        );
        let spare = std::mem::take(&mut *lock(&self.spare));
        let prepared = Prepared::new(
            (&system, given, self.needs),
            (pattern, permutation),
            survey,
            spare,
            self.hierarchy.as_ref(),
        )?;
        Ok(Update { system, prepared: Some(prepared) })
    }

    /// Takes over an update that [`prepare`](Self::prepare) made for this system.
    pub(super) fn overwrite(&mut self, Update { system, prepared }: Update<'_, T>) -> Result<()> {
        self.is_half_updated = true;
        if let (Map::Matrix(loaded), Some(prepared)) = (&mut self.map, prepared) {
            let Prepared { matrix, divisors, unpermuted, findings, hierarchy } = prepared;
            let values = Some(loaded.replace(matrix, system.coupling())?);
            self.take_findings(findings, &divisors)?;
            (self.hierarchy, self.spare) = (hierarchy, Spare { values, divisors: Some(divisors), unpermuted }.into());
        }
        if let Map::Operator(operator) = system.map {
            self.map = Map::Operator(operator);
        }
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
            hierarchy: self.hierarchy.clone(),
            dirichlet: self.dirichlet.as_ref().map(DirichletRows::try_clone).transpose()?,
            kinds: self.kinds.clone(),
            permutation: self.permutation.clone(),
            device: self.device.clone(),
            survey: self.survey.clone(),
            spare: Mutex::default(),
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

impl<T: Value> Prepared<T> {
    /// Collective. `given` is the system's matrix, and `pattern` is its pattern in the solver's order. The
    /// preconditioner keeps what it can of an `earlier` one.
    fn new(
        (system, given, needs): (&System<'_, T>, &CsrMatrix<T>, Needs),
        (pattern, permutation): (&Arc<DevicePattern>, Option<&Permutation>),
        survey: &Survey,
        spare: Spare<T>,
        earlier: Option<&Hierarchy<T>>,
    ) -> Result<Self> {
        let array = |spare: Option<DeviceArray<T>>, length| spare.map_or_else(|| pattern.kernels.array(length), Ok);
        let (mut values, mut divisors) =
            (array(spare.values, pattern.entries())?, array(spare.divisors, pattern.rows())?);
        let mut unpermuted = permutation.map(|_| array(spare.unpermuted, pattern.entries())).transpose()?;
        let target = unpermuted.as_mut().unwrap_or(&mut values);
        match &system.values {
            Some(source) => target.assign(*source),
            None => target.assign(given.values()),
        }?;
        if let Some((unpermuted, permutation)) = unpermuted.as_ref().zip(permutation) {
            // SAFETY: the sources are a permutation of the entries.
            unsafe { pattern.kernels.gather(&mut values, unpermuted, &permutation.sources, 1) }?;
        }
        let matrix = DeviceMatrix::from_parts(pattern, values)?;
        let findings = survey.check((system, given, needs), (&matrix, permutation), &mut divisors)?;
        let is_indefinite = findings.diagonal.wrong_sign.is_some();
        let input = Input {
            matrix: &matrix,
            split: system.coupling().map(|coupling| LocalRows { block: given, coupling: Some(coupling) }),
            diagonal: &divisors,
            range: findings.diagonal.range,
            kinds: &findings.kinds,
            indefinite_diagonal: is_indefinite.then_some(&findings.entries),
            is_hermitian: findings.is_hermitian,
            order: permutation.map(|permutation| &permutation.device_order),
        };
        let hierarchy = Hierarchy::new(&input, &system.preconditioner, earlier)?;
        Ok(Self { matrix, divisors, unpermuted, findings, hierarchy })
    }
}
