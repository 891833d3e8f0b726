//! Brings a bank from the host a batch at a time, while the batch before is filtered.

use num_complex::Complex32;
use rayon::prelude::*;

use crate::driver::{HostArray, Stream, Transfer};
use crate::{Device, DeviceArray, Result};

/// Threads copy this many values each to page-locked memory; one alone would be slower than the bus.
const COPIED_TOGETHER: usize = 1 << 17;

struct Slot {
    templates: DeviceArray<Complex32>,
    /// The last upload, which holds the page-locked copy.
    transfer: Option<Transfer<HostArray<Complex32>>>,
}

pub(super) struct Feeder {
    uploads: Stream,
    slots: [Slot; 2],
}

impl Feeder {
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

    /// Starts the upload of a batch. The work on the batch two before must be done.
    pub(super) fn start(&mut self, batch: usize, rows: &[Complex32]) -> Result<()> {
        let Slot { templates, transfer } = &mut self.slots[batch % 2];
        // A failed upload takes its memory with it.
        let mut locked =
            transfer.take().map_or_else(|| HostArray::zeros(&self.uploads, templates.len()), Transfer::wait)?;
        let targets = locked.as_mut_slice()[..rows.len()].par_chunks_mut(COPIED_TOGETHER);
        targets.zip(rows.par_chunks(COPIED_TOGETHER)).for_each(|(target, source)| target.copy_from_slice(source));
        *transfer = Some(self.uploads.upload(locked, templates)?);
        Ok(())
    }

    /// Holds later work on `queue` back until the batch has arrived.
    pub(super) fn await_on(&self, queue: &Device, batch: usize) -> Result<()> {
        self.slots[batch % 2].transfer.iter().try_for_each(|transfer| queue.wait_for(transfer.event()))
    }

    pub(super) fn templates(&self, batch: usize) -> &DeviceArray<Complex32> {
        &self.slots[batch % 2].templates
    }
}
