//! The ranks of a communicator, each with its device.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use mpi::traits::Communicator;

use super::link::{Link, Traffic};
use crate::{ArrayInput, Device, Element, Result};

/// The ranks that work together, as one of them sees them. It is not `Send`, since only the thread that made it may
/// call MPI.
#[derive(Clone)]
pub struct Cluster {
    pub(super) link: Arc<Link>,
    device: Device,
    not_send: PhantomData<*const ()>,
}

impl Cluster {
    /// Collective. The ranks on a node are assigned round-robin to its devices of the kind that [`Device::best`]
    /// chooses.
    pub fn new(communicator: &impl Communicator) -> Result<Self> {
        let link = Link::new(communicator);
        let device = link.agree(Device::best_in_turn(link.rank_on_node()))?;
        Ok(Self { link: Arc::new(link), device, not_send: PhantomData })
    }

    /// Collective. Each rank brings its own device.
    pub fn with_device(communicator: &impl Communicator, device: &Device) -> Self {
        Self { link: Arc::new(Link::new(communicator)), device: device.clone(), not_send: PhantomData }
    }

    /// This rank's device.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// This rank.
    pub fn rank(&self) -> usize {
        self.link.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.link.size
    }

    /// This rank's part of `count` things that are split evenly and in order.
    pub fn share(&self, count: usize) -> Range<usize> {
        let start = |rank: usize| (count as u128 * rank as u128 / self.size() as u128) as usize;
        start(self.rank())..start(self.rank() + 1)
    }

    /// Collective. Makes an error on any rank an error on all, for your own steps such as reading a file, so that
    /// all ranks can recover together.
    pub fn agree<R>(&self, result: Result<R>) -> Result<R> {
        self.link.agree(result)
    }

    /// Collective. Gives every rank the values of all, in the order of the ranks, up to 2 GiB.
    pub fn gather<'a, T: Element>(&self, own: impl Into<ArrayInput<'a, T>>) -> Result<Vec<T>> {
        let own = self.agree(match own.into() {
            ArrayInput::Host(view) => Ok(view.to_vec()),
            ArrayInput::Device(array) => array.to_vec(),
        })?;
        Ok(self.link.all_gather(&own)?.concat())
    }

    /// What this rank has sent so far.
    pub fn traffic(&self) -> Traffic {
        self.link.traffic()
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} on {}", self.link, self.device.name())
    }
}
