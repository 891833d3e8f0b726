//! The auxiliary solves that find out why a solve has failed. They borrow its vectors, and obey the caller's limit and
//! progress callback.

use super::convergence::Convergence;
use super::dirichlet::Subset;
use super::methods::crossing;
use super::options::Options;
use super::steps::{Diagnosis, Run, Steps};
use crate::error::{Report, Status};
use crate::{DeviceArray, Result, Value};

impl<T: Value> Steps<'_, '_, T> {
    /// Collective. Lends x and b to a task, which gets a copy of x. Then it puts them back, keeps x as the best iterate
    /// and leaves q as the task left it. `None` if the diagnosis has been cut short.
    pub(super) fn borrow_vectors<R>(
        &mut self,
        task: impl FnOnce(&mut Self, &DeviceArray<T>) -> Result<R>,
    ) -> Result<Option<R>> {
        if self.run.diagnosis.is_cut_short() {
            return Ok(None);
        }
        let copies = self.workspace.x.try_clone().and_then(|x| Ok((x, self.workspace.b.try_clone()?)));
        let Some((x, b)) = self.workspace.if_all_have_memory(copies, "find out why it failed")? else {
            self.run.diagnosis.lacks_memory = true;
            return Ok(None);
        };
        let method = self.methods.method();
        let result = task(self, &x);
        self.workspace.x.assign(&x)?;
        self.workspace.b.assign(&b)?;
        (0..self.states.len()).try_for_each(|vector| self.workspace.keep(vector))?;
        self.workspace.unpermute(self.system)?;
        self.methods.select(method, self.workspace, self.system)?;
        result.map(|result| Some(result).filter(|_| !self.run.diagnosis.is_stopped))
    }

    /// Makes a borrowed x random, except in Dirichlet rows.
    pub(super) fn fill_x_at_random(&mut self) -> Result<()> {
        self.workspace.randomiser.fill(self.system, &mut self.workspace.x, 0)?;
        self.workspace.operator.dirichlet.clear(self.system, Subset::Dirichlet, &mut self.workspace.x)
    }

    /// The most iterations of the next auxiliary solve. Together they take no more than the caller's limit.
    pub(super) fn auxiliary_limit(&self) -> usize {
        let Diagnosis { iterations, is_stopped, .. } = self.run.diagnosis;
        let left = if is_stopped { 0 } else { self.options.max_iterations.unwrap_or(usize::MAX) - iterations };
        self.rounds.saturating_mul(4).max(20 * crossing(self.system)).min(left)
    }

    /// Collective. Iterates on some right-hand sides, each to its absolute tolerance, with borrowed vectors.
    pub(super) fn solve_auxiliary(&mut self, tolerances: &[(usize, f64)], most: usize) -> Result<Vec<Report>> {
        let (limit, progress) = (self.auxiliary_limit().min(most), self.progress());
        let Self { system, workspace, methods, .. } = self;
        let mut states = Vec::from_iter(self.states.iter().map(|_| Convergence::ended()));
        for &(vector, atol) in tolerances {
            states[vector] = Convergence::new::<T>([0.0; 2], None, limit, &Options::new().atol(atol));
        }
        let mut run = Run::new::<T::Real>(methods.select_first(workspace, system)?);
        (run.condition_limit, run.diagnosis.is_singular) = (f64::INFINITY, Some(false));
        let mut options = Options::new().max_iterations(limit);
        if let Some((interval, callback)) = &mut self.options.progress {
            // The caller sees the state of their own solve, which does not change meanwhile.
            options = options.progress(*interval, move |_| callback(progress));
        }
        let mut steps = Steps { system, workspace, methods, options, states, run, rounds: 0 };
        steps.begin(None)?;
        let reports = steps
            .finish_all()
            .or_else(|error| error.failure().map(|failure| failure.reports().to_vec()).ok_or(error))?;
        self.run.diagnosis.iterations += reports.iter().map(|report| report.iterations).max().unwrap_or(0);
        self.run.diagnosis.is_stopped |= reports.iter().any(|report| report.status == Status::Stopped);
        Ok(reports)
    }
}
