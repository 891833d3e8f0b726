//! A matrix's compressed rows on the device.

use std::sync::Arc;

use crate::sparse::matrix::csr::{CsrMatrix, Pattern};
use crate::sparse::partition::communicator::HaloPattern;
use crate::sparse::partition::local_rows::Coupling;
use crate::{Device, DeviceArray, Result, Value};

/// The CSR arrays on the device.
pub struct DeviceMatrix<T: Value> {
    structure: Arc<Structure>,
    values: DeviceArray<T>,
    border: Option<Box<Border<T>>>,
}

/// A [`Coupling`] on the device.
pub(crate) struct Border<T: Value> {
    pub(crate) halo: Arc<HaloPattern>,
    pub(crate) rows: DeviceArray<u32>,
    pub(crate) sent_rows: DeviceArray<u32>,
    pub(crate) matrix: DeviceMatrix<T>,
}

/// The arrays that an `update` does not change, and that copies share.
struct Structure {
    pattern: Arc<Pattern>,
    offsets: DeviceArray<u32>,
    columns: DeviceArray<u32>,
}

impl<T: Value> DeviceMatrix<T> {
    pub(crate) fn new(device: &Device, matrix: &CsrMatrix<T>) -> Result<Self> {
        let pattern = matrix.pattern.clone();
        let [offsets, columns] = [&pattern.offsets, &pattern.columns].map(|own| DeviceArray::from_host(device, own));
        let structure = Arc::new(Structure { offsets: offsets?, columns: columns?, pattern });
        Ok(Self { structure, values: DeviceArray::from_host(device, matrix.values())?, border: None })
    }

    /// Makes this one rank's block of a larger matrix, if there is a coupling.
    pub(crate) fn coupled(self, coupling: Option<&Coupling<T>>) -> Result<Self> {
        let Some(Coupling { halo, matrix }) = coupling else { return Ok(self) };
        let matrix = Self::new(self.values.device(), matrix)?;
        self.with_border(halo, matrix)
    }

    fn with_border(self, halo: &Arc<HaloPattern>, matrix: Self) -> Result<Self> {
        let [rows, sent_rows] =
            [&halo.border_rows, &halo.sent_rows].map(|rows| DeviceArray::from_host(self.values.device(), rows));
        Ok(Self {
            border: Some(Box::new(Border { halo: halo.clone(), rows: rows?, sent_rows: sent_rows?, matrix })),
            ..self
        })
    }

    pub(crate) fn device(&self) -> &Device {
        self.values.device()
    }

    pub(crate) fn border(&self) -> Option<&Border<T>> {
        self.border.as_deref()
    }

    pub(crate) fn pattern(&self) -> &Pattern {
        &self.structure.pattern
    }

    /// `CSR_PARAMETERS` of `cl/sparse/number.h`. `CsrMatrix` checked the offsets and the columns.
    pub(crate) fn arrays(&self) -> (&DeviceArray<u32>, &DeviceArray<u32>, &DeviceArray<T>) {
        (&self.structure.offsets, &self.structure.columns, &self.values)
    }

    pub(crate) fn ensure_same_pattern(&self, matrix: &CsrMatrix<T>, coupling: Option<&Coupling<T>>) -> Result<()> {
        let own = self.border().map(|border| (&border.halo, &border.matrix.structure.pattern));
        ensure_input!(
            matrix.pattern == self.structure.pattern && own == coupling.map(|new| (&new.halo, &new.matrix.pattern)),
            "an update needs entries at the positions of the loaded matrix, but this one has others; use `load`"
        );
        Ok(())
    }

    pub(crate) fn overwrite(&mut self, matrix: &CsrMatrix<T>, coupling: Option<&Coupling<T>>) -> Result<()> {
        self.ensure_same_pattern(matrix, coupling)?;
        for (border, coupling) in self.border.iter_mut().zip(coupling) {
            border.matrix.overwrite(&coupling.matrix, None)?;
        }
        self.values.assign(matrix.values())
    }

    pub(crate) fn try_clone(&self) -> Result<Self> {
        let block = Self { structure: self.structure.clone(), values: self.values.try_clone()?, border: None };
        let Some(border) = self.border() else { return Ok(block) };
        block.with_border(&border.halo, border.matrix.try_clone()?)
    }
}
