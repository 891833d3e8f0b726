//! Levels that are split by rows over several ranks. On one device, all that is here does nothing.
//!
//! A rank numbers a level's unknowns with its own first, and after them its ghosts, which other ranks own. So its rows
//! form one rectangular matrix, and the kernels need not know of ranks. Before a product with a vector, the ghosts'
//! values are appended to the vector. Before one with a matrix, their rows are appended to the matrix.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use num_complex::Complex64;

use super::algebra::{Algebra, selection};
use crate::driver::index_u32;
use crate::sparse::partition::communicator::{Communicator, HaloPattern};
use crate::sparse::pattern::kernels::Kernels;
use crate::sparse::product::device_matrix::DeviceMatrix;
use crate::{DeviceArray, Element, Result, Value};

/// Collective operations during a set-up. Each fails if a rank has left the set-up with an error.
#[derive(Clone)]
pub(super) struct Ranks(pub(super) Option<Arc<dyn Communicator>>);

impl Ranks {
    /// Each rank's values.
    pub(super) fn gather(&self, own: &[f64]) -> Result<Vec<Vec<f64>>> {
        let Some(communicator) = &self.0 else { return Ok(vec![own.to_vec()]) };
        communicator.checkpoint()?;
        communicator.gather(own)
    }

    pub(super) fn sum<const N: usize>(&self, own: [f64; N]) -> Result<[f64; N]> {
        let all = self.gather(&own)?;
        Ok(std::array::from_fn(|index| all.iter().map(|values| values[index]).sum()))
    }

    pub(super) fn max(&self, own: f64) -> Result<f64> {
        Ok(self.gather(&[own])?.concat().into_iter().fold(own, f64::max))
    }

    pub(super) fn any(&self, is_true: bool) -> Result<bool> {
        Ok(self.max(is_true.into())? > 0.0)
    }
}

/// This rank's numbers for the unknowns of one level. Ghosts are numbered as they are met.
#[derive(Clone)]
pub(super) struct Numbering {
    pub(super) ranks: Ranks,
    /// Where each rank's unknowns end.
    pub(super) ends: Vec<usize>,
    pub(super) own: Range<usize>,
    ghosts: Vec<usize>,
    places: HashMap<usize, u32>,
}

impl Numbering {
    /// Collective. For a rank that owns this many `rows`, and has no ghosts yet.
    pub(super) fn new(ranks: &Ranks, rows: usize) -> Result<Self> {
        let mut ends = Vec::from_iter(ranks.gather(&[rows as f64])?.iter().map(|own| own[0] as usize));
        (1..ends.len()).for_each(|rank| ends[rank] += ends[rank - 1]);
        let end = ends[ranks.0.as_ref().map_or(0, |communicator| communicator.rank())];
        Ok(Self { ranks: ranks.clone(), ends, own: end - rows..end, ghosts: Vec::new(), places: HashMap::new() })
    }

    /// The unknowns of all ranks.
    pub(super) fn size(&self) -> usize {
        self.ends[self.ends.len() - 1]
    }

    /// This rank's own unknowns and its ghosts.
    pub(super) fn columns(&self) -> usize {
        self.own.len() + self.ghosts.len()
    }

    pub(super) fn local(&mut self, global: usize) -> u32 {
        if self.own.contains(&global) {
            return (global - self.own.start) as u32;
        }
        *self.places.entry(global).or_insert_with(|| {
            self.ghosts.push(global);
            (self.own.len() + self.ghosts.len() - 1) as u32
        })
    }

    pub(super) fn global(&self, local: usize) -> usize {
        local.checked_sub(self.own.len()).map_or(self.own.start + local, |ghost| self.ghosts[ghost])
    }

    /// Collective. The exchange of the ghosts so far; `None` on one device.
    pub(super) fn ghosts(&self, kernels: &Arc<Kernels>) -> Result<Option<Arc<Ghosts>>> {
        let Some(communicator) = &self.ranks.0 else { return Ok(None) };
        index_u32(self.columns(), "the number of a rank's unknowns and ghosts")?;
        let mut sorted = self.ghosts.clone();
        sorted.sort_unstable();
        let places = sorted.iter().map(|ghost| self.places[ghost] as usize - self.own.len()).collect();
        communicator.checkpoint()?;
        let halo = HaloPattern::new(communicator.clone(), &self.ends, self.own.clone(), sorted, Vec::new())?;
        let sent_rows = DeviceArray::from_host(kernels.device(), &halo.sent_rows)?;
        Ok(Some(Arc::new(Ghosts { halo, places, sent_rows, kernels: kernels.clone() })))
    }
}

pub(super) struct Ghosts {
    halo: HaloPattern,
    /// Where each of the halo's ghosts, which are sorted, lies among the ghosts of the numbering.
    places: Vec<usize>,
    sent_rows: DeviceArray<u32>,
    kernels: Arc<Kernels>,
}

impl Ghosts {
    pub(super) fn sent_rows(&self) -> usize {
        self.sent_rows.len()
    }

    /// Collective, within a solve. Overwrites the ghosts of a vector. `packed` is room for the rows that are sent.
    pub(super) fn fill_in_solve<E: Element>(&self, x: &mut DeviceArray<E>, packed: &mut DeviceArray<E>) -> Result<()> {
        let sent = self.pack(x, 1, packed)?;
        self.exchange(x, 1, &sent)
    }

    /// Collective. The same during a set-up, for `width` values in each row.
    pub(super) fn fill<E: Element>(ghosts: Option<&Self>, x: &mut DeviceArray<E>, width: usize) -> Result<()> {
        let Some(ghosts) = ghosts else { return Ok(()) };
        let sent = ghosts.pack(x, width, &mut ghosts.kernels.array(ghosts.sent_rows() * width)?)?;
        ghosts.halo.communicator.checkpoint()?;
        ghosts.exchange(x, width, &sent)
    }

    fn pack<E: Element>(&self, x: &DeviceArray<E>, width: usize, packed: &mut DeviceArray<E>) -> Result<Vec<E>> {
        let mut sent = vec![E::default(); self.sent_rows() * width];
        let fits = x.len() >= self.halo.rows.len() * width && packed.len() >= sent.len();
        ensure_input!(fits, "vectors must fit the matrix");
        // SAFETY: the sent rows are this rank's own, and both arrays were just checked.
        unsafe { self.kernels.gather(packed, x, &self.sent_rows, width) }?;
        packed.memory().read_at(0, &mut sent).map(|()| sent)
    }

    fn exchange<E: Element>(&self, x: &mut DeviceArray<E>, width: usize, sent: &[E]) -> Result<()> {
        let mut received = vec![E::default(); self.places.len() * width];
        let mut placed = received.clone();
        self.halo.exchange(width, sent, &mut received);
        for (values, place) in received.chunks_exact(width).zip(&self.places) {
            placed[place * width..][..width].copy_from_slice(values);
        }
        x.memory_mut().write_at(self.halo.rows.len() * width, &placed)
    }

    /// Collective. A matrix with this rank's rows, and the ghosts' rows after those. Its `columns` gain the ghosts that
    /// the new rows have entries in.
    pub(super) fn append_rows<U: Value>(
        &self,
        algebra: &Algebra<U>,
        matrix: &DeviceMatrix<U>,
        columns: &mut Numbering,
    ) -> Result<DeviceMatrix<U>> {
        let (pattern, halo) = (matrix.pattern(), &self.halo);
        let chosen = selection(pattern, (self.sent_rows(), pattern.rows()), halo.sent_rows.clone())?;
        let sent = algebra.multiply(None, &chosen, matrix)?.to_host()?;
        // A message has each row's length, and then each entry's column, real part and imaginary part.
        let mut messages = vec![Vec::new(); columns.ends.len()];
        for (rank, row) in halo.neighbours.iter().flat_map(|own| own.sent.clone().map(|row| (own.rank, sent.row(row))))
        {
            messages[rank].push(row.len() as u64);
            for (column, value) in row.map(|(column, value)| (columns.global(column), value.to_complex())) {
                messages[rank].extend([column as u64, value.re.to_bits(), value.im.to_bits()]);
            }
        }
        halo.communicator.checkpoint()?;
        let received = halo.communicator.all_to_all(&messages)?.concat();

        let (mut rest, mut rows) = (&received[..], vec![Vec::new(); self.places.len()]);
        for &place in &self.places {
            let entries;
            (entries, rest) = rest[1..].split_at(3 * rest[0] as usize);
            for &[column, re, im] in entries.as_chunks().0 {
                let value = U::from_complex(Complex64::new(f64::from_bits(re), f64::from_bits(im)));
                rows[place].push((columns.local(column as usize), value));
            }
            rows[place].sort_unstable_by_key(|&(column, _)| column);
        }
        let ends = rows.iter().scan(pattern.entries(), |end, row| {
            *end += row.len();
            Some(index_u32(*end, "the number of a rank's entries on a coarse level"))
        });
        let offsets = appended(&pattern.offsets, &ends.collect::<Result<Vec<_>>>()?)?;
        let (indices, values): (Vec<_>, Vec<_>) = rows.concat().into_iter().unzip();
        // A block's columns are met together, so they stay a block.
        let longer = pattern.derive(offsets, appended(&pattern.columns, &indices)?, (columns.columns(), pattern.block));
        DeviceMatrix::from_parts(&longer, appended(matrix.values(), &values)?)
    }
}

fn appended<E: Element>(array: &DeviceArray<E>, more: &[E]) -> Result<DeviceArray<E>> {
    let mut longer = DeviceArray::uninit(array.device(), array.len() + more.len())?;
    longer.memory_mut().copy_range(0, array.memory(), 0..array.len())?;
    longer.memory_mut().write_at(array.len(), more).map(|()| longer)
}
