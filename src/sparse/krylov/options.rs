//! What a caller chooses for one solve.

use std::fmt;
use std::ops::ControlFlow;

use ndarray::Dimension;

use crate::driver::AnyInput;
use crate::{ArrayInput, Real, Result, Value};

/// The state of a solve. With several right-hand sides, it is that of the one with the largest relative residual. If
/// the matrix has Dirichlet rows, the residual and b are those of the [condensed
/// system](crate::error::Report::condensed_relative_residual).
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// Iterations so far.
    pub iterations: usize,
    /// The iteration's own estimate of |b - Ax|, which rounding can carry below the true value.
    pub residual: f64,
    /// `residual` over |b|.
    pub relative_residual: f64,
}

type Callback<'a> = Box<dyn FnMut(Progress) -> anyhow::Result<ControlFlow<()>> + 'a>;

pub(crate) enum Guess<'a, T: Value> {
    Zero,
    Given(AnyInput<'a, T>),
    LastSolution,
}

/// The settings of one solve. It succeeds once |b - Ax| <= max(rtol |b|, atol), in the 2-norm. If penalties or identity
/// rows dominate |b|, the right-hand side of the [condensed system](crate::error::Report::condensed_relative_residual)
/// takes the place of b. The rounding of a penalty row's own terms does not count. Where rounding keeps the other rows
/// from rtol |b|, the condensed system's tolerance suffices.
pub struct Options<'a, T: Value> {
    pub(crate) rtol: f64,
    pub(super) atol: f64,
    pub(super) max_iterations: Option<usize>,
    pub(super) replace_every: Option<usize>,
    pub(super) keeps_history: bool,
    pub(super) guess: Guess<'a, T>,
    pub(super) progress: Option<(usize, Callback<'a>)>,
}

impl<T: Value> Default for Options<'_, T> {
    fn default() -> Self {
        let rtol = if T::Real::BITS == 64 { 1e-8 } else { 1e-5 };
        Self {
            rtol,
            atol: 0.0,
            max_iterations: None,
            replace_every: None,
            keeps_history: false,
            guess: Guess::Zero,
            progress: None,
        }
    }
}

impl<'a, T: Value> Options<'a, T> {
    /// From x = 0 to a relative tolerance of 1e-8, or 1e-5 in single precision, in ten iterations a row for each
    /// method.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the tolerance relative to |b|, or to the condensed system's right-hand side.
    #[must_use]
    pub fn rtol(self, rtol: f64) -> Self {
        Self { rtol, ..self }
    }

    /// Sets the absolute tolerance.
    #[must_use]
    pub fn atol(self, atol: f64) -> Self {
        Self { atol, ..self }
    }

    /// Sets the limit on the iterations of all methods together. Finding out why a solve failed may take as many again.
    #[must_use]
    pub fn max_iterations(self, limit: usize) -> Self {
        Self { max_iterations: Some(limit), ..self }
    }

    /// Starts from this x, which has the shape of b.
    #[must_use]
    pub fn initial_guess<D: Dimension + 'a>(self, x: impl Into<ArrayInput<'a, T, D>>) -> Self {
        Self { guess: Guess::Given(x.into().into_dyn()), ..self }
    }

    /// Starts from a pinned solver's last solution or iterate, which is still on the device.
    #[must_use]
    pub fn warm_start(self) -> Self {
        Self { guess: Guess::LastSolution, ..self }
    }

    /// Replaces the iteration's residual by b - Ax every `interval` iterations, so that the two cannot drift apart.
    /// MINRES and GMRES do not iterate on the residual, and ignore this.
    #[must_use]
    pub fn replace_residual_every(self, interval: usize) -> Self {
        Self { replace_every: Some(interval), ..self }
    }

    /// Whether the report gets the residual's [`history`](crate::error::Report::history). That takes one small copy
    /// from the device in each iteration.
    #[must_use]
    pub fn history(self, keeps_history: bool) -> Self {
        Self { keeps_history, ..self }
    }

    /// Calls `callback` every `interval` iterations; each call waits for the device. `Break` ends the solve at that
    /// iteration with [`Status::Stopped`](crate::error::Status::Stopped). While the solver finds out why a solve has
    /// failed, the calls repeat that solve's last state.
    #[must_use]
    pub fn progress(
        self,
        interval: usize,
        callback: impl FnMut(Progress) -> anyhow::Result<ControlFlow<()>> + 'a,
    ) -> Self {
        Self { progress: Some((interval, Box::new(callback))), ..self }
    }

    #[cfg(feature = "mpi")]
    pub(crate) fn progress_interval(&self) -> Option<usize> {
        self.progress.as_ref().map(|(interval, _)| *interval)
    }

    /// The settings that must be the same on all ranks, since they decide which collective calls a solve makes.
    #[cfg(feature = "mpi")]
    pub(crate) fn collective_settings(&self) -> impl std::hash::Hash + use<T> {
        let counts = [self.max_iterations, self.replace_every, self.progress_interval()];
        ([self.rtol, self.atol].map(f64::to_bits), counts, matches!(self.guess, Guess::Zero))
    }

    pub(crate) fn check(&self) -> Result<()> {
        for (name, tolerance) in [("rtol", self.rtol), ("atol", self.atol)] {
            ensure_input!(
                tolerance >= 0.0 && tolerance.is_finite(),
                "{name} must be a number of 0 or more, but is {tolerance}"
            );
        }
        ensure_input!(self.replace_every != Some(0), "the residual cannot be replaced every 0 iterations");
        ensure_input!(!matches!(self.progress, Some((0, _))), "progress cannot be reported every 0 iterations");
        Ok(())
    }
}

impl<T: Value> fmt::Debug for Options<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("rtol", &self.rtol)
            .field("atol", &self.atol)
            .field("max_iterations", &self.max_iterations)
            .finish_non_exhaustive()
    }
}
