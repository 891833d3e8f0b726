//! Conjugate gradient's search direction p, and the four ways in which a plan updates x and p.

use crate::driver::Kernel;
use crate::sparse::krylov::layout::Layout;
use crate::sparse::krylov::loaded::Loaded;
use crate::sparse::krylov::workspace::Workspace;
use crate::sparse::product::multiplier::interleaving_kernel;
use crate::sparse::product::scalars::Scalars;
use crate::{DeviceArray, Result, Value};

/// `DIRECTIONS` of `cl/sparse/cg.cl`.
const DIRECTIONS: usize = 4;

/// The partial sums and scalars that an iteration's kernels pass to each other.
pub(super) struct Reductions<T: Value> {
    pub(super) pq: DeviceArray<T::Real>,
    /// Pairs of (r . z, r . r).
    pub(super) rz: DeviceArray<T::Real>,
    /// The squared difference between a replaced residual and the true one.
    pub(super) gap: DeviceArray<T::Real>,
    /// The scalars at the end of an iteration, and after its update of r.
    pub(super) current: DeviceArray<Scalars<T::Real>>,
    pub(super) halfway: DeviceArray<Scalars<T::Real>>,
}

impl<T: Value> Reductions<T> {
    pub(super) fn new(Workspace { layout, operator, .. }: &Workspace<T>) -> Result<Self> {
        let sums = || layout.partial_sums::<T>(layout.groups);
        let (current, halfway) = (layout.scalars()?, layout.scalars()?);
        Ok(Self { pq: operator.partial_sums()?, rz: sums()?, gap: sums()?, current, halfway })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Update {
    /// x += alpha p, and p = z + beta p.
    Both,
    /// Before the residual is replaced.
    SolutionOnly,
    /// After the residual was replaced.
    DirectionOnly,
    /// p = z.
    Restart,
}

#[expect(clippy::large_enum_variant, reason = "a solver has one")]
enum Scheme<T: Value> {
    /// Each iteration ends with `update_direction`.
    Plain,
    /// The next product does the update, and writes the new direction into `next`.
    Fused { next: DeviceArray<T> },
    /// x is updated only once for several directions.
    Delayed(DelayedUpdate<T>),
    /// p is interleaved for the product, and has its own kernel.
    Interleaved(Kernel),
}

struct DelayedUpdate<T: Value> {
    kernel: Kernel,
    /// The directions after the first.
    later: [DeviceArray<T>; DIRECTIONS - 1],
    step_lengths: DeviceArray<T::Real>,
    /// The number of the present direction.
    last: usize,
}

pub(super) struct Directions<T: Value> {
    p: DeviceArray<T>,
    scheme: Scheme<T>,
    /// Whether the last iteration has deferred its update.
    is_pending: bool,
    update_direction: Kernel,
    update_solution: Kernel,
}

impl<T: Value> Directions<T> {
    pub(super) fn new(layout: &Layout) -> Result<Self> {
        let Layout { device, plan, .. } = layout;
        let scheme = if plan.interleaved {
            Scheme::Interleaved(interleaving_kernel::<T>(device, plan, "update_interleaved")?)
        } else if plan.fused {
            Scheme::Fused { next: layout.vector()? }
        } else if plan.keeps_directions {
            Scheme::Delayed(DelayedUpdate {
                kernel: layout.kernel("update_direction_delayed")?,
                later: [layout.vector()?, layout.vector()?, layout.vector()?],
                step_lengths: DeviceArray::zeros(device, DIRECTIONS * layout.vectors)?,
                last: 0,
            })
        } else {
            Scheme::Plain
        };
        Ok(Self {
            p: DeviceArray::zeros(device, plan.padded_vectors(layout.vectors) * layout.rows)?,
            scheme,
            is_pending: false,
            update_direction: layout.kernel("update_direction")?,
            update_solution: layout.kernel("update_solution")?,
        })
    }

    /// Queues q = A p and p . q, after any pending update. If the iteration `needs_x`, none of x's steps stays delayed.
    pub(super) fn multiply(
        &mut self,
        work: &mut Workspace<T>,
        system: &Loaded<T>,
        sums: &mut Reductions<T>,
        needs_x: bool,
    ) -> Result<()> {
        if let (Scheme::Fused { next }, true) = (&mut self.scheme, self.is_pending) {
            let (Reductions { pq, rz, current, halfway, .. }, groups) = (sums, work.layout.groups as u32);
            let fused = args![pq, &mut *next, &self.p, &mut work.x, &*rz, groups, current, &*halfway];
            // SAFETY: see `Layout`.
            unsafe { work.operator.apply_fused(system, &mut work.q, work.preconditioner.z(&work.r), fused) }?;
            std::mem::swap(&mut self.p, next);
            self.is_pending = false;
            return Ok(());
        }
        self.complete(work, sums, needs_x)?;
        let p = match &self.scheme {
            Scheme::Delayed(DelayedUpdate { later, last: last @ 1.., .. }) => &later[last - 1],
            _ => &self.p,
        };
        work.operator.apply(system, &mut work.q, p, Some((&mut work.inner_product, &mut sums.pq)), Some(&sums.current))
    }

    /// Ends an iteration, or leaves that to [`multiply`](Self::multiply) or [`complete`](Self::complete).
    pub(super) fn update_or_defer(&mut self, work: &mut Workspace<T>, sums: &mut Reductions<T>) -> Result<()> {
        self.is_pending = matches!(self.scheme, Scheme::Fused { .. } | Scheme::Delayed(_));
        if self.is_pending { Ok(()) } else { self.update(work, sums, Update::Both) }
    }

    /// Queues a pending update. Unless the caller `needs_x`, its step may stay delayed.
    pub(super) fn complete(&mut self, work: &mut Workspace<T>, sums: &mut Reductions<T>, needs_x: bool) -> Result<()> {
        if !std::mem::take(&mut self.is_pending) {
            return Ok(());
        }
        let Scheme::Delayed(DelayedUpdate { kernel, later: [p1, p2, p3], step_lengths, last }) = &mut self.scheme
        else {
            return self.update(work, sums, Update::Both);
        };
        let updates_x = needs_x || *last == DIRECTIONS - 1;
        let present = std::mem::replace(last, if updates_x { 0 } else { *last + 1 }) as u32;
        let (layout, x, z) = (&work.layout, updates_x.then_some(&mut work.x), work.preconditioner.z(&work.r));
        let vectors: &[_] = args![&mut self.p, p1, p2, p3, present, step_lengths, x, z, layout.length];
        let scalars = args![&sums.rz, &mut sums.current, &sums.halfway, layout.plan.scratch::<T>()];
        // SAFETY: see `Layout`; there are `DIRECTIONS` step lengths for each right-hand side.
        unsafe { layout.launch(kernel, &[vectors, scalars].concat()) }
    }

    /// Queues an update at once. Nothing is pending or delayed afterwards.
    pub(super) fn update(&mut self, work: &mut Workspace<T>, sums: &mut Reductions<T>, update: Update) -> Result<()> {
        self.is_pending = false;
        if let Scheme::Delayed(delayed) = &mut self.scheme {
            delayed.last = 0;
        }
        let (layout, p, Reductions { rz, gap, current, halfway, .. }) = (&work.layout, &mut self.p, sums);
        let x = matches!(update, Update::Both | Update::SolutionOnly).then_some(&mut work.x);
        let z = (update != Update::SolutionOnly).then_some(work.preconditioner.z(&work.r));
        let gap = (update == Update::DirectionOnly).then_some(&*gap);
        // SAFETY: see `Layout`; an interleaved p holds whole sets.
        unsafe {
            if let Scheme::Interleaved(kernel) = &mut self.scheme {
                let [rows, vectors, groups] = [layout.rows, layout.vectors, layout.groups].map(|size| size as u32);
                let arguments = args![p, x, z, rows, vectors, &*rz, gap, groups, current, &*halfway];
                kernel.launch(layout.plan.product_grid(layout.vectors), arguments)
            } else if z.is_none() {
                layout.launch(&mut self.update_solution, args![x, &*p, layout.length, &*halfway])
            } else {
                let arguments =
                    args![p, x, z, layout.length, &*rz, gap, current, &*halfway, layout.plan.scratch::<T>()];
                layout.launch(&mut self.update_direction, arguments)
            }
        }
    }
}
