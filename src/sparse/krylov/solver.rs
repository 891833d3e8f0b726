//! The Krylov solvers on `Base`.

use std::marker::PhantomData;

use ndarray::{Dimension, Ix2};

use super::layout::{self, Layout};
use super::loaded::Loaded;
use super::methods::{Methods, Settings};
use super::options::Options;
use super::steps::Steps;
use super::system::System;
use super::workspace::Workspace;
use crate::base::Permit;
use crate::driver::{AnyInput, Sealed, Source};
use crate::error::{Method, Report};
use crate::sparse::product::plan::{Plan, Shape};
use crate::sparse::product::planner::{self, Problem};
use crate::{
    Algorithm, ArrayInput, ArrayOutput, Base, Device, DeviceArray, DeviceView, Error, Pinned, Properties, Resident,
    Result, Value,
};

/// Solves A x = b by conjugate gradient in one call. A failure carries the [best
/// iterate](crate::error::Failure::last_iterate).
pub fn solve<'a, T: Value>(
    device: &Device,
    system: impl Into<System<'a, T>>,
    b: impl Into<ArrayInput<'a, T>>,
    options: Options<'a, T>,
) -> Result<Solution<Vec<T>>> {
    let Solution { x, report } = Base::new(device, ConjugateGradient::new())?.load(system)?.run(b, options)?;
    Ok(Solution { x: x.to_vec()?, report })
}

/// A preconditioned Krylov solver: [`Solver`], which takes `ANY` method, or [`ConjugateGradient`].
///
/// Its operand is a [`System`], and `update` takes one with the same pattern and kind of preconditioner; multigrid
/// keeps the levels that still fit. Dirichlet rows are multiples of rows of the identity, whose
/// columns may be kept, and rows with a penalty on the diagonal. They are exempt from what a method needs of the
/// matrix.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Krylov<T: Value, const ANY: bool> {
    settings: Settings,
    value: PhantomData<T>,
}

/// The solver for any square system. By default it chooses its [`Method`] from the matrix.
pub type Solver<T = f64> = Krylov<T, true>;

/// Conjugate gradient alone. The matrix must be Hermitian and positive or negative definite, or semidefinite with b in
/// its range.
pub type ConjugateGradient<T = f64> = Krylov<T, false>;

impl<T: Value, const ANY: bool> Default for Krylov<T, ANY> {
    fn default() -> Self {
        let method = if ANY { Method::Auto } else { Method::Cg };
        Self { settings: Settings { method, restart: 30 }, value: PhantomData }
    }
}

impl<T: Value, const ANY: bool> Krylov<T, ANY> {
    /// The solver, with its default settings.
    pub fn new() -> Self {
        Self::default()
    }
}

#[cfg(feature = "mpi")]
impl<T: Value, const ANY: bool> Krylov<T, ANY> {
    pub(crate) fn needs(&self) -> super::system::Needs {
        self.settings.needs()
    }
}

impl<T: Value> Solver<T> {
    /// Sets the method. The default is [`Method::Auto`].
    #[must_use]
    pub fn method(self, method: Method) -> Self {
        Self { settings: Settings { method, ..self.settings }, ..self }
    }

    /// Sets the steps after which GMRES restarts. The default is 30. Each takes a vector of memory, or two with a
    /// preconditioner other than Jacobi.
    #[must_use]
    pub fn restart(self, restart: usize) -> Self {
        Self { settings: Settings { restart, ..self.settings }, ..self }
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

impl<T: Value, const ANY: bool> Base<Resident<Krylov<T, ANY>>> {
    /// Solves A x = b. A failure carries the [best iterate](crate::error::Failure::last_iterate).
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

impl<T: Value, const ANY: bool> Base<Pinned<Krylov<T, ANY>>> {
    /// Solves A x = b. Whether it succeeds or not, [`solution`](Self::solution) then has the best iterate.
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
    /// best iterate.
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
        let Pinned { resident, problem, workspace: Prepared { work, methods }, .. } = &mut self.state;
        Steps::new(&resident.loaded, problem, (work, methods), b.into().into_dyn(), options)
    }

    /// The levels of multigrid, the finest first; none for another preconditioner.
    pub fn levels(&self) -> Vec<Level> {
        levels_of(&self.state.resident.loaded)
    }

    /// The most values in one all-reduce of a solve.
    #[cfg(feature = "mpi")]
    pub(crate) fn most_sums(&self) -> usize {
        let Resident { algorithm, loaded } = &self.state.resident;
        algorithm.settings.sums_per_vector(loaded) * self.state.problem.vectors.max(1)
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
        let result = agree(loaded.overwrite(update).and_then(|()| workspace.refresh(loaded)));
        loaded.is_half_updated = result.is_err();
        result
    }

    /// The last solve's solution or best iterate; zeros before the first. Several lie one after the other.
    pub fn solution(&self) -> &DeviceArray<T> {
        self.state.workspace.work.solution()
    }

    /// The same with one row for each right-hand side.
    pub fn solutions(&self) -> Result<DeviceView<'_, T, Ix2>> {
        self.solution().view().reshape((self.state.problem.vectors, self.state.resident.loaded.size))
    }
}

pub struct Prepared<T: Value> {
    work: Workspace<T>,
    methods: Methods<T>,
}

impl<T: Value> Prepared<T> {
    fn refresh(&mut self, system: &Loaded<T>) -> Result<()> {
        self.methods.operators_are_hermitian = None;
        self.work.refresh(system)
    }
}

impl<T: Value, const ANY: bool> Sealed for Krylov<T, ANY> {}

impl<T: Value, const ANY: bool> Algorithm for Krylov<T, ANY> {
    type Operand<'a> = System<'a, T>;
    type Shape<'a> = Shape;
    type Plan = Plan;
    type Loaded = Loaded<T>;
    type Problem = Problem;
    type Workspace = Prepared<T>;
    type Input<'a> = (AnyInput<'a, T>, Options<'a, T>);
    type Output<'w> = Vec<Report>;

    fn source(&self, device: &Properties) -> Result<Source> {
        ensure_input!(self.settings.restart > 0, "GMRES cannot restart after 0 steps");
        Ok(layout::general_source::<T>(device, &planner::general::<T>(device)))
    }

    fn upload(&self, device: &Device, system: System<'_, T>) -> Result<Loaded<T>> {
        Loaded::new(device, system, self.settings.needs())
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
        let has_cg = matches!(self.settings.method, Method::Auto | Method::Cg);
        let own = |plan: Plan| if has_cg { plan } else { Plan { fused: false, keeps_directions: false, ..plan } };
        planner::candidates::<T>(device, problem).into_iter().map(own).collect()
    }

    fn workspace(
        &self,
        _: Permit,
        device: &Device,
        loaded: &Loaded<T>,
        problem: &Problem,
        plan: &Plan,
    ) -> Result<Prepared<T>> {
        let mut work = Workspace::new(Layout::new::<T>(device, plan, loaded.size, problem.vectors)?, loaded)?;
        Ok(Prepared { methods: Methods::new(self.settings, &mut work, loaded)?, work })
    }

    fn refresh(&self, loaded: &Loaded<T>, _: &Problem, solver: &mut Prepared<T>) -> Result<()> {
        solver.refresh(loaded)
    }

    fn launch(
        &self,
        loaded: &Loaded<T>,
        problem: &Problem,
        Prepared { work, methods }: &mut Prepared<T>,
        (b, options): Self::Input<'_>,
    ) -> Result<Vec<Report>> {
        Steps::new(loaded, problem, (work, methods), b, options)?.finish_all()
    }
}
