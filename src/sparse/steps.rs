//! Steers one solve: when to check, when to restart and when to give up.
//!
//! The kernels stop on their own residual, which rounding carries away from b - Ax. So every stop is checked against
//! the true residual, and if that is still too large, the iteration restarts from it.

use std::fmt;

use super::iteration::{Cycle, Scalars, Stop, Workspace};
use super::options::Guess;
use super::system::{Loaded, Map};
use super::{Failure, Options, Progress, Report, Status, Value};
use crate::{ArrayInput, DeviceArray, Real, Result};

/// Iterations queued between two looks at the scalars. Those queued after a stop cost only their launches.
const BATCH: usize = 8;
/// The caller's operators do their full work even after a stop.
const BATCH_WITH_OPERATORS: usize = 2;
/// Restarts in a row that gain less than a tenth, after which the solve has stagnated.
const FRUITLESS_RESTARTS: usize = 3;
/// The scalars count a cycle's iterations in 32 bits.
const LONGEST_CYCLE: usize = u32::MAX as usize;

const CONVERGED: (Status, &str) = (Status::Converged, "");
const LIMIT_REACHED: (Status, &str) = (Status::LimitReached, "the iteration limit was reached");
const STOPPED: (Status, &str) = (Status::Stopped, "the progress callback stopped the solve");
const STAGNATION: (Status, &str) = (
    Status::Stagnation,
    "stagnation, since rounding keeps b - Ax above the tolerance; loosen it, or use a higher precision",
);
const NOT_FINITE: (Status, &str) =
    (Status::NotFinite, "a value is not finite; check b, the initial guess and any operator for NaN and overflow");
const INDEFINITE_MATRIX: (Status, &str) =
    (Status::NotPositiveDefinite, "the matrix is not positive definite, which conjugate gradient needs");
const INDEFINITE_PRECONDITIONER: (Status, &str) =
    (Status::NotPositiveDefinite, "the preconditioner is not positive definite, which conjugate gradient needs");

/// What [`Steps::step`] led to.
#[derive(Clone, Copy, Debug, PartialEq)]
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
    b_norm: f64,
    cycle: Cycle,
    cycle_start: usize,
    iterations: usize,
    /// True just after a check, and otherwise the iteration's estimate.
    residual: f64,
    least_true_residual: f64,
    true_residuals: usize,
    fruitless_restarts: usize,
    outcome: Option<(Status, &'static str)>,
}

impl<'s, 'a, T: Value> Steps<'s, 'a, T> {
    pub(super) fn new(
        system: &'s Loaded<T>,
        workspace: &'s mut Workspace<T>,
        b: ArrayInput<'_, T>,
        options: Options<'a, T>,
    ) -> Result<Self> {
        options.check()?;
        b.ensure_fits(&workspace.b, "the right-hand side, with one value for each row,")?;
        if let Guess::Given(guess) = &options.guess {
            guess.ensure_fits(&workspace.x, "the initial guess, with one value for each row,")?;
            workspace.x.assign(guess.clone())?;
        }
        workspace.b.assign(b)?;
        let b_norm = workspace.measure_b()?;
        let starts_from_zero = b_norm == 0.0 || matches!(options.guess, Guess::Zero);
        let mut steps = Self {
            system,
            workspace,
            options,
            b_norm,
            cycle: Cycle::default(),
            cycle_start: 0,
            iterations: 0,
            residual: b_norm,
            least_true_residual: f64::INFINITY,
            true_residuals: 0,
            fruitless_restarts: 0,
            outcome: None,
        };
        if starts_from_zero {
            steps.workspace.x.memory_mut().clear()?;
        } else {
            steps.recompute_residual()?;
        }
        steps.judge(system.diagonal.not_positive.map(|_| INDEFINITE_MATRIX))?;
        Ok(steps)
    }

    /// Does one iteration and waits for it. Once the solve has ended, this returns its result again.
    pub fn step(&mut self) -> Result<Step> {
        self.advance(1)?;
        Ok(self.result()?.map_or(Step::Continue(self.progress()), Step::Converged))
    }

    /// Does the remaining iterations, without a wait in each.
    pub fn finish(mut self) -> Result<Report> {
        loop {
            if let Some(report) = self.result()? {
                return Ok(report);
            }
            self.advance(usize::MAX)?;
        }
    }

    /// The present iterate.
    pub fn solution(&self) -> &DeviceArray<T> {
        &self.workspace.x
    }

    fn tolerance(&self) -> f64 {
        self.options.atol.max(self.options.rtol * self.b_norm)
    }

    fn iterations_left(&self) -> usize {
        self.options.max_iterations.unwrap_or(self.system.size.saturating_mul(10)) - self.iterations
    }

    fn progress(&self) -> Progress {
        let relative_residual = if self.b_norm == 0.0 { 0.0 } else { self.residual / self.b_norm };
        Progress { iterations: self.iterations, residual: self.residual, relative_residual }
    }

    fn result(&self) -> Result<Option<Report>> {
        let Some((status, cause)) = self.outcome else { return Ok(None) };
        let Progress { iterations, residual, relative_residual } = self.progress();
        let report = Report { status, iterations, residual, relative_residual, true_residuals: self.true_residuals };
        match (status, self.system.diagonal.not_positive) {
            (Status::Converged, _) => Ok(Some(report)),
            (Status::NotPositiveDefinite, Some((row, entry))) => {
                Err(Failure::error(report, format!("{cause}: its diagonal is {entry} in row {row}, counted from 0")))
            }
            _ => Err(Failure::error(report, cause.into())),
        }
    }

    /// Does up to `most` iterations: fewer if the kernels stop or a progress call falls due.
    fn advance(&mut self, most: usize) -> Result<()> {
        if self.outcome.is_some() {
            return Ok(());
        }
        let until_call =
            self.options.progress.as_ref().map_or(usize::MAX, |(interval, _)| interval - self.iterations % interval);
        let cycle_left = LONGEST_CYCLE - (self.iterations - self.cycle_start);
        let count = most.min(until_call).min(self.iterations_left()).min(cycle_left);
        let scalars = self.queue_iterations(count)?;

        let done = self.cycle_start + scalars.iterations as usize - self.iterations;
        if let Some(interval) = self.options.replace_every {
            self.true_residuals += (self.iterations + done) / interval - self.iterations / interval;
        }
        self.iterations += done;
        self.residual = f64::sqrt(scalars.rr.into()) / self.cycle.scale;
        let progress = self.progress();
        let is_stopped = match &mut self.options.progress {
            Some((_, callback)) if done == until_call => match callback(progress) {
                Ok(flow) => flow.is_break(),
                Err(error) => return Err(crate::Error::Callback(error)),
            },
            _ => false,
        };

        let reason = match scalars.stop() {
            Some(Stop::IndefiniteMatrix) => Some(INDEFINITE_MATRIX),
            Some(Stop::IndefinitePreconditioner) => Some(INDEFINITE_PRECONDITIONER),
            Some(Stop::NotFinite) => Some(NOT_FINITE),
            _ if is_stopped => Some(STOPPED),
            None if self.iterations_left() > 0 && done < cycle_left => return Ok(()),
            _ => None,
        };
        self.recompute_residual()?;
        self.judge(reason)
    }

    /// Looks at each batch's scalars only once the next batch is queued, so that the device never idles.
    fn queue_iterations(&mut self, count: usize) -> Result<Scalars<T::Real>> {
        let has_operators =
            matches!(self.system.map, Map::Operator(_)) || self.system.custom_preconditioner().is_some();
        let batch = if has_operators { BATCH_WITH_OPERATORS } else { BATCH };
        let mut number = 0;
        loop {
            let end = count.min((number + 1) * batch);
            for iteration in self.iterations + number * batch..self.iterations + end {
                let replaces =
                    self.options.replace_every.is_some_and(|interval| (iteration + 1).is_multiple_of(interval));
                self.workspace.iterate(self.system, self.cycle, replaces)?;
            }
            self.workspace.request_snapshot(number)?;
            if end == count || number > 0 && self.workspace.await_snapshot(number - 1)?.stop().is_some() {
                return self.workspace.await_snapshot(number);
            }
            number += 1;
        }
    }

    fn recompute_residual(&mut self) -> Result<()> {
        self.workspace.recompute_residual(self.system)?;
        self.residual = self.workspace.measure_residual()?;
        self.true_residuals += 1;
        Ok(())
    }

    /// With the true residual in hand, ends the solve or begins a cycle. `reason` is one to end even without success.
    fn judge(&mut self, reason: Option<(Status, &'static str)>) -> Result<()> {
        let is_first = self.least_true_residual.is_infinite();
        self.fruitless_restarts =
            if self.residual < 0.9 * self.least_true_residual { 0 } else { self.fruitless_restarts + 1 };
        self.least_true_residual = self.least_true_residual.min(self.residual);
        self.outcome = match reason {
            _ if !(self.residual.is_finite() && self.b_norm.is_finite()) => Some(NOT_FINITE),
            _ if self.residual <= self.tolerance() => Some(CONVERGED),
            None if self.iterations_left() == 0 => Some(LIMIT_REACHED),
            None if self.fruitless_restarts >= FRUITLESS_RESTARTS => Some(STAGNATION),
            reason => reason,
        };
        if self.outcome.is_some() {
            return Ok(());
        }

        let (epsilon, largest_exponent) =
            if T::Real::BITS == 64 { (f64::EPSILON, 1000.0) } else { (f32::EPSILON.into(), 120.0) };
        let exponent = (self.system.diagonal.balance.log2() - self.residual.log2())
            .round()
            .clamp(-largest_exponent, largest_exponent);
        // Below epsilon times its start a cycle's residual means nothing. After a failed check, aim under the
        // tolerance, and check again soon, since the limit of accuracy is near.
        let target = match is_first {
            true => self.tolerance().max(epsilon * self.residual),
            false => (self.tolerance() / 2.0).max(1e-3 * self.residual),
        };
        (self.cycle, self.cycle_start) = (Cycle { scale: exponent.exp2(), target }, self.iterations);
        self.workspace.restart(self.system, self.cycle)
    }
}

impl<T: Value> fmt::Debug for Steps<'_, '_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Steps").field(&self.progress()).finish()
    }
}
