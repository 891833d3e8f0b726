//! What a Krylov method works with, and the true residual b - A x by which its iterates are judged.

use super::convergence::{FreeRows, Residual};
use super::dirichlet::Subset;
use super::inner_product::InnerProduct;
use super::layout::Layout;
use super::loaded::Loaded;
use super::operator::LinearOperator;
use super::preconditioner::Preconditioning;
use super::random::Randomiser;
use crate::driver::{AnyInput, Kernel, Readback, reals};
use crate::sparse::product::scalars::Scalars;
use crate::{DeviceArray, Error, Result, Value};

/// Its methods take the `system` that it was made for.
pub(super) struct Workspace<T: Value> {
    pub(super) layout: Layout,
    pub(super) operator: LinearOperator<T>,
    pub(super) preconditioner: Preconditioning<T>,
    pub(super) inner_product: InnerProduct<T>,
    pub(super) randomiser: Randomiser,
    pub(super) b: DeviceArray<T>,
    pub(super) x: DeviceArray<T>,
    /// Of the iterates that were checked, the one with the least true residual.
    pub(super) best: DeviceArray<T>,
    /// The preconditioner's input, which for conjugate gradient is the residual. A check may overwrite it, since a
    /// restart follows.
    pub(super) r: DeviceArray<T>,
    /// The operator's output, and at a check the true residual.
    pub(super) q: DeviceArray<T>,
    /// If the unknowns are renumbered: x in the caller's order, and the kernel that permutes vectors.
    unpermuted: Option<(DeviceArray<T>, Kernel)>,
    /// Copies of the method's scalars. There are two, so that one can be read while the other is on its way.
    pub(super) snapshots: [Readback<Scalars<T::Real>>; 2],
}

impl<T: Value> Workspace<T> {
    pub(super) fn new(layout: Layout, system: &Loaded<T>) -> Result<Self> {
        let unpermuted = |_| -> Result<_> { Ok((layout.vector()?, layout.kernel("reorder")?)) };
        let snapshot = || Readback::new(&layout.device, layout.vectors);
        Ok(Self {
            operator: LinearOperator::new(&layout, system)?,
            preconditioner: Preconditioning::new(&layout, system)?,
            inner_product: InnerProduct::new(&layout, system.halo().map(|halo| halo.communicator.clone()))?,
            randomiser: Randomiser::new(&layout)?,
            best: layout.vector()?,
            b: layout.vector()?,
            x: layout.vector()?,
            r: layout.vector()?,
            q: layout.vector()?,
            unpermuted: system.permutation.as_ref().map(unpermuted).transpose()?,
            snapshots: [snapshot()?, snapshot()?],
            layout,
        })
    }

    /// Takes over the system's values after an update.
    pub(super) fn refresh(&mut self, system: &Loaded<T>) -> Result<()> {
        self.preconditioner.refresh(&self.layout, system)?;
        self.operator.refresh(system)
    }

    /// Collective. What was allocated for a `purpose` that a solve can do without, or `None` if any rank lacks memory.
    pub(super) fn if_all_have_memory<R>(&self, allocated: Result<R>, purpose: &str) -> Result<Option<R>> {
        let own = match allocated {
            Err(Error::OutOfMemory(message)) => {
                log::warn!("the solver cannot {purpose}: {message}");
                None
            }
            other => Some(other?),
        };
        Ok(if self.inner_product.any(own.is_none())? { None } else { own })
    }

    /// Copies b, and a guess for x, into the solver's order. Both have as many elements as x.
    pub(super) fn upload(
        &mut self,
        system: &Loaded<T>,
        b: &AnyInput<'_, T>,
        guess: Option<&AnyInput<'_, T>>,
    ) -> Result<()> {
        let mut upload = |input: &AnyInput<'_, T>, target: &mut DeviceArray<T>| {
            let Some(((_, reorder), permutation)) = self.unpermuted.as_mut().zip(system.permutation.as_ref()) else {
                return input.copy_to(target.memory_mut());
            };
            input.copy_to(self.q.memory_mut())?;
            let arguments = args![target, &self.q, &permutation.device_order, self.layout.length, reals::<T>(1) as u32];
            // SAFETY: see `Layout`; the order is a permutation of the system's rows.
            unsafe { self.layout.launch(reorder, arguments) }
        };
        guess.map_or(Ok(()), |guess| upload(guess, &mut self.x))?;
        upload(b, &mut self.b)
    }

    /// Brings [`solution`](Self::solution) up to date with x.
    pub(super) fn unpermute(&mut self, system: &Loaded<T>) -> Result<()> {
        let Some(((target, reorder), permutation)) = self.unpermuted.as_mut().zip(system.permutation.as_ref()) else {
            return Ok(());
        };
        let arguments = args![target, &self.x, &permutation.device_inverse, self.layout.length, reals::<T>(1) as u32];
        // SAFETY: as in `upload`.
        unsafe { self.layout.launch(reorder, arguments) }
    }

    /// x in the caller's order.
    pub(super) fn solution(&self) -> &DeviceArray<T> {
        self.unpermuted.as_ref().map_or(&self.x, |(x, _)| x)
    }

    pub(super) fn into_solution(self) -> DeviceArray<T> {
        self.unpermuted.map_or(self.x, |(x, _)| x)
    }

    /// Keeps one right-hand side's x as its best iterate.
    pub(super) fn keep(&mut self, vector: usize) -> Result<()> {
        let first = vector * self.layout.rows;
        self.best.memory_mut().copy_range(first, self.x.memory(), first..first + self.layout.rows)
    }

    /// Takes one right-hand side's x back to that.
    pub(super) fn restore(&mut self, vector: usize) -> Result<()> {
        let first = vector * self.layout.rows;
        self.x.memory_mut().copy_range(first, self.best.memory(), first..first + self.layout.rows)
    }

    /// Returns |b|, and leaves b in q as the true residual of x = 0.
    pub(super) fn b_norms(&mut self) -> Result<Vec<f64>> {
        self.q.assign(&self.b)?;
        self.inner_product.norms(&self.q)
    }

    /// The norms of b in the rows of kind `Free`.
    pub(super) fn free_b_norms(&mut self, system: &Loaded<T>) -> Result<Vec<f64>> {
        self.r.assign(&self.b)?;
        self.free_row_norms(system)
    }

    /// The norms of r in the rows of kind `Free`. Its other rows are cleared.
    fn free_row_norms(&mut self, system: &Loaded<T>) -> Result<Vec<f64>> {
        self.operator.dirichlet.clear(system, Subset::All, &mut self.r)?;
        self.inner_product.norms(&self.r)
    }

    /// Sets x to the boundary values in Dirichlet rows and to 0 elsewhere. Its residual is the right-hand side of the
    /// condensed system. An x that `is_guess` is restored afterwards.
    pub(super) fn lift(&mut self, system: &Loaded<T>, is_guess: bool) -> Result<Vec<Residual>> {
        if is_guess {
            self.r.assign(&self.x)?;
        }
        self.x.memory_mut().clear()?;
        self.operator.dirichlet.relax(system, &mut self.x, &self.b, None)?;
        let residuals = self.true_residual_norms(system)?;
        if is_guess {
            self.x.assign(&self.r)?;
        }
        Ok(residuals)
    }

    /// Solves each Dirichlet row for its own unknown.
    pub(super) fn relax(&mut self, system: &Loaded<T>) -> Result<()> {
        self.operator.residual(system, &mut self.q, &self.b, &self.x)?;
        self.operator.dirichlet.relax(system, &mut self.x, &self.b, Some(&self.q))?;
        self.unpermute(system)
    }

    /// Queues q = b - A x, without the rounding in Dirichlet rows.
    pub(super) fn true_residual(&mut self, system: &Loaded<T>) -> Result<()> {
        self.operator.residual(system, &mut self.q, &self.b, &self.x)?;
        self.operator.dirichlet.discard_rounding(system, &mut self.q, &self.b, &self.x)
    }

    /// The same, and waits for the norms.
    fn true_residual_norms(&mut self, system: &Loaded<T>) -> Result<Vec<Residual>> {
        self.operator.residual(system, &mut self.q, &self.b, &self.x)?;
        let whole = self.inner_product.norms(&self.q)?;
        self.operator.dirichlet.discard_rounding(system, &mut self.q, &self.b, &self.x)?;
        let judged = if system.dirichlet.is_some() { self.inner_product.norms(&self.q)? } else { whole.clone() };
        Ok(whole.into_iter().zip(judged).map(|(whole, judged)| Residual { whole, judged, free: None }).collect())
    }

    /// Measures all that [`Convergence`](super::convergence::Convergence) judges, and leaves the true residual in q.
    pub(super) fn check(&mut self, system: &Loaded<T>) -> Result<Vec<Residual>> {
        if !system.kinds.has_coupled_penalties {
            return self.true_residual_norms(system);
        }
        // Without the penalised unknowns, the free rows' residual shows the terms that those contribute.
        self.q.assign(&self.x)?;
        self.operator.dirichlet.clear(system, Subset::All, &mut self.q)?;
        self.operator.residual(system, &mut self.r, &self.b, &self.q)?;
        let couplings = self.free_row_norms(system)?;
        let mut residuals = self.true_residual_norms(system)?;
        self.r.assign(&self.q)?;
        for ((own, coupling), residual) in residuals.iter_mut().zip(couplings).zip(self.free_row_norms(system)?) {
            own.free = Some(FreeRows { residual, coupling });
        }
        Ok(residuals)
    }
}
