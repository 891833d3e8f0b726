//! The Krylov solvers, split by rows.

use std::ops::ControlFlow;
use std::sync::Arc;

use ndarray::Ix2;

use super::checks::{ensure_coupling_is_finite, find_asymmetry};
use super::cluster::Cluster;
use super::matrix::SplitMatrix;
use super::state::{Distributed, Divisible};
use crate::driver::AnyInput;
use crate::error::Report;
use crate::sparse::{Krylov, Level, Needs, Options, Preconditioner, Shape, System};
use crate::{ArrayInput, Compiled, DeviceArray, DeviceView, Pinned, Resident, Result, Value};

/// What a distributed solver loads. `load` also takes a reference to a matrix alone.
#[derive(Clone, Debug)]
pub struct SplitSystem<'a, T: Value> {
    matrix: &'a SplitMatrix<T>,
    preconditioner: Preconditioner<T>,
}

impl<'a, T: Value> SplitSystem<'a, T> {
    /// A matrix, with both triangles stored, and [`Preconditioner::Jacobi`].
    pub fn new(matrix: &'a SplitMatrix<T>) -> Self {
        Self { matrix, preconditioner: Preconditioner::Jacobi }
    }

    /// Sets the preconditioner, of one kind on all ranks. Jacobi, Chebyshev and multigrid are those of the whole
    /// matrix. The others work on each rank's own rows and columns.
    #[must_use]
    pub fn preconditioner(self, preconditioner: impl Into<Preconditioner<T>>) -> Self {
        Self { preconditioner: preconditioner.into(), ..self }
    }

    /// Collective. This rank's system.
    fn own(self, cluster: &Cluster, needs: Needs) -> Result<System<'a, T>> {
        let Self { matrix, preconditioner } = self;
        let is_own = Arc::ptr_eq(&matrix.cluster.link, &cluster.link).then_some(());
        cluster.agree(is_own.ok_or_else(|| invalid!("the matrix must be made on the solver's cluster")))?;
        cluster.link.ensure_common("the preconditioner", format!("{preconditioner:?}"))?;
        // A single rank needs no all-reduce, so it runs the plain solver, whose scalars stay on the device.
        if cluster.size() == 1 {
            return Ok(System::new(&matrix.block).preconditioner(preconditioner));
        }
        ensure_coupling_is_finite(matrix)?;
        let (system, kinds) = System::of_rank(&matrix.block, &matrix.coupling, preconditioner, needs)?;
        let asymmetry = find_asymmetry(matrix, &kinds)?;
        let system = system.with_hermitian_coupling(asymmetry.is_none());
        cluster.agree(asymmetry.filter(|_| needs.hermitian).map_or(Ok(system), Err))
    }
}

impl<'a, T: Value> From<&'a SplitMatrix<T>> for SplitSystem<'a, T> {
    fn from(matrix: &'a SplitMatrix<T>) -> Self {
        Self::new(matrix)
    }
}

impl<T: Value, const ANY: bool> Divisible for Krylov<T, ANY> {
    fn common(shape: &Shape) -> String {
        format!("{shape:?}")
    }
}

impl<T: Value, const ANY: bool> Distributed<Compiled<Krylov<T, ANY>>> {
    /// Checks the whole system, and copies this rank's rows to its device.
    pub fn load<'a>(&self, system: impl Into<SplitSystem<'a, T>>) -> Result<Distributed<Resident<Krylov<T, ANY>>>> {
        self.advance(self.base.load(system.into().own(&self.cluster, self.base.state.algorithm.needs())?))
    }
}

impl<T: Value, const ANY: bool> Distributed<Resident<Krylov<T, ANY>>> {
    /// This rank's rows of multigrid's levels, the finest first; none for another preconditioner.
    pub fn levels(&self) -> Vec<Level> {
        self.base.levels()
    }
}

impl<T: Value, const ANY: bool> Distributed<Pinned<Krylov<T, ANY>>> {
    /// Solves A x = b, from this rank's rows of b and of any initial guess. All ranks get the same report.
    ///
    /// The options must be the same on all, except that only some need ask for the history or for progress.
    pub fn run<'a>(&mut self, b: impl Into<ArrayInput<'a, T>>, options: Options<'a, T>) -> Result<Report> {
        Ok(self.launch(b.into().into_dyn(), options)?.swap_remove(0))
    }

    /// The same for each row of `b`, on a solver pinned to [`Shape::vectors`]. They share the messages.
    pub fn run_many<'a>(
        &mut self,
        b: impl Into<ArrayInput<'a, T, Ix2>>,
        options: Options<'a, T>,
    ) -> Result<Vec<Report>> {
        self.launch(b.into().into_dyn(), options)
    }

    /// This rank's rows of the last solution or iterate.
    pub fn solution(&self) -> &DeviceArray<T> {
        self.base.solution()
    }

    /// The same with one row for each right-hand side.
    pub fn solutions(&self) -> Result<DeviceView<'_, T, Ix2>> {
        self.base.solutions()
    }

    /// This rank's rows of multigrid's levels, the finest first; none for another preconditioner.
    pub fn levels(&self) -> Vec<Level> {
        self.base.levels()
    }

    /// Replaces the values and keeps the pattern. If any rank refuses its part, all keep the old values. If a device
    /// fails while they are copied, all ranks refuse to solve until an update succeeds.
    pub fn update<'a>(&mut self, system: impl Into<SplitSystem<'a, T>>) -> Result<()> {
        let system = system.into().own(&self.cluster, self.base.settings().needs())?;
        self.base.update_together(system, |result| self.cluster.agree(result))
    }

    fn launch<'a>(&mut self, b: AnyInput<'a, T>, mut options: Options<'a, T>) -> Result<Vec<Report>> {
        let link = &self.cluster.link;
        // Each progress call has an all-reduce on whether to stop, so ranks without a callback get one that does
        // nothing.
        let intervals =
            link.all_gather(options.progress_interval().map(|interval| interval as u64).as_slice())?.concat();
        if let Some(&interval) = intervals.first().filter(|_| options.progress_interval().is_none()) {
            options = options.progress(interval as usize, |_| Ok(ControlFlow::Continue(())));
        }
        link.ensure_common("the options of a solve", options.collective_settings())?;
        link.solve(self.base.most_sums(), || self.base.launch((b, options)))
    }
}
