//! The sparse solvers, structure factors and the matched filter on several devices, through MPI.
//!
//! [`Distributed`] has the states and the main methods of [`Base`](crate::Base). Each rank passes its own part: rows
//! of a matrix, reflections, or templates. **Every call that can fail is collective**: all ranks make it, in the same
//! order, and if it fails on one it fails on all.
//!
//! ```no_run
//! use clathra::distributed::{Cluster, Distributed, SplitMatrix};
//! use clathra::sparse::{ConjugateGradient, Options, Shape};
//!
//! let universe = clathra::mpi::initialize().expect("MPI starts only once");
//! let cluster = Cluster::new(&universe.world())?;
//! let rows = cluster.share(1000);
//! let ring = |row| [(row, row, 3.0), (row, (row + 1) % 1000, -1.0), (row, (row + 999) % 1000, -1.0)];
//! let matrix = SplitMatrix::from_triplets(&cluster, rows.clone(), rows.clone().flat_map(ring))?;
//!
//! let mut solver = Distributed::new(&cluster, ConjugateGradient::<f64>::new())?.load(&matrix)?.pin(Shape::vector())?;
//! solver.run(&vec![1.0; rows.len()], Options::new())?;
//! let x = cluster.gather(solver.solution())?;
//! # Ok::<(), clathra::Error>(())
//! ```

mod checks;
mod cluster;
mod filter;
mod link;
mod matrix;
mod search;
mod solver;
mod state;
pub(crate) mod universe;
mod xray;

pub use cluster::Cluster;
pub use link::Traffic;
pub use matrix::SplitMatrix;
pub use solver::SplitSystem;
pub use state::{Distributed, Divisible};
