//! Runs a search. Each batch of templates is made once and filtered with every segment. Its triggers are clustered
//! across the segments, and those that remain get their chi-squared.

use num_complex::Complex32;
use rayon::prelude::*;

use super::loaded::{Layout, Loaded, row_length};
use super::normalization::Normalization;
use super::plan::Problem;
use super::settings::Search;
use super::trigger::{Trigger, newsnr};
use crate::driver::poll_interrupt;
use crate::gw::cluster::findchirp;
use crate::gw::waveform::generator::Generator;
use crate::gw::waveform::template::Template;
use crate::matched_filter::{Callback, Chisq, Correlator, Operands, Plan, Rows};
use crate::{Device, DeviceArray, Error, Result, fft, peaks};

/// A host thread checks at least this many templates.
const TEMPLATES_PER_TASK: usize = 256;

/// A trigger of one segment's filter.
#[derive(Clone, Copy)]
struct Peak {
    segment: usize,
    /// In the whole strain.
    sample: usize,
    found: peaks::Trigger,
}

pub struct Workspace {
    batch: usize,
    generator: Generator,
    templates: DeviceArray<Complex32>,
    normalization: Normalization,
    correlator: Correlator,
    chisq: Option<Chisq>,
}

/// Fails with the first template that cannot be searched.
pub(super) fn check(layout: &Layout, templates: &[Template]) -> Result<()> {
    let (&Layout { f_low, start_pad, .. }, band) = (layout, layout.band());
    let check = |template: &Template| {
        template.check()?;
        let (end, duration) = (template.end_frequency(), template.duration(f_low));
        ensure_input!(
            template.end_bin(layout.delta_f(), band.end) > template.first_bin(layout.delta_f(), f_low) + 1,
            "it ends at {end:.1} Hz, so nothing of it lies above the cutoff of {f_low} Hz; lower the cutoff, or take \
             an approximant with a merger"
        );
        ensure_input!(
            duration <= start_pad,
            "it lasts {duration:.1} s from {f_low} Hz, longer than the segments' start pad of {start_pad} s, so its \
             filter would wrap round; lengthen the start pad, and the segments if need be, or raise the cutoff"
        );
        Ok(())
    };
    let numbered = templates.par_iter().enumerate().with_min_len(TEMPLATES_PER_TASK);
    numbered
        .find_map_first(|(number, template)| Some(invalid!("{}", check(template).err()?).about(template.label(number))))
        .map_or(Ok(()), Err)
}

/// Clusters each row's peaks across the segments.
fn cluster(peaks: &mut Vec<Peak>, window: usize) {
    peaks.sort_unstable_by_key(|peak| (peak.found.row, peak.sample));
    let is_near = |kept: &Peak, next: &Peak| next.found.row == kept.found.row && next.sample - kept.sample <= window;
    findchirp(peaks, is_near, |peak| peak.found.value.norm_sqr().into());
}

impl Workspace {
    pub(super) fn new(
        device: &Device,
        search: &Search,
        layout: &Layout,
        problem: &Problem,
        plan: &Plan,
    ) -> Result<Self> {
        plan.check()?;
        let (Plan { transform, batch, .. }, end, bins) = (*plan, layout.band().end, search.chisq_bins);
        let (series, for_cpu) =
            (problem.largest_layout().with_rows(batch)?, matches!(transform, fft::Plan::Vectors { .. }));
        Ok(Self {
            batch,
            correlator: Correlator::new(device, layout.length, series, problem.peaks.mode, &transform)?,
            templates: DeviceArray::uninit(device, batch * row_length(end))?,
            generator: Generator::new(device, layout.delta_f(), layout.f_low, end, batch, for_cpu)?,
            normalization: Normalization::new(device, (batch, row_length(end)), layout.psds, bins, &transform)?,
            chisq: (bins > 0).then(|| Chisq::new(device, layout.length, end, bins, &transform)).transpose()?,
        })
    }

    pub(super) fn run(
        &mut self,
        (search, loaded, problem): (&Search, &Loaded, &Problem),
        templates: &[Template],
        progress: &mut Callback<'_>,
    ) -> Result<Vec<Trigger>> {
        check(&loaded.layout, templates)?;
        let mut triggers = Vec::new();
        for (first, batch) in (0..).step_by(self.batch).zip(templates.chunks(self.batch)) {
            triggers.extend(self.run_batch((search, loaded, problem), first, batch)?);
            if progress(first + batch.len()).map_err(Error::Callback)?.is_break() {
                break;
            }
        }
        Ok(triggers)
    }

    /// The triggers of the templates from number `first` on.
    fn run_batch(
        &mut self,
        (search, loaded, problem): (&Search, &Loaded, &Problem),
        first: usize,
        batch: &[Template],
    ) -> Result<Vec<Trigger>> {
        let (layout, count) = (&loaded.layout, batch.len());
        let ends: Vec<_> = batch.iter().map(|template| template.end_bin(layout.delta_f(), layout.band().end)).collect();
        let row_length = row_length(ends.iter().copied().max().unwrap_or(0));
        self.generator.fill(batch, first, &mut self.templates, row_length)?;
        let rows = Rows { templates: &self.templates, row_length, range: 0..count };
        // SAFETY: the batch is no larger than the plan's, and its rows have just been filled.
        if let Some(row) = unsafe { self.normalization.measure(loaded, (batch, &ends), &rows) }? {
            return Err(invalid!("it has next to no power with this PSD; check the PSD's band")
                .about(batch[row].label(first + row)));
        }
        let normalization = &self.normalization;
        let with_segment = |segment: usize| {
            let first_norm = layout.segments[segment].psd * count;
            (rows.clone(), Operands { data: &loaded.spectra[segment], norms: &normalization.norms, first_norm })
        };

        let (square, mut peaks) = (problem.peaks.squared(search.snr_threshold.into(), 1)?[0], Vec::new());
        for (segment, series) in problem.layouts.iter().enumerate() {
            poll_interrupt()?;
            let (series, offset) = (series.with_rows(count)?, layout.segments[segment].first_sample);
            // SAFETY: the correlator was made for the largest layout, each PSD has its norms, and data outlast any row.
            let found = unsafe {
                self.correlator.start(with_segment(segment), series, search.snr_threshold)?;
                self.correlator.collect(series, square)?
            };
            peaks.extend(found.into_iter().map(|found| Peak { segment, sample: offset + found.index, found }));
        }
        cluster(&mut peaks, problem.window);

        peaks.sort_by_key(|peak| peak.segment);
        let mut triggers = Vec::new();
        for peaks in peaks.chunk_by(|a, b| a.segment == b.segment) {
            let (psd, mut values) = (layout.segments[peaks[0].segment].psd, Vec::new());
            if let Some(chisq) = &mut self.chisq {
                let found: Vec<_> = peaks.iter().map(|peak| peak.found).collect();
                let edges =
                    |row, edges: &mut _| normalization.edges(loaded, (psd, row), (&batch[row], ends[row]), edges);
                // SAFETY: as above, and a template's edges ascend to its end.
                values = unsafe { chisq.at(&found, with_segment(peaks[0].segment), edges) }?;
            }
            for (number, &Peak { sample, found: peaks::Trigger { row, value: snr, .. }, .. }) in
                peaks.iter().enumerate()
            {
                let (magnitude, chisq) = (f64::from(snr.norm()), values.get(number).copied());
                let newsnr = chisq.map_or(magnitude, |chisq: f32| newsnr(magnitude, chisq.into(), search.chisq_bins));
                if search.newsnr_threshold.is_none_or(|threshold| newsnr >= threshold) {
                    triggers.push(Trigger {
                        template: first + row,
                        sample,
                        end_time: loaded.start_time + sample as f64 / layout.sample_rate,
                        snr,
                        sigmasq: normalization.sigmasq(loaded, psd, row, &batch[row]),
                        chisq,
                        newsnr: newsnr as f32,
                        template_duration: batch[row].duration(layout.f_low),
                    });
                }
            }
        }
        triggers.sort_unstable_by_key(|trigger| (trigger.template, trigger.sample));
        Ok(triggers)
    }
}
