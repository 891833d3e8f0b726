//! Conjugate gradient on `Base`.

use std::marker::PhantomData;

use ndarray::{Dimension, Ix2};

use super::iteration::{Iteration, KERNELS};
use crate::base::Permit;
use crate::driver::{AnyInput, Sealed, Source};
use crate::error::Report;
use crate::sparse::krylov::layout::{self, Layout};
use crate::sparse::krylov::loaded::Loaded;
use crate::sparse::krylov::options::Options;
use crate::sparse::krylov::steps::Steps;
use crate::sparse::krylov::system::{Needs, System};
use crate::sparse::krylov::workspace::Workspace;
use crate::sparse::product::plan::{Plan, Shape};
use crate::sparse::product::planner::{self, Problem};
use crate::{
    Algorithm, ArrayInput, ArrayOutput, Base, Device, DeviceArray, DeviceView, Error, Pinned, Properties, Resident,
    Result, Value,
};

/// Solves A x = b in one call. A failure carries the [last iterate](crate::error::Failure::last_iterate).
pub fn solve<'a, T: Value>(
    device: &Device,
    system: impl Into<System<'a, T>>,
    b: impl Into<ArrayInput<'a, T>>,
    options: Options<'a, T>,
) -> Result<Solution<Vec<T>>> {
    let Solution { x, report } = Base::new(device, ConjugateGradient::new())?.load(system)?.run(b, options)?;
    Ok(Solution { x: x.to_vec()?, report })
}

/// Preconditioned conjugate gradient. Its operand is a [`System`], and `update` takes one with the same pattern and
/// kind of preconditioner; multigrid keeps its aggregates while the same rows are Dirichlet rows.
///
/// The matrix must be Hermitian and positive or negative definite, or semidefinite with b in its range. Dirichlet rows
/// are exempt: multiples of rows of the identity, whose columns may be kept, and rows with a penalty on the diagonal.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ConjugateGradient<T: Value = f64>(PhantomData<T>);

impl<T: Value> ConjugateGradient<T> {
    /// The solver.
    pub fn new() -> Self {
        Self(PhantomData)
    }
}

/// A solved system.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Solution<X> {
    /// The solution: a `Vec`, or a [`DeviceArray`].
    pub x: X,
    /// The iterations and the residual.
    pub report: Report,
}

/// The size of one of multigrid's matrices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Level {
    /// Its rows.
    pub rows: usize,
    /// Its stored entries.
    pub entries: usize,
}

impl<T: Value> Base<Resident<ConjugateGradient<T>>> {
    /// Solves A x = b. A failure carries the [last iterate](crate::error::Failure::last_iterate).
    pub fn run<'a>(
        &self,
        b: impl Into<ArrayInput<'a, T>>,
        options: Options<'a, T>,
    ) -> Result<Solution<DeviceArray<T>>> {
        let mut pinned = self.pin(Shape::vector())?;
        let mut result = pinned.run(b, options);
        if let Err(Error::NotConverged(failure) | Error::Breakdown(failure)) = &mut result {
            failure.keep_iterate(pinned.solution().to_vec()?);
        }
        Ok(Solution { report: result?, x: pinned.state.workspace.work.into_solution() })
    }

    /// The levels of multigrid, the finest first; none for another preconditioner.
    pub fn levels(&self) -> Vec<Level> {
        levels_of(&self.state.loaded)
    }
}

fn levels_of<T: Value>(loaded: &Loaded<T>) -> Vec<Level> {
    let sizes = loaded.hierarchy.iter().flat_map(|hierarchy| &hierarchy.sizes);
    sizes.map(|&(rows, entries)| Level { rows, entries }).collect()
}

impl<T: Value> Base<Pinned<ConjugateGradient<T>>> {
    /// Solves A x = b. Whether it succeeds or not, [`solution`](Self::solution) then has the last iterate.
    pub fn run<'a>(&mut self, b: impl Into<ArrayInput<'a, T>>, options: Options<'a, T>) -> Result<Report> {
        Ok(self.launch((b.into().into_dyn(), options))?.swap_remove(0))
    }

    /// Solves A x = b for each row of `b`, on a solver pinned to [`Shape::vectors`]. Each converges or fails on its
    /// own, and a failure has the [reports](crate::error::Failure::reports) of all.
    pub fn run_many<'a>(
        &mut self,
        b: impl Into<ArrayInput<'a, T, Ix2>>,
        options: Options<'a, T>,
    ) -> Result<Vec<Report>> {
        self.launch((b.into().into_dyn(), options))
    }

    /// Solves A x = b into the caller's array, which has the shape of b: one axis, or two for one right-hand side a
    /// row. There is a report for each. If the solve fails, x is unchanged and [`solution`](Self::solution) has the
    /// last iterate.
    pub fn run_into<'a, D: Dimension + 'a>(
        &mut self,
        b: impl Into<ArrayInput<'a, T, D>>,
        options: Options<'a, T>,
        x: &mut impl ArrayOutput<T, D>,
    ) -> Result<Vec<Report>> {
        let (b, x) = (b.into(), x.view_mut());
        x.ensure_output(self.device(), b.shape())?;
        let reports = self.launch((b.into_dyn(), options))?;
        x.memory.copy_range(0, self.solution().memory(), 0..self.solution().len()).map(|()| reports)
    }

    /// Begins a solve that the caller takes one iteration at a time.
    pub fn start<'a>(&mut self, b: impl Into<ArrayInput<'a, T>>, options: Options<'a, T>) -> Result<Steps<'_, 'a, T>> {
        let Pinned { resident, problem, workspace: Solver { work, iteration }, .. } = &mut self.state;
        Steps::new(&resident.loaded, problem, (work, iteration), b.into().into_dyn(), options)
    }

    /// The levels of multigrid, the finest first; none for another preconditioner.
    pub fn levels(&self) -> Vec<Level> {
        levels_of(&self.state.resident.loaded)
    }

    #[cfg(feature = "mpi")]
    pub(crate) fn vectors(&self) -> usize {
        self.state.problem.vectors
    }

    /// `update` for one rank's rows. `agree` makes a failure on any rank a failure on all. No rank changes until all
    /// have passed their checks, and if a device fails after that, no rank solves until an update succeeds.
    #[cfg(feature = "mpi")]
    pub(crate) fn update_together(
        &mut self,
        system: System<'_, T>,
        agree: impl Fn(Result<()>) -> Result<()>,
    ) -> Result<()> {
        use std::sync::Arc;

        let Pinned { resident: Resident { loaded, .. }, workspace, .. } = &mut self.state;
        let mut update = None;
        agree(loaded.prepare(system).and_then(|prepared| {
            update = Some(prepared);
            if Arc::get_mut(loaded).is_none() {
                *loaded = Arc::new(loaded.try_clone()?);
            }
            Ok(())
        }))?;
        let (Some(loaded), Some(update)) = (Arc::get_mut(loaded), update) else {
            return agree(Err(invalid!("the solver's matrix is shared")));
        };
        let result = agree(loaded.overwrite(update).and_then(|()| workspace.work.refresh(loaded)));
        loaded.is_half_updated = result.is_err();
        result
    }

    /// The last solve's solution or last iterate; zeros before the first. Several lie one after the other.
    pub fn solution(&self) -> &DeviceArray<T> {
        self.state.workspace.work.solution()
    }

    /// The same with one row for each right-hand side.
    pub fn solutions(&self) -> Result<DeviceView<'_, T, Ix2>> {
        self.solution().view().reshape((self.state.problem.vectors, self.state.resident.loaded.size))
    }
}

pub struct Solver<T: Value> {
    work: Workspace<T>,
    iteration: Iteration<T>,
}

impl<T: Value> Sealed for ConjugateGradient<T> {}

impl<T: Value> Algorithm for ConjugateGradient<T> {
    type Operand<'a> = System<'a, T>;
    type Shape<'a> = Shape;
    type Plan = Plan;
    type Loaded = Loaded<T>;
    type Problem = Problem;
    type Workspace = Solver<T>;
    type Input<'a> = (AnyInput<'a, T>, Options<'a, T>);
    type Output<'w> = Vec<Report>;

    fn source(&self, device: &Properties) -> Result<Source> {
        Ok(layout::source::<T>(device, &planner::general::<T>(device), KERNELS))
    }

    fn upload(&self, device: &Device, system: System<'_, T>) -> Result<Loaded<T>> {
        Loaded::new(device, system, Needs { hermitian: true, inverse_diagonal: false })
    }

    fn overwrite(&self, loaded: &mut Loaded<T>, system: System<'_, T>) -> Result<()> {
        loaded.overwrite(loaded.prepare(system)?)
    }

    fn duplicate(&self, loaded: &Loaded<T>) -> Result<Loaded<T>> {
        loaded.try_clone()
    }

    fn problem(&self, loaded: &Loaded<T>, shape: Shape) -> Result<Problem> {
        let Some(matrix) = loaded.matrix() else { return Problem::matrix_free(loaded.size, shape) };
        let mut problem = Problem::of(matrix.pattern(), shape)?;
        problem.is_split = matrix.border().is_some();
        Ok(problem)
    }

    fn plans(&self, device: &Properties, problem: &Problem) -> Vec<Plan> {
        planner::candidates::<T>(device, problem)
    }

    fn workspace(
        &self,
        _: Permit,
        device: &Device,
        loaded: &Loaded<T>,
        problem: &Problem,
        plan: &Plan,
    ) -> Result<Solver<T>> {
        let work = Workspace::new(Layout::new::<T>(device, plan, loaded.size, problem.vectors, KERNELS)?, loaded)?;
        Ok(Solver { iteration: Iteration::new(&work)?, work })
    }

    fn refresh(&self, loaded: &Loaded<T>, _: &Problem, solver: &mut Solver<T>) -> Result<()> {
        solver.work.refresh(loaded)
    }

    fn launch(
        &self,
        loaded: &Loaded<T>,
        problem: &Problem,
        Solver { work, iteration }: &mut Solver<T>,
        (b, options): Self::Input<'_>,
    ) -> Result<Vec<Report>> {
        Steps::new(loaded, problem, (work, iteration), b, options)?.finish_all()
    }
}
