//! Double buffering for a bank on the host: each batch is uploaded while the one before is filtered.

use num_complex::Complex32;
use rayon::prelude::*;

use crate::driver::{HostArray, Stream, Transfer};
use crate::{Device, DeviceArray, Result};

/// Each thread copies this many values at a time to page-locked memory. A single thread would be slower than the bus.
const VALUES_PER_TASK: usize = 1 << 17;

struct Slot {
    templates: DeviceArray<Complex32>,
    /// The last upload, which holds the page-locked copy.
    transfer: Option<Transfer<HostArray<Complex32>>>,
}

pub(super) struct DoubleBuffer {
    uploads: Stream,
    slots: [Slot; 2],
}

impl DoubleBuffer {
    /// For batches of up to `values` values.
    pub(super) fn new(device: &Device, values: usize) -> Result<Self> {
        let uploads = device.stream()?;
        let slot = || -> Result<Slot> {
            let mut templates = DeviceArray::uninit(device, values)?;
            let transfer = uploads.upload(HostArray::zeros(&uploads, values)?, &mut templates)?;
            Ok(Slot { templates, transfer: Some(transfer) })
        };
        Ok(Self { slots: [slot()?, slot()?], uploads })
    }

    /// Starts the upload of batch number `batch`. The work on batch `batch - 2` must have finished.
    pub(super) fn start(&mut self, batch: usize, values: &[Complex32]) -> Result<()> {
        let Slot { templates, transfer } = &mut self.slots[batch % 2];
        // After a failed upload there is no page-locked copy to reuse.
        let mut page_locked =
            transfer.take().map_or_else(|| HostArray::zeros(&self.uploads, templates.len()), Transfer::wait)?;
        let targets = page_locked.as_mut_slice()[..values.len()].par_chunks_mut(VALUES_PER_TASK);
        targets.zip(values.par_chunks(VALUES_PER_TASK)).for_each(|(target, source)| target.copy_from_slice(source));
        *transfer = Some(self.uploads.upload(page_locked, templates)?);
        Ok(())
    }

    /// Makes later work on `queue` wait until the batch has arrived.
    pub(super) fn await_on(&self, queue: &Device, batch: usize) -> Result<()> {
        self.slots[batch % 2].transfer.iter().try_for_each(|transfer| queue.wait_for(transfer.event()))
    }

    pub(super) fn templates(&self, batch: usize) -> &DeviceArray<Complex32> {
        &self.slots[batch % 2].templates
    }
}
