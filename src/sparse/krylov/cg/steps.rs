//! Steers one solve: how many iterations to queue, and when to check. All right-hand sides iterate together, and are
//! checked once the kernels have stopped on each.

use std::fmt;
use std::ops::Range;

use super::iteration::Workspace;
use super::scalars::Scalars;
use crate::driver::AnyInput;
use crate::error::{Failure, Report, Status};
use crate::sparse::krylov::convergence::{INDEFINITE_MATRIX, Outcome, Residual, STOPPED, Standing};
use crate::sparse::krylov::loaded::Loaded;
use crate::sparse::krylov::options::{Guess, Options, Progress};
use crate::sparse::product::plan::Problem;
use crate::{DeviceArray, Error, Result, Value};

/// Iterations queued between two looks at the scalars. Those queued after a stop cost only their launches.
const BATCH: usize = 10;
/// Iterations that keep the device busy while the host looks at the scalars.
const LEAD: usize = 4;
/// The caller's operators do their full work even after a stop, and a cycle has many launches.
const BATCH_OF_COSTLY_ITERATIONS: usize = 2;

/// What [`Steps::step`] led to.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Step {
    /// The solve goes on.
    Continue(Progress),
    /// The recomputed residual meets the tolerance.
    Converged(Report),
}

/// A solve in progress, to be taken one iteration at a time. It gives the same iterates as `run`.
pub struct Steps<'s, 'a, T: Value> {
    system: &'s Loaded<T>,
    workspace: &'s mut Workspace<T>,
    options: Options<'a, T>,
    standings: Vec<Standing>,
    /// The iterations in which any right-hand side took part.
    rounds: usize,
}

impl<'s, 'a, T: Value> Steps<'s, 'a, T> {
    pub(crate) fn new(
        system: &'s Loaded<T>,
        problem: &Problem,
        workspace: &'s mut Workspace<T>,
        b: AnyInput<'_, T>,
        options: Options<'a, T>,
    ) -> Result<Self> {
        options.check()?;
        ensure_input!(!system.is_half_updated, "the last update failed on the device; update again");
        let axes = problem.axes(system.size, b.shape());
        let (device, guess) =
            (workspace.x.device(), if let Guess::Given(guess) = &options.guess { Some(guess) } else { None });
        b.ensure_fits(device, &axes, "the right-hand side, with one value for each row,")?;
        guess.map_or(Ok(()), |guess| {
            guess.ensure_fits(device, &axes, "the initial guess, with one value for each row,")
        })?;
        workspace.receive(system, &b, guess)?;
        let (b_norms, is_guess) = (workspace.measure_b(system)?, !matches!(options.guess, Guess::Zero));
        let mut residuals: Vec<_> = b_norms.iter().map(|&norm| Residual { whole: norm, judged: norm }).collect();
        let mut condensed_norms = None;
        if system.dirichlet.as_ref().is_some_and(|rows| rows.list.condenses) {
            let free_norms = workspace.measure_free_b(system)?;
            residuals = workspace.lift(system, is_guess)?;
            // The boundary values' terms can cancel b, and no tolerance below their rounding can be met.
            let larger = |(own, free): (&Residual, f64)| if free > own.judged { free } else { own.judged };
            condensed_norms = Some(residuals.iter().zip(free_norms).map(larger).collect::<Vec<_>>());
        } else if !is_guess {
            workspace.x.memory_mut().clear()?;
        }
        let size = system.routes().map_or(system.size, |routes| routes.size);
        let limit = options.max_iterations.unwrap_or(size.saturating_mul(10));
        let standing = |(vector, &b_norm): (usize, &f64)| {
            Standing::new(b_norm, condensed_norms.as_ref().map(|norms| norms[vector]), limit, &options)
        };
        let standings = b_norms.iter().enumerate().map(standing).collect();
        let mut steps = Self { standings, system, workspace, options, rounds: 0 };

        if is_guess {
            // No iteration would reach a tolerance of 0, which x = 0 meets at once, but for the boundary values.
            let norms = condensed_norms.as_ref().unwrap_or(&b_norms);
            for vector in (0..norms.len()).filter(|&vector| norms[vector] == 0.0) {
                steps.workspace.x.memory_mut().write_at(vector * system.size, &vec![T::zero(); system.size])?;
            }
            if b_norms.iter().any(|&norm| norm != 0.0) {
                residuals = steps.true_residuals(system.dirichlet.is_some())?;
            }
        }
        steps.workspace.publish(system)?;
        let is_hopeless = system.diagonal.not_positive.is_some() && system.preconditioner.needs_diagonal();
        steps.judge(&residuals, is_hopeless.then_some(INDEFINITE_MATRIX))?;
        Ok(steps)
    }

    /// Does one iteration and waits for it. Once the solve has ended, this returns its result again.
    pub fn step(&mut self) -> Result<Step> {
        self.advance(1)?;
        Ok(self
            .result()?
            .and_then(|mut reports| reports.pop())
            .map_or(Step::Continue(self.progress()), Step::Converged))
    }

    /// Does the remaining iterations, without a wait in each.
    pub fn finish(self) -> Result<Report> {
        Ok(self.finish_all()?.swap_remove(0))
    }

    pub(super) fn finish_all(mut self) -> Result<Vec<Report>> {
        loop {
            if let Some(reports) = self.result()? {
                return Ok(reports);
            }
            self.advance(usize::MAX)?;
        }
    }

    /// The present iterate.
    pub fn solution(&self) -> &DeviceArray<T> {
        self.workspace.solution()
    }

    fn progress(&self) -> Progress {
        let worst = self
            .standings
            .iter()
            .map(Standing::progress)
            .max_by(|a, b| a.relative_residual.total_cmp(&b.relative_residual));
        Progress { iterations: self.rounds, ..worst.unwrap_or(Standing::default().progress()) }
    }

    /// `None` while the solve goes on.
    fn result(&self) -> Result<Option<Vec<Report>>> {
        let Some(reports) = self.standings.iter().map(Standing::report).collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        let outcomes = self.standings.iter().filter_map(|standing| standing.outcome);
        let Some((failed, (_, cause))) = outcomes.enumerate().find(|(_, outcome)| outcome.0 != Status::Converged)
        else {
            return Ok(Some(reports));
        };
        let cause = match self.system.diagonal.not_positive {
            Some((row, entry)) => format!("{cause}; the matrix's diagonal is {entry} in row {row}, counted from 0"),
            None => cause.into(),
        };
        Err(Failure::error(reports, failed, cause))
    }

    /// Does up to `most` iterations: fewer if the kernels stop or a progress call falls due.
    fn advance(&mut self, most: usize) -> Result<()> {
        let running = self.standings.iter().filter(|standing| standing.is_running());
        let Some(left) = running.map(Standing::iterations_left).max() else { return Ok(()) };
        let until_call =
            self.options.progress.as_ref().map_or(usize::MAX, |(interval, _)| interval - self.rounds % interval);
        let before: Vec<usize> = self.standings.iter().map(|standing| standing.iterations).collect();
        self.queue_iterations(most.min(until_call).min(left))?;
        self.workspace.publish(self.system)?;

        let mut rounds = 0;
        for (standing, before) in self.standings.iter_mut().zip(before) {
            let done = standing.iterations - before;
            rounds = rounds.max(done);
            if let Some(interval) = self.options.replace_every {
                standing.true_residuals += (self.rounds + done) / interval - self.rounds / interval;
            }
        }
        self.rounds += rounds;
        let progress = self.progress();
        let is_stopped = match &mut self.options.progress {
            Some((_, callback)) if rounds == until_call => {
                let breaks = callback(progress).map_err(Error::Callback)?.is_break();
                self.system.routes().map_or(Ok(breaks), |routes| routes.any(breaks))?
            }
            _ => false,
        };
        if !is_stopped && self.standings.iter().any(Standing::is_running) {
            return Ok(());
        }
        let residuals =
            self.true_residuals(self.system.dirichlet.as_ref().is_some_and(|rows| rows.list.needs_relaxing))?;
        self.judge(&residuals, is_stopped.then_some(STOPPED))
    }

    /// Looks at each batch's scalars only once the next batch is begun, so that the device never idles.
    fn queue_iterations(&mut self, count: usize) -> Result<()> {
        let batch = match self.system.has_operators() || self.system.hierarchy.is_some() {
            // The parts of a matrix wait for each other in every iteration anyway.
            _ if self.options.keeps_history || self.system.routes().is_some() => 1,
            true => BATCH_OF_COSTLY_ITERATIONS,
            false => BATCH,
        };
        for number in 0.. {
            let (start, end) = (number * batch, count.min((number + 1) * batch));
            let lead_end = end.min(start + LEAD);
            self.queue_rounds(start..lead_end)?;
            if number > 0 && !self.follow(number - 1)? {
                return self.workspace.settle();
            }
            self.queue_rounds(lead_end..end)?;
            if end == count || batch < BATCH {
                self.workspace.settle()?;
            }
            self.workspace.request_snapshot(number)?;
            if end == count {
                self.follow(number)?;
                break;
            }
        }
        Ok(())
    }

    /// `rounds` count on from those that are done.
    fn queue_rounds(&mut self, mut rounds: Range<usize>) -> Result<()> {
        rounds.try_for_each(|round| {
            let is_due = |interval| (self.rounds + round + 1).is_multiple_of(interval);
            self.workspace.iterate(self.system, self.options.replace_every.is_some_and(is_due))
        })
    }

    /// Waits for a snapshot, and says whether the kernels still run.
    fn follow(&mut self, number: usize) -> Result<bool> {
        let pairs = self.standings.iter_mut().zip(self.workspace.await_snapshot(number)?);
        pairs.filter(|(standing, _)| standing.is_running()).for_each(|(standing, scalars)| standing.follow(scalars));
        Ok(self.standings.iter().any(Standing::is_running))
    }

    /// If it `relaxes`, the unknowns of Dirichlet rows are corrected first.
    fn true_residuals(&mut self, relaxes: bool) -> Result<Vec<Residual>> {
        if relaxes {
            self.workspace.relax(self.system)?;
        }
        self.standings
            .iter_mut()
            .for_each(|standing| standing.true_residuals += usize::from(standing.outcome.is_none()));
        self.workspace.true_residuals(self.system)
    }

    /// Ends or restarts each right-hand side. `reason` is one to end even without success.
    fn judge(&mut self, residuals: &[Residual], reason: Option<Outcome>) -> Result<()> {
        let judge = |(standing, &residual): (&mut Standing, _)| {
            let is_open = standing.outcome.is_none();
            is_open
                .then(|| standing.judge(residual, reason, self.system.diagonal.balance, self.system.signs()))
                .flatten()
                .unwrap_or_else(Scalars::ended)
        };
        let scalars: Vec<_> = self.standings.iter_mut().zip(residuals).map(judge).collect();
        if self.standings.iter().any(Standing::is_running) {
            self.workspace.restart(self.system, &scalars)
        } else {
            Ok(())
        }
    }
}

impl<T: Value> fmt::Debug for Steps<'_, '_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Steps").field(&self.progress()).finish()
    }
}
