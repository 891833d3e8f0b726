//! Stores the prepared templates: on the device if they fit, and otherwise on the host.

use std::ops::Range;

use num_complex::Complex32;

use super::bank::{Bank, CheckedBank};
use super::settings::MatchedFilter;
use crate::driver::host_zeros;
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
    fn fill(&mut self, bank: &Bank<'_>, CheckedBank { noise, sigmasq, .. }: &CheckedBank) -> Result<()> {
        let (pages, rows) = match self {
            Self::Host(templates) => return bank.prepare(noise, 0, templates),
            Self::Device { pages, rows } => (pages, *rows),
        };
        let step = (UPLOAD_BYTES / size_of::<Complex32>()).next_multiple_of(noise.row_length());
        let mut prepared = host_zeros(step.min(sigmasq.len() * noise.row_length()), "a bank")?;
        for (number, page) in pages.iter_mut().enumerate() {
            for start in (0..page.len()).step_by(step) {
                let prepared = &mut prepared[..step.min(page.len() - start)];
                bank.prepare(noise, number * rows + start / noise.row_length(), prepared)?;
                page.memory_mut().write_at(start, prepared)?;
            }
        }
        Ok(())
    }
}

/// A bank that is ready for any search.
pub struct Loaded {
    pub(super) bank: CheckedBank,
    pub(super) storage: Storage,
    /// The noise's weights, for data that are whitened on the device.
    pub(super) weights: DeviceArray<f32>,
    /// What the memory limit leaves for a search.
    pub(super) free_bytes: usize,
}

impl Loaded {
    pub(super) fn new(device: &Device, filter: &MatchedFilter, bank: &Bank<'_>) -> Result<Self> {
        let checked = bank.check(filter)?;
        let (count, row_length, properties) = (checked.sigmasq.len(), checked.noise.row_length(), device.properties());
        let free = properties.global_memory_bytes.saturating_sub(device.usage().bytes_in_use) as usize;
        let limit = filter.memory_limit.map_or(free / 4 * 3, |limit| limit.min(free));
        let (row_bytes, mut used) = (row_length * size_of::<Complex32>(), row_length * size_of::<f32>());

        let mut storage = if count * row_bytes <= limit / 2 {
            used += count * row_bytes;
            let rows = (properties.max_allocation_bytes as usize / row_bytes).max(1);
            let page = |first: usize| DeviceArray::uninit(device, rows.min(count - first) * row_length);
            Storage::Device { pages: (0..count).step_by(rows).map(page).collect::<Result<_>>()?, rows }
        } else {
            Storage::Host(host_zeros(count * row_length, "a bank")?)
        };
        let weights = DeviceArray::from_host(device, &checked.noise.single_weights())?;
        storage.fill(bank, &checked)?;
        Ok(Self { bank: checked, storage, weights, free_bytes: limit.saturating_sub(used) })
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
        self.storage.fill(&bank, &checked)?;
        self.weights.assign(&checked.noise.single_weights())?;
        self.bank = checked;
        Ok(())
    }

    pub(super) fn try_clone(&self) -> Result<Self> {
        let storage = match &self.storage {
            Storage::Host(templates) => Storage::Host(templates.clone()),
            Storage::Device { pages, rows } => {
                Storage::Device { pages: pages.iter().map(DeviceArray::try_clone).collect::<Result<_>>()?, rows: *rows }
            }
        };
        Ok(Self { bank: self.bank.clone(), storage, weights: self.weights.try_clone()?, ..*self })
    }

    /// Divides the bank into batches of at most `most` templates, none of which spans two pages.
    pub(super) fn batches(&self, most: usize) -> Vec<Range<usize>> {
        let count = self.bank.sigmasq.len();
        let page = if let Storage::Device { rows, .. } = self.storage { rows } else { count.max(1) };
        let split = |range: Range<usize>, step: usize| {
            range.clone().step_by(step).map(move |first| first..(first + step).min(range.end))
        };
        split(0..count, page).flat_map(|page| split(page, most)).collect()
    }
}
