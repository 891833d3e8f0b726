//! How a solve ended.

use std::any::Any;
use std::fmt;

use super::Error;

/// Why a solve ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Status {
    /// The recomputed b - Ax meets the tolerance, but for the rounding of penalties.
    Converged,
    /// The iteration limit was reached.
    LimitReached,
    /// Rounding keeps the recomputed residual above the tolerance.
    Stagnation,
    /// The progress callback asked to stop.
    Stopped,
    /// The matrix is neither positive nor negative definite, or the preconditioner does not suit its sign.
    NotPositiveDefinite,
    /// An infinity or a NaN was given or arose.
    NotFinite,
}

/// What a solve did.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// Why it ended.
    pub status: Status,
    /// The number of updates of x.
    pub iterations: usize,
    /// |b - Ax| in the 2-norm, recomputed from the last iterate.
    pub residual: f64,
    /// `residual` over |b|; 0 if b is 0.
    pub relative_residual: f64,
    /// If the matrix has Dirichlet rows, or other penalties that dominate |b|, the relative residual of the system that
    /// remains once their unknowns are set. `relative_residual` then says little about the other rows.
    pub condensed_relative_residual: Option<f64>,
    /// How often b - Ax was recomputed.
    pub true_residuals: usize,
    /// If it was asked for, |b - Ax| at the start and after each iteration: the iteration's estimate, or the true
    /// value where the solver checked it. With Dirichlet rows it is the condensed system's residual.
    pub history: Vec<f64>,
}

/// A solve that did not meet its tolerance.
pub struct Failure {
    reports: Vec<Report>,
    /// The first that failed.
    failed: usize,
    cause: String,
    iterate: Option<Box<dyn Any + Send + Sync>>,
}

impl Failure {
    /// The error for reports of which number `failed` is not `Converged`. `cause` says why, and what to do.
    pub(crate) fn error(reports: Vec<Report>, failed: usize, cause: String) -> Error {
        let failure = Box::new(Self { reports, failed, cause, iterate: None });
        match failure.report().status {
            Status::NotPositiveDefinite | Status::NotFinite => Error::Breakdown(failure),
            _ => Error::NotConverged(failure),
        }
    }

    pub(crate) fn keep_iterate<T: Send + Sync + 'static>(&mut self, iterate: Vec<T>) {
        self.iterate = Some(Box::new(iterate));
    }

    /// The status, the iterations and the residual of the last iterate; of several right-hand sides, the first that
    /// failed.
    pub fn report(&self) -> &Report {
        &self.reports[self.failed]
    }

    /// The report of each right-hand side.
    pub fn reports(&self) -> &[Report] {
        &self.reports
    }

    /// The last iterate, if `T` is the system's type. A pinned solver keeps it on the device instead, as its
    /// `solution`.
    pub fn last_iterate<T: 'static>(&self) -> Option<&[T]> {
        self.iterate.as_ref()?.downcast_ref::<Vec<T>>().map(Vec::as_slice)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let &Report { iterations, relative_residual, condensed_relative_residual, .. } = self.report();
        let (relative_residual, scope) = match condensed_relative_residual {
            Some(condensed) => (condensed, " with the Dirichlet rows eliminated"),
            None => (relative_residual, ""),
        };
        if self.reports.len() > 1 {
            write!(f, "right-hand side {}: ", self.failed)?;
        }
        write!(
            f,
            "no solution after {iterations} iterations (relative residual {relative_residual:.2e}{scope}): {}",
            self.cause
        )
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Failure").field("report", self.report()).field("cause", &self.cause).finish_non_exhaustive()
    }
}
