//! What a Krylov method supplies to the solver.

use super::loaded::Loaded;
use super::workspace::Workspace;
use crate::sparse::product::scalars::Scalars;
use crate::{DeviceArray, Element, Result, Value};

/// A method only queues kernels, and those stop by themselves, as their [`Scalars`] say. It scales its residual by
/// their `scale`, keeps fixed rows at 0, and records each residual in them. From the same start it repeats its
/// iterates.
pub(super) trait Iteration<T: Value>: Send + Sync {
    /// Starts anew from x, whose true residual is in q.
    fn restart(&mut self, work: &mut Workspace<T>, system: &Loaded<T>, scalars: &[Scalars<T::Real>]) -> Result<()>;

    /// Queues one iteration. If it `replaces`, b - Ax replaces its recursive residual. It may leave its last kernel to
    /// the next iteration or to [`complete`](Self::complete).
    fn iterate(&mut self, work: &mut Workspace<T>, system: &Loaded<T>, replaces: bool) -> Result<()>;

    /// Brings the scalars up to the last iteration.
    fn complete(&mut self, _work: &mut Workspace<T>, _system: &Loaded<T>) -> Result<()> {
        Ok(())
    }

    /// After that, does the same for x.
    fn update_solution(&mut self, _work: &mut Workspace<T>, _system: &Loaded<T>) -> Result<()> {
        Ok(())
    }

    fn scalars(&self) -> &DeviceArray<Scalars<T::Real>>;
}

/// Two arrays, of which a kernel reads the `present` one and writes the `next`.
pub(super) struct DoubleBuffer<E: Element> {
    pub(super) present: DeviceArray<E>,
    pub(super) next: DeviceArray<E>,
}

impl<E: Element> DoubleBuffer<E> {
    pub(super) fn new(make: impl Fn() -> Result<DeviceArray<E>>) -> Result<Self> {
        Ok(Self { present: make()?, next: make()? })
    }

    pub(super) fn swap(&mut self) {
        std::mem::swap(&mut self.present, &mut self.next);
    }
}
