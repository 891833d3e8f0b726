//! The filter's kernels and arrays, and the loop over batches.

use std::ops::Range;

use num_complex::Complex32;

use super::chisq::Chisq;
use super::loaded::{Loaded, Storage};
use super::plan::Problem;
use super::streaming::Feeder;
use super::whitening::Data;
use super::{Callback, Progress};
use super::{Plan, Trigger};
use crate::driver::{Kernel, Readback, Source};
use crate::fft::Passes;
use crate::peaks::selector::{Layout, SERIES, Selector};
use crate::{Device, DeviceArray, Error, Result, peaks};

/// The transform may round a power differently from the peak finder, so it marks a little more than is loud.
const MARGIN: f32 = 0.9999;

/// `Search` of `cl/filter/ends.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
struct Ends {
    first_template: u32,
    band: u32,
    start: u32,
    end: u32,
    words: u32,
    limit: f32,
}
device_struct!(Ends);

pub struct Workspace {
    /// The caller's queue.
    device: Device,
    /// The same, or a stream if uploads must overlap with the work.
    queue: Device,
    feeder: Option<Feeder>,
    whiten: Kernel,
    passes: Passes<f32>,
    scan: Kernel,
    selector: Selector,
    chisq: Option<Chisq>,
    layout: Layout,
    ends: Ends,
    data: DeviceArray<Complex32>,
    /// The first bin of the data that is not finite.
    faulty: (DeviceArray<u32>, Readback<u32>),
    series: DeviceArray<Complex32>,
    marks: DeviceArray<u32>,
    peaks: DeviceArray<u64>,
    snr: DeviceArray<Complex32>,
}

pub(super) fn general_source() -> Source {
    Source::built_in(&[SERIES, cl_file!("filter/marks.cl")])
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
        let general = queue.compile(&general_source())?;
        let (words, range) = (length.div_ceil(32), layout.range());
        Ok(Self {
            device: device.clone(),
            feeder: is_streamed.then(|| Feeder::new(&queue, plan.batch * row_length)).transpose()?,
            whiten: general.loose_kernel("whiten")?,
            passes: Passes::new(&queue, length, plan.batch, &plan.transform, cl_file!("filter/ends.h"))?,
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
            data: DeviceArray::zeros(&queue, row_length)?,
            faulty: (DeviceArray::from_host(&queue, &[u32::MAX])?, Readback::new(&queue, 1)?),
            series: DeviceArray::uninit(&queue, plan.batch * length)?,
            marks: DeviceArray::uninit(&queue, plan.batch * words)?,
            peaks: DeviceArray::uninit(&queue, layout.chunks())?,
            snr: DeviceArray::uninit(&queue, length)?,
            queue,
        })
    }

    /// `limit` is the squared threshold.
    pub(super) fn run(
        &mut self,
        loaded: &Loaded,
        data: Data<'_>,
        limit: f32,
        progress: &mut Callback<'_>,
    ) -> Result<Vec<Trigger>> {
        self.take(loaded, data)?;
        let (batches, mut triggers) = (loaded.batches(self.layout.rows as usize), Vec::new());
        self.feed(loaded, 0, batches.first())?;
        for (number, batch) in batches.iter().enumerate() {
            self.marks.memory_mut().clear()?;
            self.transform(loaded, number, batch, Some(limit))?;
            self.feed(loaded, number + 1, batches.get(number + 1))?;
            if number == 0 {
                self.check_data(loaded)?;
            }
            triggers.append(&mut self.collect(loaded, number, batch, limit)?);
            if progress(Progress { templates: batch.end }).map_err(Error::Callback)?.is_break() {
                break;
            }
        }
        self.check_data(loaded).map(|()| triggers)
    }

    pub(super) fn snr(&mut self, loaded: &Loaded, data: Data<'_>, template: usize) -> Result<&DeviceArray<Complex32>> {
        let count = loaded.sigmasq.len();
        ensure_input!(template < count, "the bank has {count} templates, so there is no template {template}");
        let batch = template..template + 1;
        self.take(loaded, data)?;
        self.feed(loaded, 0, Some(&batch))?;
        self.transform(loaded, 0, &batch, None)?;
        self.check_data(loaded)?;
        if self.queue != self.device {
            self.queue.finish()?;
        }
        Ok(&self.snr)
    }

    /// Puts the whitened data in place.
    fn take(&mut self, loaded: &Loaded, data: Data<'_>) -> Result<()> {
        if self.queue != self.device {
            // Streams do not wait for each other, and a run that failed may have left work behind.
            self.device.finish()?;
            self.queue.finish()?;
        }
        match data {
            Data::Whitened(values) => self.data.memory_mut().write_at(0, &values),
            Data::Device(spectrum) => {
                self.queue.ensure_same(spectrum.device(), "the data")?;
                let band = loaded.noise.band.end;
                let arguments = args![&mut self.data, &mut self.faulty.0, spectrum, &loaded.weights, band as u32];
                // SAFETY: the data have the PSD's length, and all arrays reach the band's end.
                unsafe { self.whiten.launch_items(band, arguments) }?;
                self.faulty.1.start(&self.faulty.0)
            }
        }
    }

    fn check_data(&mut self, loaded: &Loaded) -> Result<()> {
        match self.faulty.1.take()? {
            Some(&[bin]) if bin != u32::MAX => {
                self.faulty.0.assign(&[u32::MAX])?;
                Err(loaded.noise.not_finite(bin as usize))
            }
            _ => Ok(()),
        }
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
            Some(limit) => (&mut self.series, Ends { limit: MARGIN * limit, ..ends }),
            None => (&mut self.snr, Ends { limit: -1.0, end: 0, ..ends }),
        };
        // SAFETY: the templates hold the batch, the output and the marks have its rows, and the data are a row long.
        unsafe {
            self.passes.launch(
                batch.len(),
                output.memory_mut(),
                templates.memory(),
                args![&self.data, &mut self.marks, ends],
            )
        }
    }

    /// The triggers of the batch that was last transformed.
    fn collect(&mut self, loaded: &Loaded, number: usize, batch: &Range<usize>, limit: f32) -> Result<Vec<Trigger>> {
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
                chisq.fill(&mut triggers, holder(loaded, self.feeder.as_ref(), number, batch), &self.data, loaded)
            }?;
        }
        Ok(triggers)
    }
}
