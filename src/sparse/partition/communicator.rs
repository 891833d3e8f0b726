//! Communication between the ranks that share a matrix. `distributed` implements it with MPI.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use crate::{Element, Result};

/// The most values that one [`Communicator::sum_in_solve`] takes for each right-hand side, except in GMRES.
#[cfg(feature = "mpi")]
pub(crate) const SUMS_PER_VECTOR: usize = 6;

/// Collective operations: all ranks make the same calls in the same order.
pub(crate) trait Communicator: Debug + Send + Sync {
    fn rank(&self) -> usize;

    /// Fails if any rank has left the set-up with an error. Whatever can fail on one rank alone needs this before the
    /// next collective call.
    fn checkpoint(&self) -> Result<()>;

    /// Sends each rank its piece, and returns the piece from each, outside a solve.
    fn all_to_all(&self, pieces: &[Vec<u64>]) -> Result<Vec<Vec<u64>>>;

    /// Adds up the values of all ranks, outside a solve.
    fn sum(&self, values: &mut [f64]);

    /// The same within a solve, where it fails once any rank has failed.
    fn sum_in_solve(&self, values: &mut [f64]) -> Result<()>;

    /// Each rank's values, outside a solve.
    fn gather(&self, own: &[f64]) -> Result<Vec<Vec<f64>>>;

    /// Swaps one message with each neighbour, whose ranges count items of `item_bytes`.
    fn exchange(&self, neighbours: &[Neighbour], item_bytes: usize, sent: &[u8], received: &mut [u8]);
}

/// A rank that sends to this one, or receives from it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Neighbour {
    pub(crate) rank: usize,
    /// Its range of [`HaloPattern::sent_rows`].
    pub(crate) sent: Range<usize>,
    /// Its range of [`HaloPattern::ghosts`].
    pub(crate) received: Range<usize>,
}

/// The values of x that a rank sends and receives for a product.
#[derive(Debug)]
pub(crate) struct HaloPattern {
    pub(crate) communicator: Arc<dyn Communicator>,
    /// This rank's rows, of the `size` rows of the whole matrix.
    pub(crate) rows: Range<usize>,
    pub(crate) size: usize,
    pub(crate) neighbours: Vec<Neighbour>,
    pub(crate) sent_rows: Vec<u32>,
    /// This rank's rows that have an entry in a ghost's column.
    pub(crate) border_rows: Vec<u32>,
    /// The other ranks' unknowns that this rank needs, ascending, as numbered in the whole matrix.
    pub(crate) ghosts: Vec<usize>,
}

impl PartialEq for HaloPattern {
    fn eq(&self, other: &Self) -> bool {
        (&self.rows, &self.neighbours, &self.sent_rows, &self.border_rows, &self.ghosts)
            == (&other.rows, &other.neighbours, &other.sent_rows, &other.border_rows, &other.ghosts)
    }
}

/// The rank that holds a row, given where each rank's rows end.
pub(crate) fn owner(ends: &[usize], row: usize) -> usize {
    ends.partition_point(|&end| end <= row)
}

impl HaloPattern {
    /// Collective. Tells each ghost's owner to send it.
    pub(crate) fn new(
        communicator: Arc<dyn Communicator>,
        ends: &[usize],
        rows: Range<usize>,
        ghosts: Vec<usize>,
        border_rows: Vec<u32>,
    ) -> Result<Self> {
        let mut wanted = vec![Vec::new(); ends.len()];
        ghosts.iter().for_each(|&ghost| wanted[owner(ends, ghost)].push(ghost as u64));
        let asked = communicator.all_to_all(&wanted)?;
        let (mut neighbours, mut sent_rows, mut received) = (Vec::new(), Vec::new(), 0);
        for (rank, (wanted, asked)) in wanted.iter().zip(asked).enumerate() {
            if wanted.len() + asked.len() > 0 {
                let sent = sent_rows.len()..sent_rows.len() + asked.len();
                neighbours.push(Neighbour { rank, sent, received: received..received + wanted.len() });
                sent_rows.extend(asked.into_iter().map(|row| (row as usize - rows.start) as u32));
                received += wanted.len();
            }
        }
        Ok(Self { communicator, rows, size: ends[ends.len() - 1], neighbours, sent_rows, border_rows, ghosts })
    }

    /// Sends `per_row` values for each sent row, and receives as many for each ghost.
    pub(crate) fn exchange<T: Element>(&self, per_row: usize, sent: &[T], received: &mut [T]) {
        let (sent, received) = (bytemuck::cast_slice(sent), bytemuck::cast_slice_mut(received));
        self.communicator.exchange(&self.neighbours, per_row * size_of::<T>(), sent, received);
    }
}
