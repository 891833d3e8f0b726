//! The iteration of preconditioned MINRES (Paige and Saunders, 1975). Its kernels are in `cl/sparse/minres.cl`.

use super::dirichlet::Subset;
use super::iteration::{DoubleBuffer, Iteration};
use super::loaded::Loaded;
use super::preconditioner::Scaling;
use super::workspace::Workspace;
use crate::driver::Kernel;
use crate::sparse::product::scalars::Scalars;
use crate::{DeviceArray, Real, Result, Value};

/// `Recurrence` of `cl/sparse/minres.cl`, which only the kernels read.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
struct Recurrence<R>([R; 20], [u32; 2]);
generic_device_struct!(Recurrence, reals: 20, words: 2);

pub(super) struct Minres<T: Value> {
    /// The last two Lanczos vectors, and the last two directions.
    u: DoubleBuffer<T>,
    w: DoubleBuffer<T>,
    residual: DeviceArray<T>,
    zq_sums: DeviceArray<T::Real>,
    /// Pairs of (u . z, u . u), and of (r . u, r . r).
    u_sums: DoubleBuffer<T::Real>,
    r_sums: DoubleBuffer<T::Real>,
    scalars: DoubleBuffer<Scalars<T::Real>>,
    recurrence: DoubleBuffer<Recurrence<T::Real>>,
    /// Whether the last iteration, or the restart, awaits its rotation.
    is_pending: bool,
    start: Kernel,
    step: Kernel,
}

impl<T: Value> Minres<T> {
    pub(super) fn new(work: &mut Workspace<T>) -> Result<Self> {
        work.operator.prepare_plain_vectors()?;
        let layout = &work.layout;
        let [start, step] =
            layout.kernels(layout.source::<T>(&[cl_file!("sparse/minres.cl")]), ["minres_start", "minres_step"])?;
        let sums = || DoubleBuffer::new(|| layout.partial_sums::<T>(layout.groups));
        Ok(Self {
            u: DoubleBuffer::new(|| layout.vector())?,
            w: DoubleBuffer::new(|| layout.vector())?,
            residual: layout.vector()?,
            zq_sums: work.operator.partial_sums()?,
            u_sums: sums()?,
            r_sums: sums()?,
            scalars: DoubleBuffer::new(|| layout.scalars())?,
            recurrence: DoubleBuffer::new(|| layout.scalars())?,
            is_pending: false,
            start,
            step,
        })
    }

    /// Queues the pending rotation and, if it `advances`, the next Lanczos vector.
    fn step(&mut self, work: &mut Workspace<T>, system: &Loaded<T>, advances: bool) -> Result<()> {
        let Workspace { layout, preconditioner, x, r, q, .. } = work;
        let Self { u, w, u_sums, r_sums, scalars, recurrence, .. } = self;
        let (factor, zq_count) =
            (T::Real::from_f64(Scaling::of(system).factor), self.zq_sums.len() / (2 * layout.vectors));
        let vectors: &[_] = args![x, &mut self.residual, &u.present, &mut u.next, &w.present, &mut w.next];
        let inputs = args![advances.then_some(&*q), preconditioner.output(), r, system.jacobi.as_ref(), factor];
        let pending = args![u32::from(self.is_pending), &self.zq_sums, zq_count as u32];
        let sums = args![&mut u_sums.next, &u_sums.present, &mut r_sums.next, &r_sums.present];
        let state = args![&mut scalars.next, &scalars.present, &mut recurrence.next, &recurrence.present];
        let sizes = args![layout.length, layout.plan.scratch::<T>()];
        // SAFETY: see `Layout`; the diagonal has `length` reals too.
        unsafe { layout.launch(&mut self.step, &[vectors, inputs, pending, sums, state, sizes].concat()) }?;
        scalars.swap();
        recurrence.swap();
        self.is_pending = false;
        Ok(())
    }

    /// Queues z = M u, and completes the sums of the new u.
    fn precondition(&mut self, work: &mut Workspace<T>, system: &Loaded<T>) -> Result<()> {
        let Workspace { preconditioner, inner_product, r, .. } = work;
        preconditioner.apply_with_sums(system, inner_product, &mut self.u_sums.present, r, &self.scalars.present)?;
        self.is_pending = true;
        inner_product.all_reduce(&mut [&mut self.u_sums.present, &mut self.r_sums.present])
    }
}

impl<T: Value> Iteration<T> for Minres<T> {
    fn restart(&mut self, work: &mut Workspace<T>, system: &Loaded<T>, scalars: &[Scalars<T::Real>]) -> Result<()> {
        self.scalars.present.assign(scalars)?;
        let (Workspace { layout, operator, r, q, .. }, u, w) = (&mut *work, &mut self.u, &mut self.w);
        operator.dirichlet.clear(system, Subset::Fixed, q)?;
        let vectors: &[_] = args![&mut u.present, &mut u.next, &mut w.present, &mut w.next, &mut self.residual, &*q];
        let inputs = args![r, system.jacobi.as_ref(), T::Real::from_f64(Scaling::of(system).factor)];
        let rest = args![&mut self.u_sums.present, &self.scalars.present, layout.length, layout.plan.scratch::<T>()];
        // SAFETY: as in `step`.
        unsafe { layout.launch(&mut self.start, &[vectors, inputs, rest].concat()) }?;
        self.precondition(work, system)
    }

    fn iterate(&mut self, work: &mut Workspace<T>, system: &Loaded<T>, _: bool) -> Result<()> {
        let Workspace { operator, preconditioner, inner_product, r, q, .. } = work;
        let z = preconditioner.z(r);
        operator.multiply(system, q, z, Some((inner_product, &mut self.zq_sums)), Some(&self.scalars.present))?;
        inner_product.all_reduce(&mut [&mut self.zq_sums])?;
        self.step(work, system, true)?;
        self.u.swap();
        self.w.swap();
        self.u_sums.swap();
        self.r_sums.swap();
        self.precondition(work, system)
    }

    fn complete(&mut self, work: &mut Workspace<T>, system: &Loaded<T>) -> Result<()> {
        if self.is_pending { self.step(work, system, false) } else { Ok(()) }
    }

    fn scalars(&self) -> &DeviceArray<Scalars<T::Real>> {
        &self.scalars.present
    }
}
