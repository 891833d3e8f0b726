//! Sparse matrices, their product with a vector, and Krylov solvers for real and complex systems: conjugate gradient,
//! MINRES, BiCGStab and GMRES.
//!
//! **Success is judged by the recomputed b - Ax**, never by the iteration's estimate. Anything else is an
//! [`Error::NotConverged`](crate::Error::NotConverged) or [`Error::Breakdown`](crate::Error::Breakdown) that names its
//! [`Status`] and keeps the best iterate. If identity rows or penalties dominate |b|, the other rows must meet the
//! tolerance on their own scale: see [`Report::condensed_relative_residual`].
//!
//! ```
//! use clathra::sparse::{CsrMatrix, Options, Shape, Solver};
//! use clathra::{Base, Device};
//!
//! let matrix = CsrMatrix::from_triplets(2, 2, [(0, 0, 4.0), (0, 1, 1.0), (1, 0, 1.0), (1, 1, 3.0)])?;
//! let mut solver = Base::new(&Device::best()?, Solver::<f64>::new())?.load(&matrix)?.pin(Shape::vector())?;
//!
//! let report = solver.run(&[6.0, 7.0], Options::new().rtol(1e-12))?;
//! let x = solver.solution().to_vec()?;
//! assert!(report.relative_residual <= 1e-12 && (x[1] - 2.0).abs() < 1e-11);
//! # Ok::<(), clathra::Error>(())
//! ```

mod krylov;
mod matrix;
mod partition;
mod pattern;
mod preconditioner;
mod product;

pub use crate::error::{Failure, Method, Report, Status};
pub use krylov::options::{Options, Progress};
pub use krylov::solver::{ConjugateGradient, Krylov, Level, Solution, Solver, solve};
pub use krylov::steps::{Step, Steps};
pub use krylov::system::System;
pub use matrix::csr::CsrMatrix;
pub use preconditioner::choice::{Multigrid, Preconditioner};
pub use preconditioner::operator::Operator;
pub use product::algorithm::{Product, multiply};
pub use product::plan::{Plan, Shape, Storage};

#[cfg(feature = "mpi")]
pub(crate) use {
    krylov::system::Needs,
    matrix::algebra::diagonal_of,
    matrix::checks::{asymmetry, ensure_finite, mirrors_differ},
    matrix::row_kinds::{RowKind, RowKinds},
    partition::communicator::{Communicator, HaloPattern, Neighbour, owner},
    partition::local_rows::Coupling,
};
