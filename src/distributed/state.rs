//! The typestate of a distributed algorithm.

use super::cluster::Cluster;
use crate::{Algorithm, Base, Compiled, Pinned, Resident, Result};

/// An algorithm whose work can be divided among ranks.
pub trait Divisible: Algorithm {
    /// The part of a shape that must be the same on all ranks, as text.
    #[doc(hidden)]
    fn common(shape: &Self::Shape<'_>) -> String;
}

/// One rank's [`Base`], in step with those of the others. `T` is the state, as there.
#[derive(Debug)]
pub struct Distributed<T> {
    // Dropped first: it may hold the cluster's communicator.
    pub(super) base: Base<T>,
    pub(super) cluster: Cluster,
    /// For the matched filter, the number of templates on earlier ranks.
    pub(super) first_template: usize,
}

impl<T> Distributed<T> {
    /// The ranks that do the work.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// The next state, if all ranks have reached it.
    pub(super) fn advance<S>(&self, base: Result<Base<S>>) -> Result<Distributed<S>> {
        Ok(Distributed {
            base: self.cluster.agree(base)?,
            cluster: self.cluster.clone(),
            first_template: self.first_template,
        })
    }
}

impl<A: Divisible> Distributed<Compiled<A>> {
    /// Checks the algorithm's settings, which are the same on all ranks, and builds its general program.
    pub fn new(cluster: &Cluster, algorithm: A) -> Result<Self> {
        let settings = (std::any::type_name::<A>(), format!("{algorithm:?}"));
        let base = cluster.agree(Base::new(cluster.device(), algorithm))?;
        cluster.link.ensure_common("the algorithm's settings", settings)?;
        Ok(Self { base, cluster: cluster.clone(), first_template: 0 })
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
