//! Builds and launches a search: the data are whitened, and each batch of templates is filtered and given its
//! chi-squared.

use std::ops::{ControlFlow, Range};

use num_complex::Complex32;

use super::chisq::Chisq;
use super::correlator::Correlator;
use super::data::{Data, Whitened, Whitener};
use super::loaded::{Loaded, Storage};
use super::plan::{Plan, Problem};
use super::rows::{Operands, Rows};
use super::scale::Scale;
use super::streaming::DoubleBuffer;
use super::trigger::Trigger;
use crate::driver::poll_interrupt;
use crate::peaks::{self, Layout, Peaks};
use crate::{Device, DeviceArray, Error, Result};

/// Takes the number of templates that are done.
pub(crate) type Callback<'a> = dyn FnMut(usize) -> anyhow::Result<ControlFlow<()>> + 'a;

pub struct Workspace {
    /// The caller's device.
    device: Device,
    /// Where the work runs: `device`, or a stream of it if uploads must overlap with the work.
    queue: Device,
    /// Only for a bank on the host.
    uploads: Option<DoubleBuffer>,
    pub(super) whitener: Whitener,
    correlator: Correlator,
    chisq: Option<Chisq>,
    /// Of a full batch.
    layout: Layout,
    /// One whole series, for the caller.
    snr: DeviceArray<Complex32>,
}

/// Where the device holds batch `number`, which has these templates.
fn on_device<'a>(
    loaded: &'a Loaded,
    (uploads, whitener): (&'a Option<DoubleBuffer>, &'a Whitener),
    number: usize,
    batch: &Range<usize>,
) -> (Rows<'a>, Operands<'a>) {
    let (templates, first) = match &*loaded.storage {
        Storage::Device { pages, rows } => (&pages[batch.start / rows], batch.start % rows),
        Storage::Host(_) => (uploads.as_ref().expect("a bank on the host is streamed").templates(number), 0),
    };
    let rows = Rows { templates, row_length: loaded.bank.noise.row_length(), range: first..first + batch.len() };
    (rows, Operands { data: &whitener.whitened, norms: &loaded.norms, first_norm: batch.start })
}

impl Workspace {
    pub(super) fn new(device: &Device, loaded: &Loaded, problem: &Problem, plan: &Plan) -> Result<Self> {
        problem.check(plan)?;
        let (noise, bins, layout) = (&loaded.bank.noise, loaded.bank.chisq_bins, problem.layout.with_rows(plan.batch)?);
        let queue = if problem.is_streamed { Device::clone(&*device.stream()?) } else { device.clone() };
        let double_buffer = || DoubleBuffer::new(&queue, plan.batch * noise.row_length());
        let chisq = || Chisq::new(&queue, noise.length(), noise.band.end, bins, &plan.transform);
        Ok(Self {
            device: device.clone(),
            uploads: problem.is_streamed.then(double_buffer).transpose()?,
            whitener: Whitener::new(&queue, noise)?,
            correlator: Correlator::new(&queue, noise.length(), layout, problem.mode, &plan.transform)?,
            chisq: (bins > 0).then(chisq).transpose()?,
            layout,
            snr: DeviceArray::uninit(&queue, noise.length())?,
            queue,
        })
    }

    pub(super) fn run(
        &mut self,
        loaded: &Loaded,
        data: Data<'_>,
        (peaks, threshold): (Peaks, f64),
        progress: &mut Callback<'_>,
    ) -> Result<Vec<Trigger>> {
        // Checked before scaling, so that an error shows the caller's own value.
        peaks.squared(threshold.into(), 1)?;
        let batches = loaded.batches(self.layout.rows as usize);
        let start_batch = |this: &mut Self, number: usize, scale: Scale| {
            let Some(batch) = batches.get(number) else { return Ok(()) };
            this.transform(loaded, number, batch, Some(threshold * scale.factor))?;
            this.upload(loaded, number + 1, batches.get(number + 1))
        };
        let scale = self.whiten_then(loaded, data, |this, scale| {
            this.upload(loaded, 0, batches.first())?;
            start_batch(this, 0, scale)
        })?;
        scale.check_threshold(threshold)?;
        let (square, mut triggers) = (peaks.squared((threshold * scale.factor).into(), 1)?[0], Vec::new());
        for (number, batch) in batches.iter().enumerate() {
            if number > 0 {
                poll_interrupt()?;
                start_batch(self, number, scale)?;
            }
            let mut found = self.collect(loaded, number, batch, square)?;
            scale.restore_triggers(&mut found)?;
            triggers.append(&mut found);
            if progress(batch.end).map_err(Error::Callback)?.is_break() {
                break;
            }
        }
        Ok(triggers)
    }

    pub(super) fn snr(&mut self, loaded: &Loaded, data: Data<'_>, template: usize) -> Result<&DeviceArray<Complex32>> {
        let count = loaded.bank.sigmasq.len();
        ensure_input!(template < count, "the bank has {count} templates, so there is no template {template}");
        let batch = template..template + 1;
        let scale = self.whiten_then(loaded, data, |this, _| {
            this.upload(loaded, 0, Some(&batch))?;
            this.transform(loaded, 0, &batch, None)
        })?;
        scale.restore_series(&mut self.snr)?;
        if self.queue != self.device {
            self.queue.finish()?;
        }
        Ok(&self.snr)
    }

    /// Puts the whitened data on the device, and calls `start` to queue the first work on them.
    ///
    /// For data on the device, that work is queued before the host knows whether they need scaling, so that the device
    /// never idles. If they do, the host whitens and scales them, and calls `start` again.
    fn whiten_then(
        &mut self,
        loaded: &Loaded,
        data: Data<'_>,
        start: impl Fn(&mut Self, Scale) -> Result<()>,
    ) -> Result<Scale> {
        if self.queue != self.device {
            // Streams do not wait for each other, and a run that failed may have left work behind.
            self.device.finish()?;
            self.queue.finish()?;
        }
        let whitened = match data {
            Data::Whitened(whitened) => whitened,
            Data::Device(spectrum) => {
                self.whitener.start(spectrum, loaded)?;
                start(self, Scale::NONE)?;
                if self.whitener.finish(&loaded.bank.noise)? {
                    return Ok(Scale::NONE);
                }
                // The discarded work must finish before new uploads overwrite its templates.
                self.queue.finish()?;
                Whitened::new(spectrum.to_host()?.view(), &loaded.bank.noise)?
            }
        };
        self.whitener.upload(&whitened)?;
        start(self, whitened.scale).map(|()| whitened.scale)
    }

    /// Starts to upload batch `number`, if there is one and the bank is on the host.
    fn upload(&mut self, loaded: &Loaded, number: usize, batch: Option<&Range<usize>>) -> Result<()> {
        let (Storage::Host(templates), Some(uploads), Some(batch)) = (&*loaded.storage, &mut self.uploads, batch)
        else {
            return Ok(());
        };
        let row_length = loaded.bank.noise.row_length();
        uploads.start(number, &templates[batch.start * row_length..batch.end * row_length])
    }

    /// Queues a batch's transform. With a threshold it keeps the loud samples, and without one it fills `snr`.
    fn transform(
        &mut self,
        loaded: &Loaded,
        number: usize,
        batch: &Range<usize>,
        threshold: Option<f64>,
    ) -> Result<()> {
        self.uploads.iter().try_for_each(|uploads| uploads.await_on(&self.queue, number))?;
        let batch = on_device(loaded, (&self.uploads, &self.whitener), number, batch);
        // SAFETY: the batch is on the device and fits the plan, the data are a row long, and `snr` holds one series.
        unsafe {
            match threshold {
                Some(threshold) => self.correlator.start(batch, self.layout, threshold),
                None => self.correlator.start_whole(batch, &mut self.snr),
            }
        }
    }

    /// The triggers of the batch that was last transformed. `square` is the peak finder's squared threshold.
    fn collect(&mut self, loaded: &Loaded, number: usize, batch: &Range<usize>, square: u32) -> Result<Vec<Trigger>> {
        // SAFETY: the correlator was made for this layout, with at least as many rows.
        let found = unsafe { self.correlator.collect(self.layout.with_rows(batch.len())?, square) }?;
        let mut values = Vec::new();
        if let Some(chisq) = &mut self.chisq {
            let edges = |row: usize, words: &mut Vec<u32>| words.extend(loaded.bank.edges_at(batch.start + row));
            // SAFETY: the triggers belong to the batch, the data are a row long, and the edges lie in the band.
            values =
                unsafe { chisq.at(&found, on_device(loaded, (&self.uploads, &self.whitener), number, batch), edges) }?;
        }
        let trigger = |(number, peaks::Trigger { row, index, value })| {
            let (template, chisq) = (batch.start + row, values.get(number).copied());
            Trigger { template, index, snr: value, sigmasq: loaded.bank.sigmasq[template], chisq }
        };
        Ok(found.into_iter().enumerate().map(trigger).collect())
    }
}
