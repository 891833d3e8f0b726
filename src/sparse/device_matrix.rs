//! A matrix's compressed rows on the device.

use std::sync::Arc;

use super::matrix::Pattern;
use super::{CsrMatrix, Value};
use crate::{Device, DeviceArray, Result};

/// The CSR arrays on the device.
pub struct DeviceMatrix<T: Value> {
    structure: Arc<Structure>,
    values: DeviceArray<T>,
}

/// What `update` keeps.
struct Structure {
    pattern: Arc<Pattern>,
    offsets: DeviceArray<u32>,
    columns: DeviceArray<u32>,
}

impl<T: Value> DeviceMatrix<T> {
    pub(super) fn new(device: &Device, matrix: &CsrMatrix<T>) -> Result<Self> {
        let pattern = matrix.pattern.clone();
        let structure = Structure {
            offsets: DeviceArray::from_host(device, &pattern.offsets)?,
            columns: DeviceArray::from_host(device, &pattern.columns)?,
            pattern,
        };
        Ok(Self { structure: Arc::new(structure), values: DeviceArray::from_host(device, matrix.values())? })
    }

    pub(super) fn pattern(&self) -> &Pattern {
        &self.structure.pattern
    }

    /// `CSR_PARAMETERS` of `cl/sparse/number.h`. `CsrMatrix` checked the offsets and the columns.
    pub(super) fn arrays(&self) -> (&DeviceArray<u32>, &DeviceArray<u32>, &DeviceArray<T>) {
        (&self.structure.offsets, &self.structure.columns, &self.values)
    }

    pub(super) fn ensure_same_pattern(&self, matrix: &CsrMatrix<T>) -> Result<()> {
        ensure_input!(
            matrix.pattern == self.structure.pattern,
            "an update needs entries at the positions of the loaded matrix, but this one has others; use `load`"
        );
        Ok(())
    }

    pub(super) fn overwrite(&mut self, matrix: &CsrMatrix<T>) -> Result<()> {
        self.ensure_same_pattern(matrix)?;
        self.values.assign(matrix.values())
    }

    pub(super) fn try_clone(&self) -> Result<Self> {
        Ok(Self { structure: self.structure.clone(), values: self.values.try_clone()? })
    }
}
