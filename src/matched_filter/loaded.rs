//! Stores the prepared templates: on the device if they fit, and otherwise on the host.

use std::ops::Range;
use std::sync::Arc;

use num_complex::Complex32;

use super::bank::{Bank, CheckedBank};
use super::noise::Noise;
use super::power::PowerSums;
use super::settings::MatchedFilter;
use crate::driver::{HostArray, host_zeros};
use crate::{Device, DeviceArray, Result};

/// Templates are prepared and uploaded about this many bytes at a time.
const UPLOAD_BYTES: usize = 64 << 20;

pub(super) enum Storage {
    /// In pages of `rows` templates, since runtimes limit the size of one array.
    Device {
        pages: Vec<DeviceArray<Complex32>>,
        rows: usize,
    },
    Host(Vec<Complex32>),
}

impl Storage {
    fn new(device: &Device, count: usize, row_length: usize, is_on_device: bool) -> Result<Self> {
        if !is_on_device {
            return host_zeros(count * row_length, "a bank").map(Self::Host);
        }
        let rows = (device.properties().max_allocation_bytes as usize / size_of::<Complex32>() / row_length).max(1);
        let page = |first: usize| DeviceArray::uninit(device, rows.min(count - first) * row_length);
        Ok(Self::Device { pages: (0..count).step_by(rows).map(page).collect::<Result<_>>()?, rows })
    }

    fn fill(&mut self, bank: &Bank<'_>, checked: &CheckedBank) -> Result<()> {
        let CheckedBank { noise, sigmasq, .. } = checked;
        let (pages, rows) = match self {
            Self::Host(templates) => return bank.prepare(checked, 0, templates),
            Self::Device { pages, rows } => (pages, *rows),
        };
        let step = (UPLOAD_BYTES / size_of::<Complex32>()).next_multiple_of(noise.row_length());
        let mut prepared = host_zeros(step.min(sigmasq.len() * noise.row_length()), "a bank")?;
        for (number, page) in pages.iter_mut().enumerate() {
            for start in (0..page.len()).step_by(step) {
                let prepared = &mut prepared[..step.min(page.len() - start)];
                bank.prepare(checked, number * rows + start / noise.row_length(), prepared)?;
                page.memory_mut().write_at(start, prepared)?;
            }
        }
        Ok(())
    }
}

/// What measures the templates on the device against a new PSD.
pub(super) struct Reweigher {
    pub(super) sums: PowerSums,
    /// The new weights, and then the new gains.
    pub(super) staging: HostArray<f32>,
    pub(super) gains: DeviceArray<f32>,
    /// The weights of the PSD before the present one, for the next to overwrite.
    pub(super) spare: Vec<f64>,
}

/// A bank that is ready for any search.
pub struct Loaded {
    pub(super) bank: CheckedBank,
    /// Bases with different PSDs share it.
    pub(super) storage: Arc<Storage>,
    /// The templates' power with the PSD that whitened them.
    pub(super) stored_sigmasq: Vec<f64>,
    /// These two are the noise's, for data that are whitened on the device.
    pub(super) weights: DeviceArray<f32>,
    pub(super) gains: DeviceArray<f32>,
    /// What normalises each stored template for the present PSD.
    pub(super) norms: DeviceArray<f32>,
    /// Made for the first new PSD, if the templates are on the device.
    pub(super) reweigher: Option<Reweigher>,
    /// What the memory limit leaves for a search.
    pub(super) free_bytes: usize,
}

impl Loaded {
    pub(super) fn new(device: &Device, filter: &MatchedFilter, bank: &Bank<'_>) -> Result<Self> {
        let checked = bank.check(filter)?;
        let (count, row_length) = (checked.sigmasq.len(), checked.noise.row_length());
        let free = device.properties().global_memory_bytes.saturating_sub(device.usage().bytes_in_use) as usize;
        let limit = filter.memory_limit.map_or(free / 4 * 3, |limit| limit.min(free));
        let is_on_device = 8 * count * row_length <= limit / 2;
        let reweigher = 12 * row_length + PowerSums::bytes(count, row_length, checked.chisq_bins);
        let used = 8 * row_length + 4 * count + if is_on_device { 8 * count * row_length + reweigher } else { 0 };

        let mut storage = Storage::new(device, count, row_length, is_on_device)?;
        storage.fill(bank, &checked)?;
        let mut loaded = Self {
            storage: Arc::new(storage),
            stored_sigmasq: Vec::new(),
            weights: DeviceArray::uninit(device, row_length)?,
            gains: DeviceArray::uninit(device, row_length)?,
            norms: DeviceArray::uninit(device, count)?,
            reweigher: None,
            free_bytes: limit.saturating_sub(used),
            bank: checked.clone(),
        };
        loaded.describe(checked).map(|()| loaded)
    }

    /// Notes the bank that has just been stored.
    fn describe(&mut self, bank: CheckedBank) -> Result<()> {
        self.upload_weights(&bank.noise)?;
        self.norms.assign(&vec![1.0; bank.sigmasq.len()])?;
        (self.stored_sigmasq, self.bank) = (bank.sigmasq.clone(), bank);
        Ok(())
    }

    pub(super) fn upload_weights(&mut self, noise: &Noise) -> Result<()> {
        let mut rows = host_zeros(2 * noise.row_length(), "a PSD")?;
        noise.round(&mut rows);
        self.weights.assign(&rows[..noise.row_length()])?;
        self.gains.assign(&rows[noise.row_length()..])
    }

    pub(super) fn is_streamed(&self) -> bool {
        matches!(*self.storage, Storage::Host(_))
    }

    /// Makes all the checks of an update, and changes nothing.
    pub(super) fn check_update(&self, filter: &MatchedFilter, bank: &Bank<'_>) -> Result<CheckedBank> {
        let checked = bank.check(filter)?;
        let [before, now] = [&self.bank, &checked].map(|bank| (bank.sigmasq.len(), bank.noise.bins, bank.chisq_bins));
        ensure_input!(
            before == now,
            "an update keeps the numbers of templates, frequency bins and chi-squared bins, {before:?}, but has \
             {now:?}; use `load`"
        );
        Ok(checked)
    }

    pub(super) fn overwrite(&mut self, filter: &MatchedFilter, mut bank: Bank<'_>) -> Result<()> {
        let checked = bank.checked.take().map_or_else(|| self.check_update(filter, &bank), Ok)?;
        if let Some(storage) = Arc::get_mut(&mut self.storage) {
            storage.fill(&bank, &checked)?;
        } else {
            let (count, row_length) = (checked.sigmasq.len(), checked.noise.row_length());
            let mut storage = Storage::new(self.gains.device(), count, row_length, !self.is_streamed())?;
            storage.fill(&bank, &checked)?;
            self.storage = Arc::new(storage);
        }
        self.describe(checked)
    }

    /// A copy that shares the templates until it overwrites them.
    pub(super) fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            bank: self.bank.clone(),
            storage: self.storage.clone(),
            stored_sigmasq: self.stored_sigmasq.clone(),
            weights: self.weights.try_clone()?,
            gains: self.gains.try_clone()?,
            norms: self.norms.try_clone()?,
            reweigher: None,
            free_bytes: self.free_bytes,
        })
    }

    /// Divides the bank into batches of at most `most` templates, none of which spans two pages.
    pub(super) fn batches(&self, most: usize) -> Vec<Range<usize>> {
        let count = self.bank.sigmasq.len();
        let page = if let Storage::Device { rows, .. } = *self.storage { rows } else { count.max(1) };
        let split = |range: Range<usize>, step: usize| {
            range.clone().step_by(step).map(move |first| first..(first + step).min(range.end))
        };
        split(0..count, page).flat_map(|page| split(page, most)).collect()
    }
}
