//! Krylov solvers. A method, such as `cg`, supplies its iteration. All the rest is shared:
//!
//! - `system` and `loaded` check and upload the matrix, with `classify`, `coupled_penalties` and `diagonal`.
//! - `workspace` holds the vectors, and the `operator`, `preconditioner` and `inner_product` that a method works with.
//! - `steps` queues the iterations, and `convergence` decides from the true residual whether to end or restart.
//!
//! The shared parts assume a Hermitian definite matrix and real scalars: see `System::analyse`, `Diagonal`, `Stop` and
//! `Scalars`. `matrix::row_kinds` defines the kinds of row. A function marked "Collective" must be called by every MPI
//! rank.

mod analysis;
pub(crate) mod cg;
mod classify;
mod convergence;
mod coupled_penalties;
mod diagonal;
mod dirichlet;
mod dirichlet_rows;
mod inner_product;
mod layout;
mod loaded;
mod operator;
pub(crate) mod options;
mod preconditioner;
pub(crate) mod steps;
mod survey;
pub(crate) mod system;
mod workspace;
