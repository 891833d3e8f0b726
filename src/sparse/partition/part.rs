//! What the solver needs to know when its matrix is one part of a larger one, split by rows.
//!
//! A part's own columns make a square block, which is loaded like any matrix. The values that it needs from other parts
//! are its ghosts, and its border rows are those that use any.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use crate::sparse::matrix::csr::CsrMatrix;
use crate::sparse::matrix::diagonal::Extremes;
use crate::sparse::matrix::row_kinds::RowKinds;
use crate::{DeviceArray, Element, Real, Result, Value};

/// The most numbers that one sum takes for each right-hand side.
pub(crate) const SUMS_PER_VECTOR: usize = 4;

/// The holders of all parts. Each makes the same calls in the same order.
pub(crate) trait Peers: Debug + Send + Sync {
    /// Adds up the values of all. It fails once any of them has failed.
    fn sum(&self, values: &mut [f64]) -> Result<()>;

    /// Swaps one message with each neighbour, whose ranges count items of `item_bytes`.
    fn exchange(&self, neighbours: &[Neighbour], item_bytes: usize, sent: &[u8], received: &mut [u8]);
}

/// A part that sends to this one, or receives from it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Neighbour {
    pub(crate) rank: usize,
    /// Among the sent rows.
    pub(crate) sent: Range<usize>,
    /// Among the ghosts.
    pub(crate) received: Range<usize>,
}

/// Which values go where.
#[derive(Debug)]
pub(crate) struct Routes {
    pub(crate) peers: Arc<dyn Peers>,
    /// This part's, among the `size` of the whole matrix.
    pub(crate) rows: Range<usize>,
    pub(crate) size: usize,
    pub(crate) neighbours: Vec<Neighbour>,
    pub(crate) sent_rows: Vec<u32>,
    pub(crate) border_rows: Vec<u32>,
    /// Their rows in the whole matrix, ascending.
    pub(crate) ghosts: Vec<usize>,
}

/// The entries outside a part's block.
#[derive(Clone, Debug)]
pub(crate) struct Coupling<T> {
    pub(crate) routes: Arc<Routes>,
    /// Border rows by ghosts.
    pub(crate) matrix: CsrMatrix<T>,
}

/// A block's place in the whole system.
#[derive(Clone, Debug)]
pub(crate) struct Part<'a, T: Value> {
    pub(crate) coupling: &'a Coupling<T>,
    pub(crate) kinds: RowKinds,
    /// Of the whole diagonal.
    pub(crate) extremes: Extremes,
    /// For Chebyshev: the coupling once the whole matrix is scaled to a unit diagonal, and the largest eigenvalue then.
    pub(crate) scaled: Option<(Coupling<T::Double>, f64)>,
}

impl<T: Value> Coupling<T> {
    /// The ghosts of a vector on the host. All parts make the call together.
    pub(crate) fn ghosts_of<U: Value>(&self, own: &[U]) -> Vec<U> {
        let sent: Vec<U> = self.routes.sent_rows.iter().map(|&row| own[row as usize]).collect();
        let mut ghosts = vec![U::zero(); self.routes.ghosts.len()];
        self.routes.exchange(1, &sent, &mut ghosts);
        ghosts
    }

    /// The ghost and the value of each entry in a row of the block.
    pub(crate) fn row(&self, row: usize) -> impl Iterator<Item = (usize, T)> {
        self.matrix.row(self.routes.border_rows.binary_search(&(row as u32)).unwrap_or(usize::MAX))
    }
}

impl PartialEq for Routes {
    fn eq(&self, other: &Self) -> bool {
        (&self.rows, &self.neighbours, &self.sent_rows, &self.border_rows, &self.ghosts)
            == (&other.rows, &other.neighbours, &other.sent_rows, &other.border_rows, &other.ghosts)
    }
}

impl Routes {
    /// Sends the values of the sent rows and receives those of the ghosts, `each` a row.
    pub(crate) fn exchange<T: Element>(&self, each: usize, sent: &[T], received: &mut [T]) {
        self.peers.exchange(
            &self.neighbours,
            each * size_of::<T>(),
            bytemuck::cast_slice(sent),
            bytemuck::cast_slice_mut(received),
        );
    }

    /// Makes the work-groups' shares add up to those of all parts, in one sum. Each array holds pairs, for one vector
    /// after the other.
    pub(crate) fn sum_shares<R: Real>(&self, arrays: &mut [&mut DeviceArray<R>], vectors: usize) -> Result<()> {
        let mut totals = Vec::new();
        for array in arrays.iter() {
            for shares in array.to_vec()?.chunks_exact(array.len() / vectors) {
                totals.extend(
                    [0, 1].map(|half| shares[half..].iter().step_by(2).map(|&share| share.into()).sum::<f64>()),
                );
            }
        }
        self.peers.sum(&mut totals)?;
        arrays.iter_mut().zip(totals.chunks_exact(2 * vectors)).try_for_each(|(array, totals)| {
            let mut shares = vec![R::zero(); array.len()];
            for (own, total) in shares.chunks_exact_mut(array.len() / vectors).zip(totals.chunks_exact(2)) {
                (own[0], own[1]) = (R::from_f64(total[0]), R::from_f64(total[1]));
            }
            array.assign(&shares)
        })
    }

    /// The norms of whole vectors from those of the parts. Tiny and huge ones are squared in units of their own.
    pub(crate) fn whole_norms(&self, norms: &[f64]) -> Result<Vec<f64>> {
        let units = [-600.0, 0.0, 600.0].map(f64::exp2);
        let squares = |&norm: &f64| {
            let (mut squares, class) = ([0.0; 3], usize::from(norm > 1e-140) + usize::from(norm > 1e140));
            squares[class] = (norm / units[class]).powi(2);
            squares
        };
        let mut sums: Vec<f64> = norms.iter().flat_map(squares).collect();
        self.peers.sum(&mut sums)?;
        let norm = |sums: &[f64]| sums.iter().zip(units).map(|(sum, unit)| sum.sqrt() * unit).fold(0.0, f64::hypot);
        Ok(sums.chunks_exact(3).map(norm).collect())
    }

    /// Whether it is true on any part.
    pub(crate) fn any(&self, is_true: bool) -> Result<bool> {
        let mut count = [f64::from(is_true)];
        self.peers.sum(&mut count).map(|()| count[0] > 0.0)
    }
}
