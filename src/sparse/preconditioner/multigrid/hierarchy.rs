//! A preconditioner's matrices on the device, in single precision where that is safe.

use std::sync::Arc;

use super::aggregates::Aggregates;
use super::galerkin::Patterns;
use super::level::Smoother;
use super::ranks::Ghosts;
use super::scaling::Scaling;
use crate::Value;
use crate::sparse::pattern::device_pattern::DevicePattern;
use crate::sparse::product::device_matrix::DeviceMatrix;

/// A matrix of a cycle, and the exchange that completes a vector before it is multiplied.
pub(super) struct Stage<U: Value> {
    pub(super) matrix: DeviceMatrix<U>,
    pub(super) ghosts: Option<Arc<Ghosts>>,
}

pub(super) struct Matrices<T: Value, U: Value> {
    pub(super) scaling: Scaling<T>,
    /// In the order of use on the way down: each level's matrix, restriction and prolongation, then the inverse.
    pub(super) stages: Vec<Stage<U>>,
    /// Of each level but the inverse's.
    pub(super) smoothers: Vec<Smoother<U>>,
}

pub(super) enum Precision<T: Value> {
    Full(Matrices<T, T>),
    Single(Matrices<T, T::Single>),
}

/// What a set-up for new values may keep.
pub(super) struct Structure {
    pub(super) finest: Arc<DevicePattern>,
    pub(super) is_hermitian: bool,
    /// Of each level that has a coarser one.
    pub(super) levels: Vec<(Arc<Aggregates>, Patterns)>,
    pub(super) inverse: Option<Arc<DevicePattern>>,
}

/// Nothing in it changes, so clones share their arrays.
#[derive(Clone)]
pub(crate) struct Hierarchy<T: Value> {
    pub(super) precision: Arc<Precision<T>>,
    pub(super) structure: Arc<Structure>,
    pub(super) smoothing_steps: usize,
    /// The rows and entries of multigrid's matrices.
    pub(crate) sizes: Vec<(usize, usize)>,
}
