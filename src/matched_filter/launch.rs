//! Builds and launches a search. Each batch of templates is transformed, scanned for peaks, clustered, and then given
//! its chi-squared. `cl/matched_filter/load_store.h` describes what the transform computes.

use std::ops::{ControlFlow, Range};

use bytemuck::{Pod, Zeroable};
use num_complex::Complex32;

use super::chisq::Chisq;
use super::data::{self, Data, Whitened, Whitener};
use super::loaded::{Loaded, Storage};
use super::plan::{Plan, Problem};
use super::scale::Scale;
use super::streaming::DoubleBuffer;
use super::trigger::Trigger;
use crate::driver::{DeviceStruct, Kernel, Source, poll_interrupt};
use crate::fft::Passes;
use crate::peaks::{self, Layout, POWER, Peaks, SERIES, Selector};
use crate::{Device, DeviceArray, Error, Properties, Result};

/// The transform may round a power differently from the peak finder, so its threshold is lower by this factor.
const MARGIN: f64 = 0.9999;
/// Under this squared threshold the transform keeps every sample, since a device may flush the squares to zero.
const SMALLEST_SQUARE: f64 = 1e-30;

/// Takes the number of templates that are done.
pub(super) type Callback<'a> = dyn FnMut(usize) -> anyhow::Result<ControlFlow<()>> + 'a;

/// `Batch` of `cl/matched_filter/load_store.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct BatchArgument {
    first_template: u32,
    row_length: u32,
    start: u32,
    end: u32,
    words: u32,
    threshold: f32,
}

impl DeviceStruct for BatchArgument {}

pub struct Workspace {
    /// The caller's device.
    device: Device,
    /// Where the work runs: `device`, or a stream of it if uploads must overlap with the work.
    queue: Device,
    /// Only for a bank on the host.
    uploads: Option<DoubleBuffer>,
    pub(super) whitener: Whitener,
    passes: Passes<f32>,
    scan: Kernel,
    selector: Selector,
    chisq: Option<Chisq>,
    /// Of a full batch.
    layout: Layout,
    /// The words in a row of `bitmap`.
    words: u32,
    /// A batch's SNR series, which are valid only where `bitmap` has a bit.
    series: DeviceArray<Complex32>,
    bitmap: DeviceArray<u32>,
    peaks: DeviceArray<u64>,
    /// One whole series, for the caller.
    snr: DeviceArray<Complex32>,
}

pub(super) fn general_source(device: &Properties) -> Source {
    let (bitmap, whiten) = (cl_file!("matched_filter/bitmap.cl"), cl_file!("matched_filter/whiten.cl"));
    Source::built_in(&[cl_file!("common/group.h"), POWER, SERIES, bitmap, whiten])
        .define("GROUP_SIZE", data::group_size(device))
}

/// The device array that holds batch `number`, and the template in its row 0.
fn templates_of<'a>(
    loaded: &'a Loaded,
    uploads: Option<&'a DoubleBuffer>,
    number: usize,
    batch: &Range<usize>,
) -> (&'a DeviceArray<Complex32>, usize) {
    match &loaded.storage {
        Storage::Device { pages, rows } => (&pages[batch.start / rows], batch.start / rows * rows),
        Storage::Host(_) => (uploads.expect("a bank on the host is streamed").templates(number), batch.start),
    }
}

impl Workspace {
    pub(super) fn new(device: &Device, loaded: &Loaded, problem: &Problem, plan: &Plan) -> Result<Self> {
        problem.check(plan)?;
        let (noise, bins, layout) = (&loaded.bank.noise, loaded.bank.chisq_bins, problem.layout.with_rows(plan.batch)?);
        let (length, words) = (noise.length(), noise.length().div_ceil(32));
        let queue = if problem.is_streamed { Device::clone(&*device.stream()?) } else { device.clone() };
        let general = queue.compile(&general_source(queue.properties()))?;
        let double_buffer = || DoubleBuffer::new(&queue, plan.batch * noise.row_length());
        Ok(Self {
            device: device.clone(),
            uploads: problem.is_streamed.then(double_buffer).transpose()?,
            whitener: Whitener::new(&queue, &general, noise)?,
            passes: Passes::new(&queue, length, plan.batch, &plan.transform, cl_file!("matched_filter/load_store.h"))?,
            scan: general.loose_kernel("scan_bitmap")?,
            selector: Selector::new(&queue, problem.mode, 1)?,
            chisq: (bins > 0).then(|| Chisq::new(&queue, noise, bins, &plan.transform)).transpose()?,
            layout,
            words: words as u32,
            series: DeviceArray::uninit(&queue, plan.batch * length)?,
            bitmap: DeviceArray::uninit(&queue, plan.batch * words)?,
            peaks: DeviceArray::uninit(&queue, layout.chunks())?,
            snr: DeviceArray::uninit(&queue, length)?,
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
            let square = (threshold * scale.factor).powi(2);
            let square = if square < SMALLEST_SQUARE { 0.0 } else { (MARGIN * square) as f32 };
            this.bitmap.memory_mut().clear()?;
            this.transform(loaded, number, batch, Some(square))?;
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
        let (Storage::Host(templates), Some(uploads), Some(batch)) = (&loaded.storage, &mut self.uploads, batch) else {
            return Ok(());
        };
        let row_length = loaded.bank.noise.row_length();
        uploads.start(number, &templates[batch.start * row_length..batch.end * row_length])
    }

    /// Queues a batch's transform. With a squared threshold it stores the loud samples in `series`, and without one it
    /// stores all samples in `snr`.
    fn transform(&mut self, loaded: &Loaded, number: usize, batch: &Range<usize>, square: Option<f32>) -> Result<()> {
        self.uploads.iter().try_for_each(|uploads| uploads.await_on(&self.queue, number))?;
        let (templates, first) = templates_of(loaded, self.uploads.as_ref(), number, batch);
        let (output, Range { start, end }, threshold) = match square {
            Some(square) => (&mut self.series, self.layout.range(), square),
            None => (&mut self.snr, 0..0, -1.0),
        };
        let (first_template, row_length) = ((batch.start - first) as u32, loaded.bank.noise.row_length() as u32);
        let argument = BatchArgument { first_template, row_length, start, end, words: self.words, threshold };
        let arguments = args![&self.whitener.whitened, &mut self.bitmap, argument];
        // SAFETY: the templates hold the batch, the output and the bitmap have its rows, and the data are a row long.
        unsafe { self.passes.launch(batch.len(), output.memory_mut(), templates.memory(), arguments) }
    }

    /// The triggers of the batch that was last transformed. `square` is the peak finder's squared threshold.
    fn collect(&mut self, loaded: &Loaded, number: usize, batch: &Range<usize>, square: u32) -> Result<Vec<Trigger>> {
        let (layout, list) = (self.layout.with_rows(batch.len())?, &mut self.selector.triggers.words);
        if layout.chunks() == 0 {
            return self.queue.finish().map(|()| Vec::new());
        }
        let arguments = args![&mut self.peaks, list, &mut self.series, &self.bitmap, self.words, layout, square];
        // SAFETY: the arrays were made for this layout, with at least as many rows.
        let found = unsafe {
            self.scan.launch_items(layout.chunks(), arguments)?;
            self.selector.collect(layout, self.series.memory(), Some(&self.peaks), (None, square))?
        };
        let trigger = |peaks::Trigger { row, index, value }| {
            let template = batch.start + row;
            Trigger { template, index, snr: value, sigmasq: loaded.bank.sigmasq[template], chisq: None }
        };
        let mut triggers: Vec<_> = found.into_iter().map(trigger).collect();
        if let Some(chisq) = &mut self.chisq {
            let templates = templates_of(loaded, self.uploads.as_ref(), number, batch);
            // SAFETY: the triggers belong to the batch, which these templates hold, and the data are a row long.
            unsafe { chisq.fill(&mut triggers, templates, &self.whitener.whitened, &loaded.bank.edges) }?;
        }
        Ok(triggers)
    }
}
