//! The ways in which a solve can end.

use crate::error::Status;

/// How a solve ended, and the cause for its error message.
pub(super) type Outcome = (Status, &'static str);

pub(super) const CONVERGED: Outcome = (Status::Converged, "");
pub(super) const LIMIT_REACHED: Outcome = (Status::LimitReached, "the iteration limit was reached");
pub(super) const STOPPED: Outcome = (Status::Stopped, "the progress callback stopped the solve");
pub(super) const STAGNATION: Outcome = (
    Status::Stagnation,
    "stagnation, since rounding keeps b - Ax above the tolerance; loosen it, or use a higher precision",
);
pub(super) const STALLED: Outcome =
    (Status::Stagnation, "stagnation, since the residual no longer falls; try another method or preconditioner");
pub(super) const BREAKDOWN: Outcome =
    (Status::Breakdown, "the method broke down; try another method or preconditioner");
pub(super) const SINGULAR: Outcome = (
    Status::Singular,
    "the matrix is singular in this precision, and b lies outside its range; remove that part of b, or fix the \
     unknowns that are left open",
);
pub(super) const NOT_FINITE: Outcome =
    (Status::NotFinite, "a value is not finite; check b, the initial guess and any operator for NaN and overflow");
pub(super) const INDEFINITE_MATRIX: Outcome = (
    Status::NotPositiveDefinite,
    "the matrix is not positive definite or negative definite, which conjugate gradient needs",
);
pub(super) const INDEFINITE_PRECONDITIONER: Outcome =
    (Status::NotPositiveDefinite, "the preconditioner is not positive definite, which this method needs");
