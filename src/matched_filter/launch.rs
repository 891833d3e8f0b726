//! The filter's kernels and arrays, and the loop over batches.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use num_complex::Complex32;

use super::chisq::Chisq;
use super::data::{self, Data, Whitener};
use super::loaded::{Loaded, Storage};
use super::plan::{Plan, Problem};
use super::scale::Scale;
use super::streaming::Feeder;
use super::{Callback, Progress, Trigger};
use crate::driver::{DeviceStruct, Kernel, Source};
use crate::fft::passes::Passes;
use crate::peaks::selector::{Layout, POWER, SERIES, Selector};
use crate::peaks::{self, Peaks};
use crate::{Device, DeviceArray, Error, Properties, Result};

/// The transform may round a power differently from the peak finder, so it marks a little more than is loud.
const MARGIN: f64 = 0.9999;
/// Under this bound it marks every sample, since a device may flush the squares that it compares.
const SMALLEST_MARKING_LIMIT: f64 = 1e-30;

/// `Search` of `cl/matched_filter/load_store.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Ends {
    first_template: u32,
    band: u32,
    start: u32,
    end: u32,
    words: u32,
    limit: f32,
}

impl DeviceStruct for Ends {}

pub struct Workspace {
    /// The caller's queue.
    device: Device,
    /// The same, or a stream if uploads must overlap with the work.
    queue: Device,
    feeder: Option<Feeder>,
    pub(super) whitener: Whitener,
    passes: Passes<f32>,
    scan: Kernel,
    selector: Selector,
    chisq: Option<Chisq>,
    layout: Layout,
    ends: Ends,
    series: DeviceArray<Complex32>,
    marks: DeviceArray<u32>,
    peaks: DeviceArray<u64>,
    snr: DeviceArray<Complex32>,
}

pub(super) fn general_source(device: &Properties) -> Source {
    let (marks, whiten) = (cl_file!("matched_filter/bitmap.cl"), cl_file!("matched_filter/whiten.cl"));
    Source::built_in(&[cl_file!("common/group.h"), POWER, SERIES, marks, whiten])
        .define("GROUP_SIZE", data::group_size(device))
}

/// The array that holds a batch, and the template in its row 0.
fn holder<'a>(
    loaded: &'a Loaded,
    feeder: Option<&'a Feeder>,
    number: usize,
    batch: &Range<usize>,
) -> (&'a DeviceArray<Complex32>, usize) {
    match (&loaded.storage, feeder) {
        (Storage::Device { pages, rows }, _) => (&pages[batch.start / rows], batch.start / rows * rows),
        (Storage::Host(_), feeder) => (feeder.expect("a bank on the host has a feeder").templates(number), batch.start),
    }
}

impl Workspace {
    pub(super) fn new(device: &Device, loaded: &Loaded, problem: &Problem, plan: &Plan) -> Result<Self> {
        problem.check(plan)?;
        let (length, row_length, layout) =
            (loaded.noise.length(), loaded.noise.row_length(), problem.layout(plan.batch)?);
        let is_streamed = matches!(loaded.storage, Storage::Host(_));
        let queue = if is_streamed { Device::clone(&*device.stream()?) } else { device.clone() };
        let general = queue.compile(&general_source(queue.properties()))?;
        let (words, range) = (length.div_ceil(32), layout.range());
        Ok(Self {
            device: device.clone(),
            feeder: is_streamed.then(|| Feeder::new(&queue, plan.batch * row_length)).transpose()?,
            whitener: Whitener::new(&queue, &general, &loaded.noise)?,
            passes: Passes::new(&queue, length, plan.batch, &plan.transform, cl_file!("matched_filter/load_store.h"))?,
            scan: general.loose_kernel("scan_marks")?,
            selector: Selector::new(&queue, problem.mode, 1)?,
            chisq: (loaded.chisq_bins > 0).then(|| Chisq::new(&queue, loaded, &plan.transform)).transpose()?,
            layout,
            ends: Ends {
                band: row_length as u32,
                start: range.start,
                end: range.end,
                words: words as u32,
                ..Ends::default()
            },
            series: DeviceArray::uninit(&queue, plan.batch * length)?,
            marks: DeviceArray::uninit(&queue, plan.batch * words)?,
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
        // A bad threshold is named as the caller gave it, before any scaling.
        peaks.squared(threshold.into(), 1)?;
        let batches = loaded.batches(self.layout.rows as usize);
        let start = |this: &mut Self, number: usize, scale: Scale| {
            let Some(batch) = batches.get(number) else { return Ok(()) };
            let square = (threshold * scale.factor).powi(2);
            let limit = if square < SMALLEST_MARKING_LIMIT { 0.0 } else { (MARGIN * square) as f32 };
            this.marks.memory_mut().clear()?;
            this.transform(loaded, number, batch, Some(limit))?;
            this.feed(loaded, number + 1, batches.get(number + 1))
        };
        let scale = self.whiten_and(loaded, data, |this, scale| {
            this.feed(loaded, 0, batches.first())?;
            start(this, 0, scale)
        })?;
        scale.check_threshold(threshold)?;
        let (limit, mut triggers) = (peaks.squared((threshold * scale.factor).into(), 1)?[0], Vec::new());
        for (number, batch) in batches.iter().enumerate() {
            if number > 0 {
                start(self, number, scale)?;
            }
            let mut found = self.collect(loaded, number, batch, limit)?;
            scale.restore_triggers(&mut found)?;
            triggers.append(&mut found);
            if progress(Progress { templates: batch.end }).map_err(Error::Callback)?.is_break() {
                break;
            }
        }
        Ok(triggers)
    }

    pub(super) fn snr(&mut self, loaded: &Loaded, data: Data<'_>, template: usize) -> Result<&DeviceArray<Complex32>> {
        let count = loaded.sigmasq.len();
        ensure_input!(template < count, "the bank has {count} templates, so there is no template {template}");
        let batch = template..template + 1;
        let scale = self.whiten_and(loaded, data, |this, _| {
            this.feed(loaded, 0, Some(&batch))?;
            this.transform(loaded, 0, &batch, None)
        })?;
        scale.restore_series(&mut self.snr)?;
        if self.queue != self.device {
            self.queue.finish()?;
        }
        Ok(&self.snr)
    }

    /// Puts the whitened data in place, and calls `start` to queue the first work on them.
    ///
    /// That work is queued before the host knows whether data on the device need scaling, so that the device never
    /// idles. If they do, they go through the host and `start` is called again.
    fn whiten_and(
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
                if self.whitener.finish(&loaded.noise)? {
                    return Ok(Scale::NONE);
                }
                // The uploads of a streamed bank must not overtake the work that is being dropped.
                self.queue.finish()?;
                data::Whitened::new(spectrum.to_host()?.view(), &loaded.noise)?
            }
        };
        self.whitener.upload(&whitened)?;
        start(self, whitened.scale).map(|()| whitened.scale)
    }

    fn feed(&mut self, loaded: &Loaded, number: usize, batch: Option<&Range<usize>>) -> Result<()> {
        let (Storage::Host(rows), Some(feeder), Some(batch)) = (&loaded.storage, &mut self.feeder, batch) else {
            return Ok(());
        };
        feeder.start(number, &rows[batch.start * loaded.noise.row_length()..batch.end * loaded.noise.row_length()])
    }

    /// Queues a batch's transform: with a limit into `series`, and without one into `snr`.
    fn transform(&mut self, loaded: &Loaded, number: usize, batch: &Range<usize>, limit: Option<f32>) -> Result<()> {
        self.feeder.iter().try_for_each(|feeder| feeder.await_on(&self.queue, number))?;
        let (templates, first) = holder(loaded, self.feeder.as_ref(), number, batch);
        let ends = Ends { first_template: (batch.start - first) as u32, ..self.ends };
        let (output, ends) = match limit {
            Some(limit) => (&mut self.series, Ends { limit, ..ends }),
            None => (&mut self.snr, Ends { limit: -1.0, end: 0, ..ends }),
        };
        // SAFETY: the templates hold the batch, the output and the marks have its rows, and the data are a row long.
        unsafe {
            self.passes.launch(
                batch.len(),
                output.memory_mut(),
                templates.memory(),
                args![&self.whitener.whitened, &mut self.marks, ends],
            )
        }
    }

    /// The triggers of the batch that was last transformed.
    fn collect(&mut self, loaded: &Loaded, number: usize, batch: &Range<usize>, limit: u32) -> Result<Vec<Trigger>> {
        let (layout, list) = (self.layout.first_rows(batch.len()), &mut self.selector.triggers.words);
        if layout.chunks() == 0 {
            return self.queue.finish().map(|()| Vec::new());
        }
        let arguments = args![&mut self.peaks, list, &mut self.series, &self.marks, self.ends.words, layout, limit];
        // SAFETY: the arrays were made for this layout, with at least as many rows.
        let found = unsafe {
            self.scan.launch_items(layout.chunks(), arguments)?;
            self.selector.collect(layout, self.series.memory(), Some(&self.peaks), (None, limit))?
        };
        let trigger = |peaks::Trigger { row, index, value }| {
            let template = batch.start + row;
            Trigger { template, index, snr: value, sigmasq: loaded.sigmasq[template], chisq: None }
        };
        let mut triggers: Vec<_> = found.into_iter().map(trigger).collect();
        if let Some(chisq) = &mut self.chisq {
            // SAFETY: the triggers belong to the batch, whose templates the holder has, and the data are a row long.
            unsafe {
                chisq.fill(
                    &mut triggers,
                    holder(loaded, self.feeder.as_ref(), number, batch),
                    &self.whitener.whitened,
                    loaded,
                )
            }?;
        }
        Ok(triggers)
    }
}
