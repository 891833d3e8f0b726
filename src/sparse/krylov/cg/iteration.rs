//! Conjugate gradient's vectors and kernels. Nothing here decides when to stop.

use super::delayed_update::Kept;
use super::scalars::Scalars;
use crate::driver::{AnyInput, Kernel, Readback, Source, reals};
use crate::sparse::krylov::convergence::Residual;
use crate::sparse::krylov::dirichlet::{DirichletKernels, Subset};
use crate::sparse::krylov::loaded::Loaded;
use crate::sparse::krylov::system::Map;
use crate::sparse::preconditioner::multigrid::cycle::Cycle;
use crate::sparse::preconditioner::operator::Operator;
use crate::sparse::product::halo::Halo;
use crate::sparse::product::multiplier::{Multiplier, Role, interleaving_kernel, scratch};
use crate::sparse::product::plan::{Plan, Storage};
use crate::sparse::product::true_residual::TrueResidual;
use crate::{Device, DeviceArray, Properties, Result, Value};

/// Which kind of `update_direction` ends a step.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Plain,
    /// Only x moves, since the residual is yet to be replaced.
    Unfinished,
    Replaced,
    Restart,
}

struct Kernels {
    update_residual: Kernel,
    update_direction: Kernel,
    update_solution: Kernel,
    replace_residual: Kernel,
    dot_products: Kernel,
    subtract_from: Kernel,
    measure_norm: Kernel,
    /// Where p is interleaved, this stands in for both of the kernels that read it.
    update_interleaved: Option<Kernel>,
}

/// For each right-hand side, every vector has `length` reals, the scalars one entry, and every array of shares a pair
/// for each work-group that writes it. The kernels here are launched over `grid`. The `unsafe` launches rest on this.
pub struct Workspace<T: Value> {
    plan: Plan,
    length: u32,
    /// Work-groups for each right-hand side, and the right-hand sides.
    grid: (usize, usize),
    kernels: Kernels,
    products: Option<(Multiplier<T>, TrueResidual)>,
    halo: Option<Halo<T>>,
    cycle: Option<Cycle<T>>,
    dirichlet: DirichletKernels,
    b: DeviceArray<T>,
    pub(crate) x: DeviceArray<T>,
    /// Where the system is renumbered: x in the caller's order, and the kernel between the two.
    outer: Option<(DeviceArray<T>, Kernel)>,
    /// With Jacobi it holds z.
    r: DeviceArray<T>,
    /// Laid out as the product reads it.
    p: DeviceArray<T>,
    /// Where a fused product puts the new direction.
    next_p: Option<DeviceArray<T>>,
    kept: Option<Kept<T>>,
    /// Whether the last iteration has left its `update_direction` to the next.
    is_unsettled: bool,
    /// A p, and between iterations the true residual.
    q: DeviceArray<T>,
    z: Option<DeviceArray<T>>,
    /// The caller's operators take one of several vectors through these.
    single: Option<[DeviceArray<T>; 2]>,
    pq_shares: DeviceArray<T::Real>,
    shares: DeviceArray<T::Real>,
    gap_shares: DeviceArray<T::Real>,
    current: DeviceArray<Scalars<T::Real>>,
    halfway: DeviceArray<Scalars<T::Real>>,
    /// Two, so that one can be read while the other is on its way.
    snapshots: [Readback<Scalars<T::Real>>; 2],
    norm_shares: Readback<T::Real>,
}

pub(crate) fn source<T: Value>(device: &Properties, plan: &Plan) -> Source {
    Source::built_in(&[
        cl_file!("common/vector.h"),
        cl_file!("common/group.h"),
        cl_file!("common/packs.h"),
        cl_file!("sparse/scalars.h"),
        cl_file!("sparse/vectors.cl"),
        cl_file!("sparse/cg.cl"),
    ])
    .real::<T::Real>()
    .define("GROUP_SIZE", plan.group_size)
    .define("WIDTH", plan.width)
    .define("WALKS_IN_STEP", device.nvidia_capability.is_some() && plan.group_size > 1)
}

/// Applies the caller's operator to each vector of x.
fn apply<T: Value>(
    operator: &Operator<T>,
    single: &mut Option<[DeviceArray<T>; 2]>,
    x: &DeviceArray<T>,
    y: &mut DeviceArray<T>,
) -> Result<()> {
    let Some([input, output]) = single else { return operator.apply(x, y) };
    let size = input.len();
    (0..x.len()).step_by(size.max(1)).try_for_each(|first| {
        input.memory_mut().copy_range(0, x.memory(), first..first + size)?;
        operator.apply(input, output)?;
        y.memory_mut().copy_range(first, output.memory(), 0..size)
    })
}

impl<T: Value> Workspace<T> {
    pub(crate) fn new(device: &Device, system: &Loaded<T>, plan: &Plan, vectors: usize) -> Result<Self> {
        plan.check()?;
        ensure_supported!(system.routes().is_none() || !plan.fused, "plan `{plan}` needs a whole matrix");
        let (products, halo) = match &system.map {
            Map::Matrix(matrix) => {
                let roles = &[Role::Plain, Role::Direction][..1 + usize::from(plan.fused)];
                let products =
                    (Multiplier::new(device, matrix, plan, roles, vectors)?, TrueResidual::new(device, matrix, plan)?);
                (Some(products), Halo::new(device, matrix, plan, vectors)?)
            }
            Map::Operator(_) => (None, None),
        };
        ensure_supported!(
            products.is_some() || plan.storage == Storage::MatrixFree && !plan.fused && !plan.interleaved,
            "plan `{plan}` needs a matrix"
        );
        // Narrow packs are loaded as aligned, which all vectors but the first are only if the width divides them.
        let length = reals::<T>(system.size);
        let is_aligned = vectors <= 1 || plan.width * size_of::<T::Real>() > 16 || length.is_multiple_of(plan.width);
        let width = if is_aligned { plan.width } else { 1 };
        let program = device.compile(&source::<T>(device.properties(), &Plan { width, ..*plan }))?;
        // The right-hand sides then pass over the diagonal together, and all but one find it in the cache.
        let groups = if vectors > 1 && plan.group_size > 1 {
            (plan.groups * if plan.is_heavy::<T>() { 2 } else { 1 } / vectors).max(1)
        } else {
            plan.groups
        };

        let kernel = |name| program.kernel(name, plan.group_size);
        let vector = || DeviceArray::zeros(device, vectors * system.size);
        let one = || DeviceArray::zeros(device, system.size);
        let shares = |groups| DeviceArray::zeros(device, 2 * groups * vectors);
        let kept = || Kept::new(device, kernel("update_kept_directions")?, system.size, vectors);
        let outer = |_| -> Result<_> { Ok((vector()?, kernel("reorder")?)) };
        Ok(Self {
            plan: *plan,
            length: length as u32,
            grid: (groups, vectors),
            kernels: Kernels {
                update_residual: kernel("update_residual")?,
                update_direction: kernel("update_direction")?,
                update_solution: kernel("update_solution")?,
                replace_residual: kernel("replace_residual")?,
                dot_products: kernel("dot_products")?,
                subtract_from: kernel("subtract_from")?,
                measure_norm: kernel("measure_norm")?,
                update_interleaved: interleaving_kernel::<T>(device, plan, "update_interleaved")?,
            },
            pq_shares: shares(if products.is_some() { plan.groups } else { groups })?,
            products,
            halo,
            cycle: system.hierarchy.as_ref().map(|hierarchy| Cycle::new(device, hierarchy, plan)).transpose()?,
            dirichlet: DirichletKernels::new(&system.dirichlet, plan, vectors)?,
            b: vector()?,
            x: vector()?,
            outer: system.numbering.as_ref().map(outer).transpose()?,
            r: vector()?,
            p: DeviceArray::zeros(device, plan.stored_vectors(vectors) * system.size)?,
            next_p: plan.fused.then(vector).transpose()?,
            kept: plan.keeps_directions.then(kept).transpose()?,
            is_unsettled: false,
            q: vector()?,
            z: (system.custom_preconditioner().is_some() || system.hierarchy.is_some()).then(vector).transpose()?,
            single: if vectors != 1 && system.has_operators() { Some([one()?, one()?]) } else { None },
            shares: shares(groups)?,
            gap_shares: shares(groups)?,
            current: DeviceArray::zeros(device, vectors)?,
            halfway: DeviceArray::zeros(device, vectors)?,
            snapshots: [Readback::new(device, vectors)?, Readback::new(device, vectors)?],
            norm_shares: Readback::new(device, 2 * groups * vectors)?,
        })
    }

    pub(crate) fn refresh(&mut self, system: &Loaded<T>) -> Result<()> {
        self.cycle
            .iter_mut()
            .zip(&system.hierarchy)
            .try_for_each(|(cycle, hierarchy)| cycle.refresh(hierarchy, &self.plan))?;
        self.dirichlet.refresh(&system.dirichlet)?;
        match &system.map {
            Map::Matrix(matrix) => {
                self.halo.iter_mut().try_for_each(|halo| halo.refresh(matrix))?;
                pinned(&mut self.products)?.0.refresh(matrix)
            }
            Map::Operator(_) => Ok(()),
        }
    }

    /// Takes in b, and a guess for x. They have the shape of x.
    pub(crate) fn receive(
        &mut self,
        system: &Loaded<T>,
        b: &AnyInput<'_, T>,
        guess: Option<&AnyInput<'_, T>>,
    ) -> Result<()> {
        let mut receive = |input: &AnyInput<'_, T>, target: &mut DeviceArray<T>| {
            let Some(((_, kernel), numbering)) = self.outer.as_mut().zip(system.numbering.as_ref()) else {
                return input.copy_to(target.memory_mut());
            };
            input.copy_to(self.q.memory_mut())?;
            let arguments = args![target, &self.q, &numbering.inward, self.length, reals::<T>(1) as u32];
            // SAFETY: see `Workspace`; the order is one of the system's rows.
            unsafe { kernel.launch(self.grid, arguments) }
        };
        guess.map_or(Ok(()), |guess| receive(guess, &mut self.x))?;
        receive(b, &mut self.b)
    }

    /// Brings [`solution`](Self::solution) up to x.
    pub(super) fn publish(&mut self, system: &Loaded<T>) -> Result<()> {
        let Some(((outer, kernel), numbering)) = self.outer.as_mut().zip(system.numbering.as_ref()) else {
            return Ok(());
        };
        // SAFETY: as in `receive`.
        unsafe {
            kernel.launch(self.grid, args![outer, &self.x, &numbering.outward, self.length, reals::<T>(1) as u32])
        }
    }

    /// In the caller's order.
    pub(crate) fn solution(&self) -> &DeviceArray<T> {
        self.outer.as_ref().map_or(&self.x, |(outer, _)| outer)
    }

    pub(super) fn into_solution(self) -> DeviceArray<T> {
        self.outer.map_or(self.x, |(outer, _)| outer)
    }

    /// Makes b the true residual, as it is for x = 0, and returns its norms.
    pub(super) fn measure_b(&mut self, system: &Loaded<T>) -> Result<Vec<f64>> {
        self.q.assign(&self.b)?;
        self.measure_residual(system)
    }

    /// Straight after [`measure_b`](Self::measure_b), the norms of b in the free rows.
    pub(super) fn measure_free_b(&mut self, system: &Loaded<T>) -> Result<Vec<f64>> {
        self.dirichlet.clear(&system.dirichlet, Subset::All, &mut self.q)?;
        self.measure_residual(system)
    }

    /// Sets x to the boundary values in Dirichlet rows and to 0 elsewhere. Its residual is the right-hand side of the
    /// condensed system. x is put back afterwards if it `is_guess`.
    pub(super) fn lift(&mut self, system: &Loaded<T>, is_guess: bool) -> Result<Vec<Residual>> {
        if is_guess {
            self.r.assign(&self.x)?;
        }
        self.x.memory_mut().clear()?;
        self.dirichlet.relax(&system.dirichlet, &mut self.x, &self.b, None)?;
        let residuals = self.true_residuals(system)?;
        if is_guess {
            self.x.assign(&self.r)?;
        }
        Ok(residuals)
    }

    /// Solves each Dirichlet row for its own unknown.
    pub(crate) fn relax(&mut self, system: &Loaded<T>) -> Result<()> {
        self.recompute_residual(system)?;
        self.dirichlet.relax(&system.dirichlet, &mut self.x, &self.b, Some(&self.q))?;
        self.publish(system)
    }

    /// Recomputes b - A x and waits for its norms.
    pub(crate) fn true_residuals(&mut self, system: &Loaded<T>) -> Result<Vec<Residual>> {
        self.recompute_residual(system)?;
        let whole = self.measure_residual(system)?;
        self.dirichlet.discard_rounding(&system.dirichlet, &mut self.q, &self.x)?;
        let judged = if system.dirichlet.is_some() { self.measure_residual(system)? } else { whole.clone() };
        Ok(whole.into_iter().zip(judged).map(|(whole, judged)| Residual { whole, judged }).collect())
    }

    /// Queues b - A x.
    fn recompute_residual(&mut self, system: &Loaded<T>) -> Result<()> {
        match &system.map {
            Map::Matrix(matrix) => {
                let Self { halo, x, b, q, .. } = self;
                halo.iter_mut().try_for_each(|halo| halo.send(matrix, x, 1))?;
                pinned(&mut self.products)?.1.launch(self.grid.0, matrix, x, b, q)?;
                halo.iter_mut().try_for_each(|halo| halo.complete_residual(matrix, x, b, q))
            }
            Map::Operator(operator) => {
                apply(operator, &mut self.single, &self.x, &mut self.q)?;
                // SAFETY: see `Workspace`.
                unsafe { self.kernels.subtract_from.launch(self.grid, args![&mut self.q, &self.b, self.length]) }
            }
        }
    }

    /// Waits for the norms of the true residuals.
    fn measure_residual(&mut self, system: &Loaded<T>) -> Result<Vec<f64>> {
        let arguments = args![&mut self.gap_shares, &self.q, self.length, scratch::<T>(&self.plan)];
        // SAFETY: see `Workspace`.
        unsafe { self.kernels.measure_norm.launch(self.grid, arguments) }?;
        self.norm_shares.start(&self.gap_shares)?;
        let norm = |shares: &[T::Real]| {
            shares.chunks_exact(2).map(|share| share[0].into() * f64::sqrt(share[1].into())).fold(0.0, f64::hypot)
        };
        let norms: Vec<f64> = self.norm_shares.wait()?.chunks_exact(2 * self.grid.0).map(norm).collect();
        match system.routes() {
            Some(routes) => routes.whole_norms(&norms),
            None => Ok(norms),
        }
    }

    /// Begins anew from the true residuals.
    pub(crate) fn restart(&mut self, system: &Loaded<T>, scalars: &[Scalars<T::Real>]) -> Result<()> {
        self.is_unsettled = false;
        self.kept.iter_mut().for_each(Kept::clear);
        self.halfway.assign(scalars)?;
        self.replace_residual(system)?;
        self.update_direction(Ending::Restart)
    }

    /// Queues one iteration, which takes the true residual for its own if it `replaces`. Its last step may wait for the
    /// next iteration, or for [`settle`](Self::settle).
    pub(crate) fn iterate(&mut self, system: &Loaded<T>, replaces: bool) -> Result<()> {
        if self.kept.is_some() && std::mem::take(&mut self.is_unsettled) {
            self.update_kept_directions(replaces)?;
        }
        self.multiply(system)?;
        self.dirichlet.clear(&system.dirichlet, Subset::HeldPenalties, &mut self.q)?;
        system.routes().map_or(Ok(()), |routes| routes.sum_shares(&mut [&mut self.pq_shares], self.grid.1))?;
        let pq_count = (self.pq_shares.len() / (2 * self.grid.1)) as u32;
        let arguments = args![
            &mut self.r,
            &self.q,
            system.jacobi.as_ref(),
            self.length,
            &mut self.shares,
            &self.pq_shares,
            pq_count,
            &mut self.halfway,
            &self.current,
            scratch::<T>(&self.plan),
        ];
        // SAFETY: see `Workspace`; the diagonal has `length` reals too.
        unsafe { self.kernels.update_residual.launch(self.grid, arguments) }?;
        if !replaces {
            self.precondition(system)?;
            system.routes().map_or(Ok(()), |routes| routes.sum_shares(&mut [&mut self.shares], self.grid.1))?;
            self.is_unsettled = true;
            return if self.plan.fused || self.kept.is_some() { Ok(()) } else { self.settle() };
        }
        self.update_direction(Ending::Unfinished)?;
        self.recompute_residual(system)?;
        self.dirichlet.discard_rounding(&system.dirichlet, &mut self.q, &self.x)?;
        self.replace_residual(system)?;
        self.update_direction(Ending::Replaced)
    }

    /// Completes the last iteration.
    pub(super) fn settle(&mut self) -> Result<()> {
        match std::mem::take(&mut self.is_unsettled) {
            true if self.kept.is_some() => self.update_kept_directions(true),
            true => self.update_direction(Ending::Plain),
            false => Ok(()),
        }
    }

    fn update_kept_directions(&mut self, must_move: bool) -> Result<()> {
        let Self { kept: Some(kept), p, x, shares, current, halfway, length, .. } = self else { return Ok(()) };
        let z = self.z.as_ref().unwrap_or(&self.r);
        let rest = args![z, *length, &*shares, current, &*halfway, scratch::<T>(&self.plan)];
        // SAFETY: see `Workspace`.
        unsafe { kept.advance(self.grid, must_move, [p, x], rest) }
    }

    /// q = A p, with the shares of p . q.
    fn multiply(&mut self, system: &Loaded<T>) -> Result<()> {
        let Self { q, pq_shares, current, .. } = self;
        let p = self.kept.as_mut().and_then(Kept::present).unwrap_or(&mut self.p);
        let matrix = match &system.map {
            Map::Matrix(matrix) => matrix,
            Map::Operator(operator) => {
                apply(operator, &mut self.single, p, q)?;
                // SAFETY: see `Workspace`.
                return unsafe {
                    self.kernels
                        .dot_products
                        .launch(self.grid, args![pq_shares, &*p, &*q, self.length, scratch::<T>(&self.plan)])
                };
            }
        };
        let multiplier = &mut pinned(&mut self.products)?.0;
        let Some(next) = self.next_p.as_mut().filter(|_| std::mem::take(&mut self.is_unsettled)) else {
            let together = self.plan.side_by_side();
            self.halo.iter_mut().try_for_each(|halo| halo.send(matrix, p, together))?;
            // SAFETY: see `Workspace`.
            unsafe {
                multiplier.launch(Role::Plain, matrix, p.memory(), q.memory_mut(), args![&mut *pq_shares, &*current])
            }?;
            return self.halo.as_mut().map_or(Ok(()), |halo| halo.add(matrix, (p, together), 1.0, q, Some(pq_shares)));
        };
        let z = self.z.as_ref().unwrap_or(&self.r).memory();
        let rest =
            args![pq_shares, &mut *next, &*p, &mut self.x, &self.shares, self.grid.0 as u32, current, &self.halfway];
        // SAFETY: see `Workspace`.
        unsafe { multiplier.launch(Role::Direction, matrix, z, q.memory_mut(), rest) }?;
        std::mem::swap(p, next);
        Ok(())
    }

    fn replace_residual(&mut self, system: &Loaded<T>) -> Result<()> {
        self.dirichlet.clear(&system.dirichlet, Subset::Held, &mut self.q)?;
        let arguments = args![
            &mut self.r,
            &self.q,
            system.jacobi.as_ref(),
            self.length,
            &mut self.shares,
            &mut self.gap_shares,
            &self.halfway,
            scratch::<T>(&self.plan),
        ];
        // SAFETY: see `Workspace`; the diagonal has `length` reals too.
        unsafe { self.kernels.replace_residual.launch(self.grid, arguments) }?;
        self.precondition(system)?;
        let shares = &mut [&mut self.shares, &mut self.gap_shares];
        system.routes().map_or(Ok(()), |routes| routes.sum_shares(shares, self.grid.1))
    }

    /// Makes z, where that is stored, and the shares of r . z.
    fn precondition(&mut self, system: &Loaded<T>) -> Result<()> {
        let Some(z) = &mut self.z else { return Ok(()) };
        if let Some(operator) = system.custom_preconditioner() {
            apply(operator, &mut self.single, &self.r, z)?;
            self.dirichlet.clear(&system.dirichlet, Subset::Held, z)?;
        }
        for (cycle, hierarchy) in self.cycle.iter_mut().zip(&system.hierarchy) {
            cycle.apply(hierarchy, system.diagonal.balance, &self.halfway, &self.r, z)?;
        }
        // SAFETY: see `Workspace`.
        unsafe {
            self.kernels
                .dot_products
                .launch(self.grid, args![&mut self.shares, &self.r, &*z, self.length, scratch::<T>(&self.plan)])
        }
    }

    fn update_direction(&mut self, ending: Ending) -> Result<()> {
        let Self { kernels, p, shares, current, halfway, length, grid, .. } = self;
        let x = matches!(ending, Ending::Plain | Ending::Unfinished).then_some(&mut self.x);
        let z = (ending != Ending::Unfinished).then_some(self.z.as_ref().unwrap_or(&self.r));
        let gaps = (ending == Ending::Replaced).then_some(&self.gap_shares);
        // SAFETY: see `Workspace`; an interleaved p holds whole sets.
        unsafe {
            if let (Some(kernel), Some((multiplier, _))) = (&mut kernels.update_interleaved, &self.products) {
                let [size, vectors, share_count] = [*length as usize / reals::<T>(1), grid.1, grid.0].map(|n| n as u32);
                let arguments = args![p, x, z, size, vectors, &*shares, gaps, share_count, current, &*halfway];
                kernel.launch(multiplier.grid(), arguments)
            } else if z.is_none() {
                kernels.update_solution.launch(*grid, args![x, &*p, *length, &*halfway])
            } else {
                let arguments = args![p, x, z, *length, &*shares, gaps, current, &*halfway, scratch::<T>(&self.plan)];
                kernels.update_direction.launch(*grid, arguments)
            }
        }
    }

    /// Asks for the scalars as they will be after the work queued so far. Numbers of equal parity share a place.
    pub(super) fn request_snapshot(&mut self, number: usize) -> Result<()> {
        self.snapshots[number % 2].start(&self.current)
    }

    pub(super) fn await_snapshot(&mut self, number: usize) -> Result<&[Scalars<T::Real>]> {
        self.snapshots[number % 2].wait()
    }
}

fn pinned<P>(products: &mut Option<P>) -> Result<&mut P> {
    products.as_mut().ok_or_else(|| invalid!("the solver was pinned without a matrix"))
}
