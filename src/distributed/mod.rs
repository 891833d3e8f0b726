//! Conjugate gradient, structure factors and the matched filter on several devices, through MPI.
//!
//! [`Distributed`] has the states and the main verbs of [`Base`]. Each rank passes its own part: rows of a matrix, reflections,
//! or templates. **Every call that can fail is collective**: all ranks make it, in the same order, and if it fails on
//! one it fails on all.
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

mod cluster;
mod filter;
mod link;
mod matrix;
mod solver;
mod survey;
pub(crate) mod universe;
mod xray;

pub use cluster::{Cluster, Traffic};
pub use matrix::SplitMatrix;
pub use solver::SplitSystem;

use crate::{Algorithm, Base, Compiled, Pinned, Resident, Result};

/// An algorithm whose work can be divided among ranks.
pub trait Divisible: Algorithm {
    /// What must be the same in all ranks' shapes.
    #[doc(hidden)]
    fn common(shape: &Self::Shape<'_>) -> String;
}

/// One rank's [`Base`], in step with those of the others. `T` is the state, as there.
#[derive(Debug)]
pub struct Distributed<T> {
    // Dropped first: it may hold the cluster's communicator.
    base: Base<T>,
    cluster: Cluster,
    /// The templates of earlier ranks.
    first: usize,
}

impl<T> Distributed<T> {
    /// The ranks that do the work.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// The next state, if all ranks have reached it.
    fn advance<S>(&self, base: Result<Base<S>>) -> Result<Distributed<S>> {
        Ok(Distributed { base: self.cluster.agree(base)?, cluster: self.cluster.clone(), first: self.first })
    }
}

impl<A: Divisible> Distributed<Compiled<A>> {
    /// Checks the algorithm's settings, which are the same on all ranks, and builds its general program.
    pub fn new(cluster: &Cluster, algorithm: A) -> Result<Self> {
        let settings = (std::any::type_name::<A>(), format!("{algorithm:?}"));
        let base = cluster.agree(Base::new(cluster.device(), algorithm))?;
        cluster.link.ensure_common("the algorithm's settings", settings)?;
        Ok(Self { base, cluster: cluster.clone(), first: 0 })
    }
}

impl<A: Divisible> Distributed<Resident<A>> {
    /// Prepares for one shape, with each rank's best plan. Reflections are this rank's own; other shapes are common.
    pub fn pin<'a>(&self, shape: impl Into<A::Shape<'a>>) -> Result<Distributed<Pinned<A>>> {
        let shape = self.checked(shape.into())?;
        self.advance(self.base.pin(shape))
    }

    /// Like [`pin`](Self::pin), with a plan from [`plans`](Self::plans). Ranks may have different ones.
    pub fn pin_with<'a>(&self, shape: impl Into<A::Shape<'a>>, plan: A::Plan) -> Result<Distributed<Pinned<A>>> {
        let shape = self.checked(shape.into())?;
        self.advance(self.base.pin_with(shape, plan))
    }

    /// This rank's plans for a shape, best first.
    pub fn plans<'a>(&self, shape: impl Into<A::Shape<'a>>) -> Result<Vec<A::Plan>> {
        self.cluster.agree(self.base.plans(shape))
    }

    fn checked<'a>(&self, shape: A::Shape<'a>) -> Result<A::Shape<'a>> {
        self.cluster.link.ensure_common("the shape", A::common(&shape)).map(|()| shape)
    }
}

impl<A: Divisible> Distributed<Pinned<A>> {
    /// This rank's plan.
    pub fn plan(&self) -> &A::Plan {
        self.base.plan()
    }
}
