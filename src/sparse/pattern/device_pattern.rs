//! Where a matrix on the device has entries.

use std::sync::{Arc, Mutex, Weak};

use super::kernels::Kernels;
use super::layout::{RowLayout, RowLengths};
use crate::sparse::matrix::csr::Pattern;
use crate::{Device, DeviceArray, Result};

/// The offsets rise from 0 to the number of entries, and each row's columns are distinct and less than `column_count`.
/// All launches on a pattern rely on this. The columns rise too, except in a product that a CPU was not asked to sort.
pub(crate) struct DevicePattern {
    pub(crate) offsets: DeviceArray<u32>,
    pub(crate) columns: DeviceArray<u32>,
    pub(crate) column_count: usize,
    /// Each row is known to be made of whole blocks of this many columns, from a multiple of that.
    pub(crate) block: usize,
    /// The same pattern, if it came from the host.
    pub(crate) on_host: Option<Arc<Pattern>>,
    /// Shared with the patterns that derive from this one.
    pub(crate) kernels: Arc<Kernels>,
    pub(super) known_lengths: Mutex<Option<RowLengths>>,
    pub(super) known_layouts: Mutex<Vec<Weak<RowLayout>>>,
}

impl DevicePattern {
    pub(crate) fn upload(kernels: Arc<Kernels>, pattern: &Arc<Pattern>) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            offsets: DeviceArray::from_host(kernels.device(), &pattern.offsets)?,
            columns: DeviceArray::from_host(kernels.device(), &pattern.columns)?,
            column_count: pattern.column_count,
            block: 1,
            on_host: Some(pattern.clone()),
            kernels,
            known_lengths: Mutex::default(),
            known_layouts: Mutex::default(),
        }))
    }

    /// Another pattern on the same device, from arrays that a kernel has filled.
    pub(crate) fn derive(
        &self,
        offsets: DeviceArray<u32>,
        columns: DeviceArray<u32>,
        (column_count, block): (usize, usize),
    ) -> Arc<Self> {
        Arc::new(Self {
            offsets,
            columns,
            column_count,
            block,
            on_host: None,
            kernels: self.kernels.clone(),
            known_lengths: Mutex::default(),
            known_layouts: Mutex::default(),
        })
    }

    pub(crate) fn device(&self) -> &Device {
        self.kernels.device()
    }

    pub(crate) fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    pub(crate) fn entries(&self) -> usize {
        self.columns.len()
    }

    pub(crate) fn to_host(&self) -> Result<Arc<Pattern>> {
        if let Some(pattern) = &self.on_host {
            return Ok(pattern.clone());
        }
        let (offsets, columns) = (self.offsets.to_vec()?, self.columns.to_vec()?);
        Ok(Arc::new(Pattern { column_count: self.column_count, offsets, columns }))
    }
}
