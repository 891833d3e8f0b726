//! How a solve ended.

use std::any::Any;
use std::fmt;

use strum::VariantArray;

use super::Error;

/// A Krylov method. Its name parses with `FromStr`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Method {
    /// Chooses from the matrix, and moves on to a sturdier method after a breakdown or stagnation. No report has it.
    #[default]
    Auto,
    /// Conjugate gradient, for a Hermitian matrix that is definite or semidefinite.
    Cg,
    /// MINRES, for any Hermitian matrix, with a positive definite preconditioner.
    Minres,
    /// BiCGStab, for any matrix. An iteration takes two products.
    BiCgStab,
    /// Flexible restarted GMRES, for any matrix, with a preconditioner that may change from step to step.
    Gmres,
}

impl Method {
    /// Every method.
    pub const ALL: &[Self] = Self::VARIANTS;
}

from_str_by_name!(Method, "method");

/// Why a solve ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Status {
    /// The recomputed b - Ax meets the tolerance, but for the rounding of penalties.
    Converged,
    /// The iteration limit was reached.
    LimitReached,
    /// Rounding keeps the recomputed residual above the tolerance, or the method no longer reduces it.
    Stagnation,
    /// The progress callback asked to stop.
    Stopped,
    /// The matrix is neither positive nor negative definite, or the preconditioner does not suit its sign.
    NotPositiveDefinite,
    /// An infinity or a NaN was given or arose.
    NotFinite,
    /// The method divided by 0, or diverged.
    Breakdown,
    /// The matrix is singular, and b lies outside its range.
    Singular,
}

/// What a solve did.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// Why it ended.
    pub status: Status,
    /// The method that ran last.
    pub method: Method,
    /// Those that [`Method::Auto`] gave up before it, in their order.
    pub earlier_methods: Vec<Method>,
    /// The iterations of all those methods. GMRES counts each step.
    pub iterations: usize,
    /// |b - Ax| in the 2-norm, recomputed from the x that the solve leaves.
    pub residual: f64,
    /// `residual` over |b|; 0 if b is 0.
    pub relative_residual: f64,
    /// If the matrix has Dirichlet rows, or other penalties that dominate |b|, the relative residual of the system that
    /// remains once their unknowns are set. `relative_residual` then says little about the other rows.
    pub condensed_relative_residual: Option<f64>,
    /// How often b - Ax was recomputed, other than to begin one of GMRES's cycles.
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
            Status::NotPositiveDefinite | Status::NotFinite | Status::Breakdown => Error::Breakdown(failure),
            _ => Error::NotConverged(failure),
        }
    }

    pub(crate) fn keep_iterate<T: Send + Sync + 'static>(&mut self, iterate: Vec<T>) {
        self.iterate = Some(Box::new(iterate));
    }

    /// The status, the iterations and the residual of the best iterate; of several right-hand sides, the first that
    /// failed.
    pub fn report(&self) -> &Report {
        &self.reports[self.failed]
    }

    /// The report of each right-hand side.
    pub fn reports(&self) -> &[Report] {
        &self.reports
    }

    /// The iterate that the solve ended with, which is its best, if `T` is the system's type. A pinned solver keeps it
    /// on the device instead, as its `solution`.
    pub fn last_iterate<T: 'static>(&self) -> Option<&[T]> {
        self.iterate.as_ref()?.downcast_ref::<Vec<T>>().map(Vec::as_slice)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let &Report { method, iterations, relative_residual, condensed_relative_residual, .. } = self.report();
        let (relative_residual, scope) = match condensed_relative_residual {
            Some(condensed) => (condensed, " with the Dirichlet rows eliminated"),
            None => (relative_residual, ""),
        };
        let earlier = self.report().earlier_methods.iter().map(|earlier| format!("{earlier}, then "));
        let methods = format!(" of {}{method}", String::from_iter(earlier));
        if self.reports.len() > 1 {
            write!(f, "right-hand side {}: ", self.failed)?;
        }
        write!(
            f,
            "no solution after {iterations} iterations{methods} (relative residual {relative_residual:.2e}{scope}): {}",
            self.cause
        )
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Failure").field("report", self.report()).field("cause", &self.cause).finish_non_exhaustive()
    }
}
