//! The list of a matrix's rows that hold a boundary condition or a constraint, on the device.

use crate::sparse::matrix::row_kinds::{RowKind, RowKinds};
use crate::{Device, DeviceArray, Result, Value};

/// The kinds in the order of the list, so that each kernel takes the rows up to some kind.
const ORDER: [RowKind; 6] = [
    RowKind::FixedPenalty,
    RowKind::Identity,
    RowKind::Penalty,
    RowKind::SmallIdentity,
    RowKind::BlockPenalty,
    RowKind::Constraint,
];

pub(super) struct DirichletRows<T: Value> {
    pub(super) rows: DeviceArray<u32>,
    pub(super) diagonal: DeviceArray<T>,
    /// Where the rows of each kind end.
    ends: [usize; ORDER.len()],
}

impl<T: Value> DirichletRows<T> {
    /// `None` if the whole matrix has only free rows. `entries` is its diagonal. Reuses the arrays of an `earlier` list
    /// of the same length.
    pub(super) fn new(device: &Device, entries: &[T], kinds: &RowKinds, earlier: Option<Self>) -> Result<Option<Self>> {
        let Some(kinds) = &kinds.kinds else { return Ok(None) };
        let mut list = Vec::new();
        let ends = ORDER.map(|kind| {
            list.extend((0..kinds.len() as u32).filter(|&row| kinds[row as usize] == kind));
            list.len()
        });
        let (mut rows, mut diagonal) = match earlier.filter(|earlier| earlier.rows.len() == list.len()) {
            Some(Self { rows, diagonal, .. }) => (rows, diagonal),
            None => (DeviceArray::uninit(device, list.len())?, DeviceArray::uninit(device, list.len())?),
        };
        rows.assign(&list)?;
        diagonal.assign(&Vec::from_iter(list.iter().map(|&row| entries[row as usize])))?;
        Ok(Some(Self { rows, diagonal, ends }))
    }

    /// The number of rows of this kind and of those before it.
    pub(super) fn through(&self, kind: RowKind) -> usize {
        ORDER.iter().position(|&own| own == kind).map_or(0, |index| self.ends[index])
    }

    pub(super) fn try_clone(&self) -> Result<Self> {
        Ok(Self { rows: self.rows.try_clone()?, diagonal: self.diagonal.try_clone()?, ends: self.ends })
    }
}
