//! A matrix's compressed rows on the device.

use std::sync::Arc;

use crate::sparse::matrix::csr::{CsrMatrix, Pattern};
use crate::sparse::partition::communicator::HaloPattern;
use crate::sparse::partition::local_rows::Coupling;
use crate::sparse::pattern::device_pattern::DevicePattern;
use crate::sparse::pattern::kernels::Kernels;
use crate::{Device, DeviceArray, Result, Value};

/// The CSR arrays on the device.
pub struct DeviceMatrix<T: Value> {
    /// An `update` does not change it, and copies share it.
    pattern: Arc<DevicePattern>,
    /// One for each entry.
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

impl<T: Value> DeviceMatrix<T> {
    pub(crate) fn new(device: &Device, matrix: &CsrMatrix<T>) -> Result<Self> {
        Self::upload(Arc::new(Kernels::for_patterns(device)?), matrix)
    }

    pub(crate) fn upload(kernels: Arc<Kernels>, matrix: &CsrMatrix<T>) -> Result<Self> {
        let values = DeviceArray::from_host(kernels.device(), matrix.values())?;
        Ok(Self { pattern: DevicePattern::upload(kernels, &matrix.pattern)?, values, border: None })
    }

    /// A matrix of this pattern, whose values `fill` writes.
    pub(crate) fn filled(
        pattern: &Arc<DevicePattern>,
        fill: impl FnOnce(&mut DeviceArray<T>) -> Result<()>,
    ) -> Result<Self> {
        let mut values = pattern.kernels.array(pattern.entries())?;
        fill(&mut values)?;
        Self::from_parts(pattern, values)
    }

    pub(crate) fn from_parts(pattern: &Arc<DevicePattern>, values: DeviceArray<T>) -> Result<Self> {
        ensure_input!(values.len() == pattern.entries(), "a matrix needs one value for each entry");
        Ok(Self { pattern: pattern.clone(), values, border: None })
    }

    /// Makes this one rank's block of a larger matrix, if there is a coupling.
    pub(crate) fn coupled(self, coupling: Option<&Coupling<T>>) -> Result<Self> {
        let Some(Coupling { halo, matrix }) = coupling else { return Ok(self) };
        let matrix = Self::upload(self.pattern.kernels.clone(), matrix)?;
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

    pub(crate) fn pattern(&self) -> &Arc<DevicePattern> {
        &self.pattern
    }

    pub(crate) fn values(&self) -> &DeviceArray<T> {
        &self.values
    }

    /// `CSR_PARAMETERS` of `cl/sparse/number.h`.
    pub(crate) fn arrays(&self) -> (&DeviceArray<u32>, &DeviceArray<u32>, &DeviceArray<T>) {
        (&self.pattern.offsets, &self.pattern.columns, &self.values)
    }

    pub(crate) fn to_host(&self) -> Result<CsrMatrix<T>> {
        Ok(CsrMatrix { pattern: self.pattern.to_host()?, values: self.values.to_vec()? })
    }

    pub(crate) fn ensure_same_coupling(&self, coupling: Option<&Coupling<T>>) -> Result<()> {
        let own = self.border().map(|border| (&border.halo, border.matrix.pattern.on_host.as_ref()));
        ensure_same(own == coupling.map(|new| (&new.halo, Some(&new.matrix.pattern))))
    }

    pub(crate) fn overwrite(&mut self, matrix: &CsrMatrix<T>) -> Result<()> {
        ensure_same_pattern(self.pattern.on_host.as_ref(), &matrix.pattern)?;
        self.values.assign(matrix.values())
    }

    /// Takes the values of a matrix of the same pattern, and of its `coupling`. Returns the array of the old ones.
    pub(crate) fn replace(&mut self, new: Self, coupling: Option<&Coupling<T>>) -> Result<DeviceArray<T>> {
        ensure_same(Arc::ptr_eq(&self.pattern, &new.pattern))?;
        self.border.iter_mut().zip(coupling).try_for_each(|(border, new)| border.matrix.overwrite(&new.matrix))?;
        Ok(std::mem::replace(&mut self.values, new.values))
    }

    pub(crate) fn try_clone(&self) -> Result<Self> {
        let block = Self::from_parts(&self.pattern, self.values.try_clone()?)?;
        let Some(border) = self.border() else { return Ok(block) };
        block.with_border(&border.halo, border.matrix.try_clone()?)
    }
}

pub(crate) fn ensure_same_pattern(loaded: Option<&Arc<Pattern>>, new: &Arc<Pattern>) -> Result<()> {
    ensure_same(loaded == Some(new))
}

fn ensure_same(is_same: bool) -> Result<()> {
    ensure_input!(
        is_same,
        "an update needs entries at the positions of the loaded matrix, but this one has others; use `load`"
    );
    Ok(())
}
