//! Drives one solve with any Krylov method: how many iterations to queue, and when to check the true residual. All
//! right-hand sides iterate together, and are checked once the kernels have stopped on all of them.

use std::fmt;
use std::ops::Range;

use super::convergence::best::Iterate;
use super::convergence::{Convergence, Policy, Residual};
use super::loaded::Loaded;
use super::methods::{Methods, default_limit};
use super::options::{Guess, Options, Progress};
use super::outcome::{INDEFINITE_MATRIX, Outcome, STOPPED};
use super::workspace::Workspace;
use crate::driver::{AnyInput, poll_interrupt};
use crate::error::{Failure, Method, Report, Status};
use crate::sparse::matrix::algebra::epsilon;
use crate::sparse::product::planner::Problem;
use crate::sparse::product::scalars::Scalars;
use crate::{DeviceArray, Error, Real, Result, Value};

/// Iterations between two reads of the scalars. An iteration that is queued after a stop costs only its launches.
const BATCH: usize = 10;
/// The same with the caller's operators, which do their full work even after a stop, and with block Jacobi, Chebyshev
/// or multigrid, which take many launches.
const BATCH_OF_COSTLY_ITERATIONS: usize = 2;
/// Iterations of the next batch that keep the device busy while the host reads the scalars.
const LEAD: usize = 4;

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
    pub(super) system: &'s Loaded<T>,
    pub(super) workspace: &'s mut Workspace<T>,
    pub(super) methods: &'s mut Methods<T>,
    pub(super) options: Options<'a, T>,
    pub(super) states: Vec<Convergence>,
    pub(super) run: Run,
    /// The iterations so far in which at least one right-hand side took part.
    pub(super) rounds: usize,
}

/// What a solve has yet to try, and what it has found out.
pub(super) struct Run {
    /// The methods that follow the one in use.
    pub(super) later: &'static [Method],
    /// The kernels stop at a direction that shows this condition number, since a step along a null vector blows x up.
    pub(super) condition_limit: f64,
    /// Whether an x that drifted along a null vector has been set back to 0, which is done only once.
    pub(super) has_started_over: bool,
    pub(super) diagnosis: Diagnosis,
    /// The rounds before the last restart.
    pub(super) restarted_at: usize,
}

/// The state of the auxiliary solves after a failure.
#[derive(Default)]
pub(super) struct Diagnosis {
    /// Whether a null vector was found, once it has been looked for.
    pub(super) is_singular: Option<bool>,
    /// The iterations that this took.
    pub(super) search_iterations: usize,
    /// Those of all auxiliary solves.
    pub(super) iterations: usize,
    pub(super) is_stopped: bool,
    pub(super) lacks_memory: bool,
}

impl Diagnosis {
    pub(super) fn is_cut_short(&self) -> bool {
        self.is_stopped || self.lacks_memory
    }
}

impl Run {
    pub(super) fn new<R: Real>(later: &'static [Method]) -> Self {
        let condition_limit = if R::BITS == 64 { 1e14 } else { 4e6 };
        Self { later, condition_limit, has_started_over: false, diagnosis: Diagnosis::default(), restarted_at: 0 }
    }
}

impl<'s, 'a, T: Value> Steps<'s, 'a, T> {
    pub(super) fn new(
        system: &'s Loaded<T>,
        problem: &Problem,
        (workspace, methods): (&'s mut Workspace<T>, &'s mut Methods<T>),
        b: AnyInput<'_, T>,
        options: Options<'a, T>,
    ) -> Result<Self> {
        options.check()?;
        ensure_input!(!system.is_half_updated, "the last update failed on the device; update again");
        let axes = problem.axes(system.size, b.shape());
        let guess = if let Guess::Given(guess) = &options.guess { Some(guess) } else { None };
        let (device, what) = (workspace.x.device(), |name| format!("the {name}, with one value for each row,"));
        b.ensure_fits(device, &axes, &what("right-hand side"))?;
        guess.map_or(Ok(()), |guess| guess.ensure_fits(device, &axes, &what("initial guess")))?;
        let run = Run::new::<T::Real>(methods.select_first(workspace, system)?);
        workspace.upload(system, &b, guess)?;
        let (b_norms, is_guess) = (workspace.b_norms()?, !matches!(options.guess, Guess::Zero));
        let mut residuals = Vec::from_iter(b_norms.iter().map(|&whole| Residual { whole, judged: whole, free: None }));
        let needs_free_norms = system.kinds.condenses || system.kinds.has_coupled_penalties;
        let free_norms = if needs_free_norms { workspace.free_b_norms(system)? } else { b_norms.clone() };
        let mut condensed_norms = None;
        if system.kinds.condenses {
            residuals = workspace.lift(system, is_guess)?;
            // The boundary values' terms can cancel b, and no tolerance below their rounding can be met.
            let larger = |(own, &free): (&Residual, &f64)| if free > own.judged { free } else { own.judged };
            condensed_norms = Some(residuals.iter().zip(&free_norms).map(larger).collect::<Vec<_>>());
        } else if !is_guess {
            workspace.x.memory_mut().clear()?;
        }
        let limit = options.max_iterations.unwrap_or(default_limit(system));
        let state = |(vector, &b_norm): (usize, &f64)| {
            let condensed = condensed_norms.as_ref().map(|norms| norms[vector]);
            Convergence::new([b_norm, free_norms[vector]], condensed, limit, &options)
        };
        let states = b_norms.iter().enumerate().map(state).collect();
        let mut steps = Self { states, system, workspace, methods, options, run, rounds: 0 };

        if is_guess {
            // A right-hand side of 0 has a tolerance of 0, which no iteration would reach, so its guess is dropped.
            let norms = condensed_norms.as_ref().unwrap_or(&b_norms);
            for vector in (0..norms.len()).filter(|&vector| norms[vector] == 0.0) {
                steps.workspace.x.memory_mut().write_at(vector * system.size, &vec![T::zero(); system.size])?;
            }
            if b_norms.iter().any(|&norm| norm != 0.0) {
                residuals = steps.true_residuals(system.dirichlet.is_some())?;
            }
        }
        steps.workspace.unpermute(system)?;
        steps.begin(Some(residuals)).map(|()| steps)
    }

    /// Starts the method from x. If its true `residuals` are given, the vector is in q.
    pub(super) fn begin(&mut self, residuals: Option<Vec<Residual>>) -> Result<()> {
        let residuals = residuals.map_or_else(|| self.true_residuals(self.system.dirichlet.is_some()), Ok)?;
        let is_indefinite = self.system.diagonal.wrong_sign.is_some() && self.system.preconditioner.needs_diagonal();
        self.judge(&residuals, (is_indefinite && self.methods.method() == Method::Cg).then_some(INDEFINITE_MATRIX))
    }

    /// Does one iteration and waits for it. Once the solve has ended, this returns its result again.
    pub fn step(&mut self) -> Result<Step> {
        self.advance(1)?;
        let report = self.result()?.and_then(|mut reports| reports.pop());
        Ok(report.map_or(Step::Continue(self.progress()), Step::Converged))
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

    pub(super) fn progress(&self) -> Progress {
        let each = self.states.iter().map(Convergence::progress);
        let worst = each.max_by(|a, b| a.relative_residual.total_cmp(&b.relative_residual));
        Progress { iterations: self.rounds, ..worst.unwrap_or(Convergence::default().progress()) }
    }

    /// `None` while the solve goes on.
    fn result(&self) -> Result<Option<Vec<Report>>> {
        let Some(reports) = self.states.iter().map(Convergence::report).collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        let outcomes = self.states.iter().filter_map(|state| state.outcome);
        let mut failures = outcomes.enumerate().filter(|(_, (status, _))| *status != Status::Converged);
        let Some((failed, (status, cause))) = failures.next() else { return Ok(Some(reports)) };
        let ratio = self.system.kinds.constraint_ratio;
        let cause = match self.system.diagonal.wrong_sign.filter(|_| self.methods.method() == Method::Cg) {
            Some((row, entry)) => format!("{cause}; the matrix's diagonal is {entry} in row {row}, counted from 0"),
            None if status != Status::Stopped && ratio * epsilon::<T::Real>() > self.options.rtol => format!(
                "{cause}; a penalty that couples unknowns, such as a tie, is {ratio:.0e} times the usual diagonal \
                 entry, so the other terms of its rows are lost to rounding in this precision; lower the penalty, or \
                 eliminate the constraint"
            ),
            None => cause.into(),
        };
        Err(Failure::error(reports, failed, cause))
    }

    /// Does up to `most` iterations: fewer if the kernels stop or a progress call falls due.
    fn advance(&mut self, most: usize) -> Result<()> {
        let running = self.states.iter().filter(|state| state.is_running());
        let Some(left) = running.map(Convergence::iterations_left).max() else { return Ok(()) };
        let until_call =
            self.options.progress.as_ref().map_or(usize::MAX, |(interval, _)| interval - self.rounds % interval);
        let before: Vec<usize> = self.states.iter().map(|state| state.iterations).collect();
        self.queue_iterations(most.min(until_call).min(left))?;
        self.workspace.unpermute(self.system)?;

        let (mut rounds, replace_every) = (0, self.replace_every());
        for (state, before) in self.states.iter_mut().zip(before) {
            let done = state.iterations - before;
            rounds = rounds.max(done);
            if let Some(interval) = replace_every {
                state.true_residuals += (self.rounds + done) / interval - self.rounds / interval;
            }
        }
        self.rounds += rounds;
        let progress = self.progress();
        let is_stopped = match &mut self.options.progress {
            Some((_, callback)) if rounds == until_call => {
                let breaks = callback(progress).map_err(Error::Callback)?.is_break();
                self.workspace.inner_product.any(breaks)?
            }
            _ => false,
        };
        if !is_stopped && self.states.iter().any(Convergence::is_running) {
            return Ok(());
        }
        let mut residuals = self.true_residuals(self.system.kinds.needs_relaxing)?;
        if !is_stopped && self.replay(&residuals)? {
            residuals = self.true_residuals(self.system.kinds.needs_relaxing)?;
        }
        self.judge(&residuals, is_stopped.then_some(STOPPED))
    }

    /// MINRES and GMRES do not iterate on the residual, so they have none to replace.
    pub(super) fn replace_every(&self) -> Option<usize> {
        self.options.replace_every.filter(|_| matches!(self.methods.method(), Method::Cg | Method::BiCgStab))
    }

    /// Reads each batch's scalars only after the next batch has begun, so that the device never idles.
    fn queue_iterations(&mut self, count: usize) -> Result<()> {
        let batch = match self.system.has_operators() || self.system.hierarchy.is_some() {
            // Ranks wait for each other in every iteration anyway.
            _ if self.options.keeps_history || self.system.halo().is_some() => 1,
            true => BATCH_OF_COSTLY_ITERATIONS,
            false => BATCH,
        };
        for number in 0.. {
            poll_interrupt()?;
            let (start, end) = (number * batch, count.min((number + 1) * batch));
            let lead_end = end.min(start + LEAD);
            self.queue_rounds(start..lead_end)?;
            if number > 0 && !self.follow(number - 1)? {
                self.methods.iteration().complete(self.workspace, self.system)?;
                break;
            }
            self.queue_rounds(lead_end..end)?;
            if end == count || batch < BATCH {
                self.methods.iteration().complete(self.workspace, self.system)?;
            }
            self.workspace.snapshots[number % 2].start(self.methods.iteration().scalars())?;
            if end == count {
                self.follow(number)?;
                break;
            }
        }
        self.methods.iteration().update_solution(self.workspace, self.system)
    }

    /// `rounds` count from the first iteration that is not yet recorded in `self.rounds`.
    fn queue_rounds(&mut self, mut rounds: Range<usize>) -> Result<()> {
        rounds.try_for_each(|round| {
            let replaces =
                self.replace_every().is_some_and(|interval| (self.rounds + round + 1).is_multiple_of(interval));
            self.methods.iteration().iterate(self.workspace, self.system, replaces)
        })
    }

    /// Waits for the scalars after batch `number`, and returns whether the kernels still run.
    fn follow(&mut self, number: usize) -> Result<bool> {
        let pairs = self.states.iter_mut().zip(self.workspace.snapshots[number % 2].wait()?);
        pairs.filter(|(state, _)| state.is_running()).for_each(|(state, scalars)| state.follow(scalars));
        Ok(self.states.iter().any(Convergence::is_running))
    }

    /// If it `relaxes`, the unknowns of Dirichlet rows are corrected first.
    fn true_residuals(&mut self, relaxes: bool) -> Result<Vec<Residual>> {
        if relaxes {
            self.workspace.relax(self.system)?;
        }
        self.states.iter_mut().for_each(|state| state.true_residuals += usize::from(state.outcome.is_none()));
        self.workspace.check(self.system)
    }

    /// Ends or restarts each right-hand side. If `reason` is set, an unconverged one ends with it and does not restart.
    fn judge(&mut self, residuals: &[Residual], reason: Option<Outcome>) -> Result<()> {
        let (method, patience) = (self.methods.method(), self.methods.patience(self.system, self.run.later.is_empty()));
        let policy = Policy { method, patience, condition_limit: self.run.condition_limit };
        let roundings = self.roundings_of_small_gains(residuals)?;
        let mut scalars = vec![Scalars::ended(); self.states.len()];
        for (vector, state) in self.states.iter_mut().enumerate().filter(|(_, state)| state.outcome.is_none()) {
            scalars[vector] = state.judge(residuals[vector], reason, policy, self.system).unwrap_or(scalars[vector]);
            match state.compare(residuals[vector], roundings[vector], method) {
                Iterate::Leave => {}
                Iterate::Keep => self.workspace.keep(vector)?,
                Iterate::Restore => {
                    self.workspace.restore(vector)?;
                    self.workspace.unpermute(self.system)?;
                }
            }
        }
        if self.states.iter().any(Convergence::is_running) {
            self.run.restarted_at = self.rounds;
            self.methods.iteration().restart(self.workspace, self.system, &scalars)
        } else if reason != Some(STOPPED) && self.recover()? {
            self.begin(None)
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
