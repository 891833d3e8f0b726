//! The bank as the kernels read it: whitened and normalised, on the device if it fits and else on the host.

use std::ops::Range;

use num_complex::{Complex32, Complex64};
use rayon::prelude::*;

use super::bank::Bank;
use super::chisq;
use super::noise::Noise;
use super::settings::MatchedFilter;
use crate::driver::{host_zeros, index_u32};
use crate::{Device, DeviceArray, Result};

/// Templates are prepared and uploaded about this many bytes at a time.
const PREPARED_BYTES: usize = 64 << 20;

pub(super) enum Storage {
    /// In arrays of `rows` templates, since runtimes limit the size of one.
    Device {
        pages: Vec<DeviceArray<Complex32>>,
        rows: usize,
    },
    Host(Vec<Complex32>),
}

/// A bank that is ready for any search.
pub struct Loaded {
    pub(super) noise: Noise,
    pub(super) sigmasq: Vec<f64>,
    pub(super) storage: Storage,
    pub(super) weights: DeviceArray<f32>,
    /// 0 without a chi-squared.
    pub(super) chisq_bins: usize,
    edges: Vec<u32>,
    /// What the memory limit leaves for a search.
    pub(super) room: usize,
}

/// What is known of a bank once it has passed all checks.
#[derive(Clone)]
pub(super) struct Survey {
    pub(super) noise: Noise,
    sigmasq: Vec<f64>,
    chisq_bins: usize,
    edges: Vec<u32>,
}

impl Survey {
    fn new(filter: &MatchedFilter, bank: &Bank<'_>) -> Result<Self> {
        let (noise, count) = (Noise::new(filter, bank)?, bank.templates.size().0);
        index_u32(count, "the number of templates")?;
        let given = bank.edges.map(|edges| chisq::checked_edges(edges, count, &noise)).transpose()?;
        let chisq_bins = bank.edges.map_or(filter.chisq_bins.unwrap_or(0), |edges| edges.ncols() - 1);
        ensure_input!(
            chisq_bins <= noise.band.len(),
            "the band has {} frequency bins, too few for {chisq_bins} chi-squared bins",
            noise.band.len()
        );
        let examine = |spectrum: &mut Vec<Complex64>, template| {
            let sigmasq = noise.whiten_template(bank, template, spectrum)?;
            let is_wanted = chisq_bins > 0 && given.is_none();
            Ok((sigmasq, if is_wanted { chisq::equal_power_edges(spectrum, &noise, chisq_bins) } else { Vec::new() }))
        };
        // Collected first, so that the error is always that of the first faulty template.
        let found: Vec<Result<_>> =
            (0..count).into_par_iter().map_init(|| vec![Complex64::ZERO; noise.band.end], examine).collect();
        let (sigmasq, edges): (_, Vec<_>) = found.into_iter().collect::<Result<_>>()?;
        Ok(Self { noise, sigmasq, chisq_bins, edges: given.unwrap_or_else(|| edges.concat()) })
    }

    /// Fills `rows` with these templates.
    fn prepare(&self, bank: &Bank<'_>, first: usize, rows: &mut [Complex32]) -> Result<()> {
        let prepare = |spectrum: &mut Vec<Complex64>, (number, row): (usize, _)| {
            let sigmasq = self.noise.whiten_template(bank, first + number, spectrum)?;
            self.noise.normalise(spectrum, sigmasq, row);
            Ok(())
        };
        rows.par_chunks_mut(self.noise.row_length())
            .enumerate()
            .try_for_each_init(|| vec![Complex64::ZERO; self.noise.band.end], prepare)
    }
}

impl Loaded {
    pub(super) fn new(device: &Device, filter: &MatchedFilter, bank: &Bank<'_>) -> Result<Self> {
        let survey = Survey::new(filter, bank)?;
        let (count, row_length, properties) = (survey.sigmasq.len(), survey.noise.row_length(), device.properties());
        let free = properties.global_memory_bytes.saturating_sub(device.usage().bytes_in_use) as usize;
        let limit = filter.memory_limit.map_or(free / 4 * 3, |limit| limit.min(free));
        let (row_bytes, mut used) = (row_length * size_of::<Complex32>(), 4 * row_length);

        let storage = if count * row_bytes <= limit / 2 {
            used += count * row_bytes;
            let rows = (properties.max_allocation_bytes as usize / row_bytes).max(1);
            let page = |first: usize| DeviceArray::uninit(device, rows.min(count - first) * row_length);
            Storage::Device { pages: (0..count).step_by(rows).map(page).collect::<Result<_>>()?, rows }
        } else {
            Storage::Host(host_zeros(count * row_length, "a bank")?)
        };
        let mut loaded = Self {
            noise: survey.noise.clone(),
            sigmasq: Vec::new(),
            storage,
            weights: DeviceArray::zeros(device, row_length)?,
            chisq_bins: survey.chisq_bins,
            edges: Vec::new(),
            room: limit.saturating_sub(used),
        };
        loaded.fill(survey, bank)?;
        Ok(loaded)
    }

    /// Makes all the checks of an update, and changes nothing.
    pub(super) fn survey_update(&self, filter: &MatchedFilter, bank: &Bank<'_>) -> Result<Survey> {
        let survey = Survey::new(filter, bank)?;
        let (before, now) = (
            (self.sigmasq.len(), self.noise.bins, self.chisq_bins),
            (survey.sigmasq.len(), survey.noise.bins, survey.chisq_bins),
        );
        ensure_input!(
            before == now,
            "an update keeps the numbers of templates, frequency bins and chi-squared bins, {before:?}, but has \
             {now:?}; use `load`"
        );
        Ok(survey)
    }

    pub(super) fn overwrite(&mut self, filter: &MatchedFilter, mut bank: Bank<'_>) -> Result<()> {
        let survey = bank.survey.take().map_or_else(|| self.survey_update(filter, &bank), Ok)?;
        self.fill(survey, &bank)
    }

    fn fill(&mut self, survey: Survey, bank: &Bank<'_>) -> Result<()> {
        let row_length = survey.noise.row_length();
        match &mut self.storage {
            Storage::Host(rows) => survey.prepare(bank, 0, rows)?,
            Storage::Device { pages, rows } => {
                let step = (PREPARED_BYTES / size_of::<Complex32>()).next_multiple_of(row_length);
                let mut prepared = host_zeros(step.min(survey.sigmasq.len() * row_length), "a bank")?;
                for (number, page) in pages.iter_mut().enumerate() {
                    for start in (0..page.len()).step_by(step) {
                        let prepared = &mut prepared[..step.min(page.len() - start)];
                        survey.prepare(bank, number * *rows + start / row_length, prepared)?;
                        page.memory_mut().write_at(start, prepared)?;
                    }
                }
            }
        }
        self.weights.memory_mut().write_at(0, &survey.noise.single_weights())?;
        (self.noise, self.sigmasq, self.edges) = (survey.noise, survey.sigmasq, survey.edges);
        Ok(())
    }

    pub(super) fn try_clone(&self) -> Result<Self> {
        let storage = match &self.storage {
            Storage::Host(rows) => Storage::Host(rows.clone()),
            Storage::Device { pages, rows } => {
                Storage::Device { pages: pages.iter().map(DeviceArray::try_clone).collect::<Result<_>>()?, rows: *rows }
            }
        };
        Ok(Self {
            noise: self.noise.clone(),
            sigmasq: self.sigmasq.clone(),
            storage,
            weights: self.weights.try_clone()?,
            edges: self.edges.clone(),
            ..*self
        })
    }

    /// Empty without a chi-squared or such a template.
    pub(super) fn edges(&self, template: usize) -> &[u32] {
        self.edges.chunks(self.chisq_bins + 1).nth(template).unwrap_or_default()
    }

    pub(super) fn edges_of(&self, template: usize) -> Option<Vec<usize>> {
        let edges = self.edges(template);
        (!edges.is_empty()).then(|| edges.iter().map(|&edge| edge as usize).collect())
    }

    /// Cuts the bank into batches of at most `most` templates, none of which spans two pages.
    pub(super) fn batches(&self, most: usize) -> Vec<Range<usize>> {
        let count = self.sigmasq.len();
        let page = if let Storage::Device { rows, .. } = self.storage { rows } else { count.max(1) };
        let cut = |range: Range<usize>, step: usize| {
            range.clone().step_by(step).map(move |first| first..(first + step).min(range.end))
        };
        cut(0..count, page).flat_map(|page| cut(page, most)).collect()
    }
}
