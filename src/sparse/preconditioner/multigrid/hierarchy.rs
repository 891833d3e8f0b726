//! A preconditioner's matrices on the device, in single precision where that is safe.

use std::sync::Arc;

use super::aggregates::Aggregates;
use super::setup::SetUp;
use crate::sparse::matrix::algebra::{converted, map_entries};
use crate::sparse::matrix::csr::CsrMatrix;
use crate::sparse::partition::local_rows::Coupling;
use crate::sparse::product::device_matrix::DeviceMatrix;
use crate::{Device, DeviceArray, Real, Result, Value};

/// Single precision moves the scaled matrix's eigenvalues by up to 1e-7, so the least must be well above that.
const LEAST_IN_SINGLE: f64 = 3e-6;
/// With a wider spread of the diagonal, the scaled residual could leave the range of single precision.
const WIDEST_DIAGONAL_IN_SINGLE: f64 = 1e24;

/// In the order of use on the way down: each level's matrix, restriction and prolongation, then the inverse.
pub(crate) struct Matrices<U: Value> {
    pub(crate) matrices: Vec<DeviceMatrix<U>>,
    /// The weights of each level's smoother.
    pub(crate) weights: Vec<DeviceArray<U::Real>>,
}

pub(crate) enum Precision<T: Value> {
    Full(Matrices<T>),
    Single(Matrices<T::Single>),
}

pub(crate) struct Hierarchy<T: Value> {
    pub(crate) precision: Precision<T>,
    pub(super) scaling: DeviceArray<T::Real>,
    pub(crate) smoothing_steps: usize,
    pub(crate) aggregates: Arc<Vec<Aggregates>>,
    pub(crate) sizes: Vec<(usize, usize)>,
}

fn rounded<R: Real>(values: &[f64]) -> Vec<R> {
    values.iter().map(|&value| R::from_f64(value)).collect()
}

/// The set-up's matrices in the precision of `U`, in the order of [`Matrices`]. Only the first can have a coupling.
fn matrices_of<D: Value, U: Value>(set_up: &SetUp<D>) -> impl Iterator<Item = (CsrMatrix<U>, Option<Coupling<U>>)> {
    let narrow = |matrix| map_entries(matrix, |_, _, value: D| converted(value));
    let mut coupling =
        set_up.coupling.as_ref().map(|own| Coupling { halo: own.halo.clone(), matrix: narrow(&own.matrix) });
    let of_levels =
        set_up.levels.iter().flat_map(|level| [&level.matrix].into_iter().chain(level.transfers.iter().flatten()));
    of_levels.chain(&set_up.inverse).map(move |matrix| (narrow(matrix), coupling.take()))
}

impl<U: Value> Matrices<U> {
    fn new<D: Value>(device: &Device, set_up: &SetUp<D>) -> Result<Self> {
        let matrices = matrices_of(set_up).map(|(own, other)| DeviceMatrix::new(device, &own)?.coupled(other.as_ref()));
        let weights = set_up.levels.iter().map(|level| DeviceArray::from_host(device, &rounded(&level.weights)));
        Ok(Self { matrices: matrices.collect::<Result<_>>()?, weights: weights.collect::<Result<_>>()? })
    }

    fn overwrite<D: Value>(&mut self, set_up: &SetUp<D>) -> Result<()> {
        let mut pairs = self.matrices.iter_mut().zip(matrices_of(set_up));
        pairs.try_for_each(|(own, (new, coupling))| own.overwrite(&new, coupling.as_ref()))?;
        self.weights.iter_mut().zip(&set_up.levels).try_for_each(|(own, level)| own.assign(&rounded(&level.weights)))
    }

    fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            matrices: self.matrices.iter().map(DeviceMatrix::try_clone).collect::<Result<_>>()?,
            weights: self.weights.iter().map(DeviceArray::try_clone).collect::<Result<_>>()?,
        })
    }
}

impl<T: Value> Hierarchy<T> {
    /// `spread` is the greatest entry of the diagonal over the least.
    pub(crate) fn new(device: &Device, set_up: SetUp<T::Double>, spread: f64) -> Result<Self> {
        let is_single = set_up.least_eigenvalue >= LEAST_IN_SINGLE && spread <= WIDEST_DIAGONAL_IN_SINGLE;
        log::info!("preconditioner: levels {:?}, least eigenvalue about {:.1e}", set_up.sizes, set_up.least_eigenvalue);
        Ok(Self {
            precision: match is_single {
                true => Precision::Single(Matrices::new(device, &set_up)?),
                false => Precision::Full(Matrices::new(device, &set_up)?),
            },
            scaling: DeviceArray::from_host(device, &rounded(&set_up.scaling))?,
            smoothing_steps: set_up.smoothing_steps,
            aggregates: set_up.aggregates,
            sizes: set_up.sizes,
        })
    }

    pub(crate) fn overwrite(&mut self, set_up: SetUp<T::Double>) -> Result<()> {
        match &mut self.precision {
            Precision::Full(matrices) => matrices.overwrite(&set_up),
            Precision::Single(matrices) => matrices.overwrite(&set_up),
        }?;
        self.smoothing_steps = set_up.smoothing_steps;
        self.scaling.assign(&rounded(&set_up.scaling))
    }

    pub(crate) fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            precision: match &self.precision {
                Precision::Full(matrices) => Precision::Full(matrices.try_clone()?),
                Precision::Single(matrices) => Precision::Single(matrices.try_clone()?),
            },
            scaling: self.scaling.try_clone()?,
            smoothing_steps: self.smoothing_steps,
            aggregates: self.aggregates.clone(),
            sizes: self.sizes.clone(),
        })
    }
}
