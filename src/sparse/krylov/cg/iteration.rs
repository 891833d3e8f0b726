//! The iteration of preconditioned conjugate gradient (Hestenes and Stiefel, 1952). Its kernels are in
//! `cl/sparse/cg.cl`.

use super::directions::{Directions, Reductions, Update};
use crate::driver::Kernel;
use crate::sparse::krylov::dirichlet::Subset;
use crate::sparse::krylov::iteration::Iteration;
use crate::sparse::krylov::loaded::Loaded;
use crate::sparse::krylov::workspace::Workspace;
use crate::sparse::product::scalars::Scalars;
use crate::{DeviceArray, Result, Value};

pub(crate) struct Cg<T: Value> {
    p: Directions<T>,
    sums: Reductions<T>,
    update_residual: Kernel,
    replace_residual: Kernel,
}

impl<T: Value> Iteration<T> for Cg<T> {
    fn restart(&mut self, work: &mut Workspace<T>, system: &Loaded<T>, scalars: &[Scalars<T::Real>]) -> Result<()> {
        self.sums.halfway.assign(scalars)?;
        self.replace_residual(work, system)?;
        self.p.update(work, &mut self.sums, Update::Restart)
    }

    fn iterate(&mut self, work: &mut Workspace<T>, system: &Loaded<T>, replaces: bool) -> Result<()> {
        // q = A p, and p . q.
        self.p.multiply(work, system, &mut self.sums, replaces)?;
        work.inner_product.all_reduce(&mut [&mut self.sums.pq])?;
        // alpha = (r . z) / (p . q), and r -= alpha q.
        self.update_residual(work, system)?;
        if replaces {
            self.p.update(work, &mut self.sums, Update::SolutionOnly)?;
            work.true_residual(system)?;
            self.replace_residual(work, system)?;
            return self.p.update(work, &mut self.sums, Update::DirectionOnly);
        }
        // z = M r, and r . z.
        work.preconditioner.apply_with_sums(
            system,
            &mut work.inner_product,
            &mut self.sums.rz,
            &work.r,
            &self.sums.halfway,
        )?;
        work.inner_product.all_reduce(&mut [&mut self.sums.rz])?;
        // x += alpha p, beta = (r . z) / (the last r . z), and p = z + beta p.
        self.p.update_or_defer(work, &mut self.sums)
    }

    fn complete(&mut self, work: &mut Workspace<T>, _: &Loaded<T>) -> Result<()> {
        self.p.complete(work, &mut self.sums, true)
    }

    fn scalars(&self) -> &DeviceArray<Scalars<T::Real>> {
        &self.sums.current
    }
}

impl<T: Value> Cg<T> {
    pub(in crate::sparse::krylov) fn new(work: &Workspace<T>) -> Result<Self> {
        Ok(Self {
            p: Directions::new(&work.layout)?,
            sums: Reductions::new(work)?,
            update_residual: work.layout.kernel("update_residual")?,
            replace_residual: work.layout.kernel("replace_residual")?,
        })
    }

    fn update_residual(&mut self, work: &mut Workspace<T>, system: &Loaded<T>) -> Result<()> {
        let (Workspace { layout, r, q, .. }, Reductions { pq, rz, current, halfway, .. }) = (work, &mut self.sums);
        let (jacobi, scratch) = (system.jacobi.as_ref(), layout.plan.scratch::<T>());
        let pq_count = (pq.len() / (2 * layout.vectors)) as u32;
        let arguments = args![r, &*q, jacobi, layout.length, rz, &*pq, pq_count, halfway, &*current, scratch];
        // SAFETY: see `Layout`; the diagonal has `length` reals too.
        unsafe { layout.launch(&mut self.update_residual, arguments) }
    }

    /// Takes the true residual in q for r, and makes z and r . z.
    fn replace_residual(&mut self, work: &mut Workspace<T>, system: &Loaded<T>) -> Result<()> {
        let Workspace { layout, operator, preconditioner, inner_product, r, q, .. } = work;
        let Reductions { rz, gap, halfway, .. } = &mut self.sums;
        operator.dirichlet.clear(system, Subset::Fixed, q)?;
        let (jacobi, scratch) = (system.jacobi.as_ref(), layout.plan.scratch::<T>());
        let arguments = args![&mut *r, &*q, jacobi, layout.length, &mut *rz, &mut *gap, &*halfway, scratch];
        // SAFETY: as in `update_residual`.
        unsafe { layout.launch(&mut self.replace_residual, arguments) }?;
        preconditioner.apply_with_sums(system, inner_product, rz, r, halfway)?;
        inner_product.all_reduce(&mut [rz, gap])
    }
}
