//! Krylov solvers. `cg`, `minres`, `bicgstab` and `gmres` each supply an `iteration`. All the rest is shared:
//!
//! - `system` and `loaded` check and upload the matrix, with `classify`, `coupled_penalties` and `diagonal`.
//! - `workspace` holds the vectors, and the `operator`, `preconditioner` and `inner_product` that a method works with.
//! - `steps` queues the iterations, and `convergence` decides from the true residual whether to end or restart.
//! - `methods` chooses the method, and `recovery` moves on to the next one.
//! - `diagnosis` runs the solves with which `null_space` and `range` find out whether a system has no solution.
//!
//! `matrix::row_kinds` defines the kinds of row. A function marked "Collective" must be called by every MPI rank.

mod analysis;
mod bicgstab;
mod cg;
mod classify;
mod convergence;
mod coupled_penalties;
mod diagnosis;
mod diagonal;
mod dirichlet;
mod dirichlet_rows;
mod gmres;
mod hermitian;
mod inner_product;
mod iteration;
mod layout;
mod loaded;
mod methods;
mod minres;
mod null_space;
mod operator;
pub(crate) mod options;
mod outcome;
mod preconditioner;
mod random;
mod range;
mod recovery;
mod replay;
pub(crate) mod solver;
pub(crate) mod steps;
mod survey;
pub(crate) mod system;
mod term_sizes;
mod workspace;
