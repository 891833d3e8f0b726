//! Sparse matrices, their product with a vector, and conjugate gradient for definite systems, real symmetric or
//! complex Hermitian.
//!
//! **Success means that the recomputed |b - Ax| meets the tolerance.** Anything else is an
//! [`Error::NotConverged`](crate::Error::NotConverged) or [`Error::Breakdown`](crate::Error::Breakdown) that names its
//! [`Status`] and keeps the last iterate. Where identity rows or penalties set boundary values, the other rows must meet
//! the tolerance on their own scale: see [`Report::condensed_relative_residual`].
//!
//! ```
//! use clathra::sparse::{ConjugateGradient, CsrMatrix, Options, Shape};
//! use clathra::{Base, Device};
//!
//! let matrix = CsrMatrix::from_triplets(2, 2, [(0, 0, 4.0), (0, 1, 1.0), (1, 0, 1.0), (1, 1, 3.0)])?;
//! let mut solver = Base::new(&Device::best()?, ConjugateGradient::<f64>::new())?.load(&matrix)?.pin(Shape::vector())?;
//!
//! let report = solver.run(&[6.0, 7.0], Options::new().rtol(1e-12))?;
//! let x = solver.solution().to_vec()?;
//! assert!(report.relative_residual <= 1e-12 && (x[1] - 2.0).abs() < 1e-11);
//! # Ok::<(), clathra::Error>(())
//! ```

pub(crate) mod checks;
mod cycle;
mod device_matrix;
mod diagonal;
mod dirichlet;
mod halo;
mod hierarchy;
mod iteration;
mod kept;
mod loaded;
mod matrix;
mod multiplier;
mod numbering;
mod options;
#[cfg_attr(not(feature = "mpi"), allow(dead_code, reason = "only `distributed` makes parts"))]
mod part;
mod plan;
mod preconditioner;
mod product;
mod scalars;
mod setup;
mod slices;
mod solver;
mod standing;
mod steps;
mod system;

use crate::Value;
pub use crate::error::{Failure, Report, Status};
pub use matrix::CsrMatrix;
pub use options::{Options, Progress};
pub use plan::{Plan, Shape, Storage};
pub use preconditioner::{Multigrid, Preconditioner};
pub use product::{Product, multiply};
pub use solver::{ConjugateGradient, Level, Solution, solve};
pub use steps::{Step, Steps};
pub use system::{Operator, System};

#[cfg(feature = "mpi")]
pub(crate) use {
    diagonal::{Extremes, diagonal_of},
    dirichlet::rows::{RowKind, RowKinds},
    part::{Coupling, Neighbour, Part, Peers, Routes, SUMS_PER_VECTOR},
    setup::{inverse_roots, map_entries, spectrum, with_unit_diagonal},
};
