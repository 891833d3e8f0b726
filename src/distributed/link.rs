//! The collective calls and messages of a cluster, and how one rank's failure reaches the others.
//!
//! Outside a solve, each rank does its own work and then all [`agree`](Link::agree) on whether any failed. A solve
//! cannot afford that after each launch. Instead, all its all-reduces have the same length and carry a failure flag, so
//! a rank that has failed can join whichever comes next. Until then it answers its neighbours with empty messages.

use std::fmt::{self, Debug};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use mpi::collective::SystemOperation;
use mpi::datatype::{Partition, PartitionMut};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator as MpiCommunicator, CommunicatorCollectives, Destination, MatchedReceiveVec, Source};

use crate::driver::index_u32;
use crate::sparse::{Communicator, Neighbour};
use crate::{Element, Error, Result};

const HALO_TAG: i32 = 1;

/// What one rank has sent for the sparse solvers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// All-reduces within solves.
    pub all_reduces: u64,
    /// Messages to neighbours.
    pub messages: u64,
    /// The size of those messages.
    pub bytes: u64,
}

pub(super) struct Link {
    communicator: ManuallyDrop<SimpleCommunicator>,
    pub(super) rank: usize,
    pub(super) size: usize,
    /// The number of values in each all-reduce of the present solve, without the flag.
    width: AtomicUsize,
    has_seen_flag: AtomicBool,
    /// Whether a checkpoint has met another rank's failure, in place of this rank's next [`agree`](Self::agree).
    has_agreed_early: AtomicBool,
    sums: AtomicU64,
    messages: AtomicU64,
    bytes: AtomicU64,
}

// SAFETY: a link is only ever reached through a `Cluster`, or a value that holds one, and those stay on their thread.
unsafe impl Send for Link {}
// SAFETY: as above. Host threads that set up a preconditioner do not touch it.
unsafe impl Sync for Link {}

/// A zeroed buffer that is allocated even if empty. Open MPI would take an empty vector's address for `MPI_IN_PLACE`.
fn buffer(bytes: usize) -> Vec<u8> {
    let mut buffer = Vec::with_capacity(bytes.max(1));
    buffer.resize(bytes, 0);
    buffer
}

fn joined<T: Element, P: AsRef<[T]>>(pieces: &[P]) -> Vec<u8> {
    let mut bytes = buffer(0);
    pieces.iter().for_each(|piece| bytes.extend_from_slice(bytemuck::cast_slice(piece.as_ref())));
    bytes
}

/// The counts and displacements, in bytes, of a collective call with a piece for each rank.
struct Layout {
    counts: Vec<i32>,
    starts: Vec<i32>,
    total: usize,
}

impl Layout {
    fn new(sizes: &[u64]) -> Result<Self> {
        let total = index_u32(sizes.iter().sum::<u64>() as usize, "the number of bytes that ranks share at once")?;
        let counts: Vec<i32> = sizes.iter().map(|&size| size as i32).collect();
        let starts = counts.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count))).collect();
        Ok(Self { counts, starts, total: total as usize })
    }

    /// The pieces that `fill` writes.
    fn receive<T: Element>(&self, fill: impl FnOnce(&mut PartitionMut<'_, [u8], &[i32], &[i32]>)) -> Vec<Vec<T>> {
        let mut bytes = buffer(self.total);
        fill(&mut PartitionMut::new(&mut bytes[..], &self.counts[..], &self.starts[..]));
        let piece = |(&start, &count): (&i32, &i32)| {
            let mut piece = vec![T::default(); count as usize / size_of::<T>()];
            let target = bytemuck::cast_slice_mut(&mut piece);
            target.copy_from_slice(&bytes[start as usize..][..target.len()]);
            piece
        };
        self.starts.iter().zip(&self.counts).map(piece).collect()
    }
}

impl Link {
    /// On a copy of the communicator, so that our messages never meet the caller's.
    pub(super) fn new(communicator: &impl MpiCommunicator) -> Self {
        Self {
            rank: communicator.rank() as usize,
            size: communicator.size() as usize,
            communicator: ManuallyDrop::new(communicator.duplicate()),
            width: 0.into(),
            has_seen_flag: false.into(),
            has_agreed_early: false.into(),
            sums: 0.into(),
            messages: 0.into(),
            bytes: 0.into(),
        }
    }

    pub(super) fn rank_on_node(&self) -> usize {
        self.communicator.split_shared(self.rank as i32).rank() as usize
    }

    pub(super) fn traffic(&self) -> Traffic {
        let [all_reduces, messages, bytes] = [&self.sums, &self.messages, &self.bytes].map(|count| count.load(Relaxed));
        Traffic { all_reduces, messages, bytes }
    }

    /// Each rank's values.
    pub(super) fn all_gather<T: Element>(&self, own: &[T]) -> Result<Vec<Vec<T>>> {
        let mut sizes = vec![0u64; self.size];
        self.communicator.all_gather_into(&(size_of_val(own) as u64), &mut sizes[..]);
        let sent = joined(&[own]);
        Ok(Layout::new(&sizes)?.receive(|target| self.communicator.all_gather_varcount_into(&sent[..], target)))
    }

    /// Sends each rank its piece, and returns the piece from each.
    pub(super) fn all_to_all<T: Element>(&self, pieces: &[Vec<T>]) -> Result<Vec<Vec<T>>> {
        let sizes: Vec<u64> = pieces.iter().map(|piece| size_of_val(&piece[..]) as u64).collect();
        let mut their_sizes = vec![0u64; self.size];
        self.communicator.all_to_all_into(&sizes[..], &mut their_sizes[..]);
        let (own, theirs) = self.agree(Layout::new(&sizes).and_then(|own| Ok((own, Layout::new(&their_sizes)?))))?;
        let sent = joined(pieces);
        let sent = Partition::new(&sent[..], &own.counts[..], &own.starts[..]);
        Ok(theirs.receive(|target| self.communicator.all_to_all_varcount_into(&sent, target)))
    }

    /// If this rank failed, its own error. If only others did, the error of the first of them. Otherwise `result`.
    pub(super) fn agree<R>(&self, result: Result<R>) -> Result<R> {
        if self.has_agreed_early.swap(false, Relaxed) {
            return result;
        }
        let (own, mut first) = (if result.is_err() { self.rank } else { self.size } as u64, 0u64);
        self.communicator.all_reduce_into(&own, &mut first, SystemOperation::min());
        let rank = first as usize;
        if rank == self.size {
            return result;
        }
        let own =
            result.as_ref().err().filter(|_| rank == self.rank).map_or(String::new(), |error| format!("{error:#}"));
        let message = String::from_utf8_lossy(&self.all_gather(own.as_bytes())?[rank]).into_owned();
        result.and(Err(Error::OtherRank { rank, message }))
    }

    /// Fails on all ranks unless they have equal values. `what` names those.
    pub(super) fn ensure_common(&self, what: &str, value: impl Hash) -> Result<()> {
        let mut hasher = DefaultHasher::new();
        value.hash(&mut hasher);
        let mut hashes = vec![0u64; self.size];
        self.communicator.all_gather_into(&hasher.finish(), &mut hashes[..]);
        match hashes.iter().position(|&hash| hash != hashes[0]) {
            Some(rank) => Err(invalid!("{what} must be the same on all ranks, but rank {rank} differs from rank 0")),
            None => Ok(()),
        }
    }

    /// Runs a solve whose all-reduces have up to `width` values. If it fails or panics on one rank, it ends on all.
    pub(super) fn solve<R>(&self, width: usize, solve: impl FnOnce() -> Result<R>) -> Result<R> {
        self.width.store(width, Relaxed);
        self.has_seen_flag.store(false, Relaxed);
        let outcome = catch_unwind(AssertUnwindSafe(solve));
        // A solve that does not converge has ended alike on all ranks.
        let own_failure = match &outcome {
            _ if self.has_seen_flag.load(Relaxed) => None,
            Ok(result) => {
                result.as_ref().err().filter(|error| error.failure().is_none()).map(|error| format!("{error:#}"))
            }
            Err(_) => Some("a callback panicked".into()),
        };
        let all_succeeded = !self.has_seen_flag.load(Relaxed) && self.flagged_sum(&mut [], own_failure.is_some(), true);
        let is_own = own_failure.is_some();
        let shared = match all_succeeded {
            true => Ok(()),
            false => self.agree(own_failure.map_or(Ok(()), |message| Err(Error::InvalidInput(message)))),
        };
        let result = outcome.unwrap_or_else(|panic| resume_unwind(panic));
        if is_own { result } else { shared.and(result) }
    }

    /// An all-reduce that returns false if any rank raised the flag. A rank that `has_left` the solve answers its
    /// neighbours' halo messages meanwhile, so that they can reach this call.
    fn flagged_sum(&self, values: &mut [f64], flag: bool, has_left: bool) -> bool {
        let mut own = vec![0.0; 1 + self.width.load(Relaxed)];
        own[0] = f64::from(flag);
        own[1..][..values.len()].copy_from_slice(values);
        let mut sums = own.clone();
        mpi::request::scope(|scope| {
            // A rank can answer messages only during a non-blocking all-reduce, and MPI does not match that with a
            // blocking one, so all ranks use this kind.
            let mut request =
                self.communicator.immediate_all_reduce_into(scope, &own[..], &mut sums[..], SystemOperation::sum());
            if !has_left {
                return request.wait_without_status();
            }
            while let Err(pending) = request.test() {
                request = pending;
                if let Some(message) = self.communicator.any_process().immediate_matched_probe_with_tag(HALO_TAG) {
                    let sender = message.matched_receive_vec::<u8>().1.source_rank();
                    self.communicator.process_at_rank(sender).send_with_tag(&buffer(0)[..], HALO_TAG);
                }
            }
        });
        self.sums.fetch_add(1, Relaxed);
        values.copy_from_slice(&sums[1..][..values.len()]);
        sums[0] == 0.0
    }
}

impl Communicator for Link {
    fn rank(&self) -> usize {
        self.rank
    }

    fn checkpoint(&self) -> Result<()> {
        self.agree(Ok(())).inspect_err(|_| self.has_agreed_early.store(true, Relaxed))
    }

    fn all_to_all(&self, pieces: &[Vec<u64>]) -> Result<Vec<Vec<u64>>> {
        Link::all_to_all(self, pieces)
    }

    fn sum(&self, values: &mut [f64]) {
        for piece in values.chunks_mut(1 << 24) {
            self.communicator.all_reduce_into(&piece.to_vec()[..], piece, SystemOperation::sum());
        }
    }

    fn gather(&self, own: &[f64]) -> Result<Vec<Vec<f64>>> {
        self.all_gather(own)
    }

    fn sum_in_solve(&self, values: &mut [f64]) -> Result<()> {
        let all_succeeded = self.flagged_sum(values, false, false);
        self.has_seen_flag.store(!all_succeeded, Relaxed);
        // `solve` replaces this message by that of the rank that failed.
        ensure_input!(all_succeeded, "another rank failed");
        Ok(())
    }

    fn exchange(&self, neighbours: &[Neighbour], item_bytes: usize, sent: &[u8], mut received: &mut [u8]) {
        mpi::request::scope(|scope| {
            let (mut receives, mut sends) = (Vec::new(), Vec::new());
            for neighbour in neighbours {
                let (process, piece) = (self.communicator.process_at_rank(neighbour.rank as i32), &neighbour.sent);
                let target;
                (target, received) = std::mem::take(&mut received).split_at_mut(neighbour.received.len() * item_bytes);
                receives.push(process.immediate_receive_into_with_tag(scope, target, HALO_TAG));
                let message = &sent[piece.start * item_bytes..piece.end * item_bytes];
                sends.push(process.immediate_send_with_tag(scope, message, HALO_TAG));
            }
            receives.into_iter().chain(sends).for_each(|request| request.wait_without_status());
        });
        self.messages.fetch_add(neighbours.len() as u64, Relaxed);
        self.bytes.fetch_add(sent.len() as u64, Relaxed);
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // Freeing it any later would abort the process.
        if !mpi::environment::is_finalized() {
            // SAFETY: it is not used again.
            unsafe { ManuallyDrop::drop(&mut self.communicator) }
        }
    }
}

impl Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rank {} of {}", self.rank, self.size)
    }
}
