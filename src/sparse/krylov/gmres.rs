//! The iteration of flexible restarted GMRES (Saad and Schultz, 1986; Saad, 1993). Its kernels are in
//! `cl/sparse/gmres.cl` and `cl/sparse/hessenberg.cl`.

use super::dirichlet::Subset;
use super::iteration::Iteration;
use super::loaded::Loaded;
use super::preconditioner::Scaling;
use super::workspace::Workspace;
use crate::driver::{Kernel, reals};
use crate::sparse::product::scalars::Scalars;
use crate::{DeviceArray, Real, Result, Value};

/// The reals of the basis vectors that a work-item projects on at once. Their sums and loads take a GPU's registers.
const CHUNK_REALS: usize = 8;
/// So many work-items of that kernel fit on a GPU's compute unit.
const ITEMS_PER_UNIT: usize = 512;
/// Basis vectors lie an odd multiple of this many reals apart: aligned, but not all in the same sets of a cache.
const ALIGNMENT: usize = 32;

/// The most reals that a step's all-reduce has for each right-hand side.
#[cfg(feature = "mpi")]
pub(super) fn sums_per_vector<T: Value>(restart: usize) -> usize {
    reals::<T>(restart).saturating_mul(2)
}

/// The workspace's r holds the preconditioner's input.
pub(super) struct Gmres<T: Value> {
    /// The steps in a cycle, and those done in the present one.
    restart: usize,
    steps: usize,
    /// Whether the last step, or the start of the cycle, awaits its rotation.
    is_pending: bool,
    stride: u32,
    basis: DeviceArray<T::Real>,
    /// The preconditioner's results, unless it is Jacobi or none.
    directions: Option<DeviceArray<T::Real>>,
    /// x at the start of the cycle.
    origin: DeviceArray<T>,
    /// `Hessenberg` of `cl/sparse/hessenberg.cl`.
    small: DeviceArray<T>,
    columns: DeviceArray<u32>,
    /// The work-groups that a projection may have.
    projecting_groups: usize,
    projection_sums: DeviceArray<T::Real>,
    norm_sums: DeviceArray<T::Real>,
    scalars: DeviceArray<Scalars<T::Real>>,
    start: Kernel,
    project: Kernel,
    column: Kernel,
    orthogonalise: Kernel,
    solve: Kernel,
    update_solution: Kernel,
}

fn chunk<T: Value>() -> usize {
    CHUNK_REALS / reals::<T>(1)
}

impl<T: Value> Gmres<T> {
    pub(super) fn new(work: &mut Workspace<T>, restart: usize) -> Result<Self> {
        work.operator.prepare_plain_vectors()?;
        let (layout, device, vectors) = (&work.layout, &work.layout.device, work.layout.vectors);
        let stride = ((layout.length as usize).div_ceil(ALIGNMENT) | 1) * ALIGNMENT;
        let basis = || DeviceArray::uninit(device, stride.saturating_mul(restart).saturating_mul(vectors));
        let (basis, directions) = (basis()?, work.preconditioner.output().map(|_| basis()).transpose()?);
        let source = layout.source_with_numbers::<T>(&[cl_file!("sparse/hessenberg.cl"), cl_file!("sparse/gmres.cl")]);
        let names = [
            "gmres_start",
            "gmres_project",
            "gmres_column",
            "gmres_orthogonalise",
            "gmres_solve",
            "gmres_update_solution",
        ];
        let source = source.define("IS_NVIDIA", device.properties().nvidia_capability.is_some());
        let [start, project, column, orthogonalise, solve, update_solution] =
            layout.kernels(source.define("CHUNK", chunk::<T>()), names)?;
        let resident = device.properties().compute_units * ITEMS_PER_UNIT / layout.plan.group_size;
        let projecting_groups = layout.groups.min(resident / vectors.max(1)).max(1);
        let small = restart.saturating_mul(3 * restart + 9).saturating_add(5).saturating_mul(vectors);
        Ok(Self {
            restart,
            steps: 0,
            is_pending: false,
            stride: stride as u32,
            basis,
            directions,
            origin: layout.vector()?,
            small: DeviceArray::zeros(device, small)?,
            columns: layout.scalars()?,
            projecting_groups,
            projection_sums: layout.partial_sums::<T>(reals::<T>(restart).max(CHUNK_REALS * projecting_groups))?,
            norm_sums: layout.partial_sums::<T>(layout.groups)?,
            scalars: layout.scalars()?,
            start,
            project,
            column,
            orthogonalise,
            solve,
            update_solution,
        })
    }

    /// Begins a cycle from the true residual in q.
    fn start(&mut self, work: &mut Workspace<T>, system: &Loaded<T>) -> Result<()> {
        let Workspace { layout, operator, x, r, q, .. } = work;
        operator.dirichlet.clear(system, Subset::Fixed, q)?;
        let (inverse, factor) = (system.inverse_diagonal.as_ref(), T::Real::from_f64(Scaling::of(system).factor));
        let arrays: &[_] = args![&mut self.basis, &mut self.origin, &*x, &*q, &mut self.norm_sums, r, inverse, factor];
        let sizes = args![self.restart as u32, self.stride, &self.scalars, layout.length, layout.plan.scratch::<T>()];
        // SAFETY: see `Layout`; the inverse diagonal has `length` reals too, and a basis vector no fewer.
        unsafe { layout.launch(&mut self.start, &[arrays, sizes].concat()) }?;
        (self.steps, self.is_pending) = (0, true);
        work.inner_product.all_reduce(&mut [&mut self.norm_sums])
    }

    /// Makes the Hessenberg matrix's next column from q.
    fn project(&mut self, work: &Workspace<T>, system: &Loaded<T>) -> Result<()> {
        let (layout, chunks) = (&work.layout, self.steps.div_ceil(chunk::<T>()));
        let parts = (self.projecting_groups / chunks).max(1);
        let [count, restart] = [self.steps, self.restart].map(|size| size as u32);
        let arrays: &[_] = args![&mut self.projection_sums, &self.basis, &work.q, count, chunks as u32, restart];
        let sizes = args![self.stride, &self.scalars, layout.length, layout.plan.scratch::<T>()];
        // SAFETY: the basis has that many vectors, and there are sums for a whole chunk in each work-group.
        unsafe { self.project.launch((chunks * parts, layout.vectors), &[arrays, sizes].concat()) }?;
        work.inner_product.all_reduce_several(&mut self.projection_sums, reals::<T>(self.steps), parts)?;
        self.column(work, system, self.steps - 1, parts)
    }

    /// Queues any pending rotation. Unless `parts` is 0, it then makes the `newest` basis vector's column from
    /// projections that have so many partial sums.
    fn column(&mut self, work: &Workspace<T>, system: &Loaded<T>, newest: usize, parts: usize) -> Result<()> {
        let (layout, unit) = (&work.layout, T::Real::from_f64(Scaling::of(system).norm));
        let [groups, parts, newest, restart] = [layout.groups, parts, newest, self.restart].map(|size| size as u32);
        let is_pending = u32::from(std::mem::take(&mut self.is_pending));
        let last: &[_] = args![&mut self.small, &mut self.columns, &self.norm_sums, groups, is_pending];
        let next = args![&mut self.projection_sums, parts, newest, restart, unit];
        let rest = args![&mut self.scalars, layout.plan.scratch::<T>()];
        // SAFETY: see `Layout`; the projections were just written, and a cycle has no more steps than `small` holds.
        unsafe { self.column.launch((1, layout.vectors), &[last, next, rest].concat()) }
    }
}

impl<T: Value> Iteration<T> for Gmres<T> {
    fn restart(&mut self, work: &mut Workspace<T>, system: &Loaded<T>, scalars: &[Scalars<T::Real>]) -> Result<()> {
        self.scalars.assign(scalars)?;
        self.columns.memory_mut().clear()?;
        self.start(work, system)
    }

    fn iterate(&mut self, work: &mut Workspace<T>, system: &Loaded<T>, _: bool) -> Result<()> {
        if self.steps == self.restart {
            self.complete(work, system)?;
            self.update_solution(work, system)?;
            work.true_residual(system)?;
            self.start(work, system)?;
        }
        self.steps += 1;
        let Scaling { norm, factor } = Scaling::of(system);
        let [unit, factor] = [norm, factor].map(T::Real::from_f64);
        work.preconditioner.apply(system, &work.r, &self.scalars)?;
        work.operator.multiply(system, &mut work.q, work.preconditioner.z(&work.r), None, Some(&self.scalars))?;
        self.project(work, system)?;

        let (layout, z, inverse) = (&work.layout, work.preconditioner.output(), system.inverse_diagonal.as_ref());
        let arrays: &[_] =
            args![&mut self.basis, self.directions.as_mut(), &work.q, z, &mut self.small, &mut self.norm_sums];
        let inputs = args![&mut work.r, inverse, factor, self.steps as u32, self.restart as u32, self.stride, unit];
        let sizes = args![&self.scalars, layout.length, layout.plan.scratch::<T>()];
        // SAFETY: as in `start`; there are directions if there is a z.
        unsafe { layout.launch(&mut self.orthogonalise, &[arrays, inputs, sizes].concat()) }?;
        self.is_pending = true;
        work.inner_product.all_reduce(&mut [&mut self.norm_sums])
    }

    fn complete(&mut self, work: &mut Workspace<T>, system: &Loaded<T>) -> Result<()> {
        if self.is_pending { self.column(work, system, self.steps, 0) } else { Ok(()) }
    }

    fn update_solution(&mut self, work: &mut Workspace<T>, system: &Loaded<T>) -> Result<()> {
        let (layout, restart) = (&work.layout, self.restart as u32);
        // SAFETY: `columns` counts steps of this cycle.
        unsafe {
            self.solve.launch((1, layout.vectors), args![&mut self.small, &self.columns, restart, &self.scalars])
        }?;
        let (inverse, factor) = (system.inverse_diagonal.as_ref(), T::Real::from_f64(Scaling::of(system).factor));
        let basis = self.directions.as_ref().unwrap_or(&self.basis);
        let arrays: &[_] = args![&mut work.x, &self.origin, basis, &mut self.small, &self.columns, inverse, factor];
        let sizes = args![restart, self.stride, &self.scalars, layout.length];
        // SAFETY: as above, and see `Layout`.
        unsafe { layout.launch(&mut self.update_solution, &[arrays, sizes].concat()) }
    }

    fn scalars(&self) -> &DeviceArray<Scalars<T::Real>> {
        &self.scalars
    }
}
