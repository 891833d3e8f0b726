//! Chooses the transform and how many templates are made and filtered at once.

use super::loaded::{Loaded, row_length};
use super::settings::Search;
use crate::matched_filter::{CPU_BATCH_BYTES, Correlator, Plan, series_layout};
use crate::peaks::{Layout, Peaks};
use crate::{Properties, Result, fft};

/// The size of a batch's SNR series on a GPU, which idles while the host takes each segment's triggers.
const GPU_BATCH_BYTES: usize = 2 << 30;
/// A batch takes at most this part of the free memory, since other processes may share the device.
const MEMORY_DIVISOR: usize = 8;

/// A checked search.
pub struct Problem {
    pub(super) peaks: Peaks,
    /// In samples, and 0 without clustering.
    pub(super) window: usize,
    /// Of one template's SNR series in each segment.
    pub(super) layouts: Vec<Layout>,
    length: usize,
    psds: usize,
    templates: usize,
    free_bytes: usize,
}

impl Problem {
    pub(super) fn new(search: &Search, Loaded { layout, free_bytes, .. }: &Loaded, templates: usize) -> Result<Self> {
        let (bins, band) = (search.chisq_bins, layout.band());
        ensure_input!(
            bins <= band.len(),
            "the band has {} frequency bins, too few for {bins} chi-squared bins",
            band.len()
        );
        let ((peaks, window), length) = (search.clustering(layout.sample_rate), layout.length);
        let layouts =
            layout.segments.iter().map(|segment| series_layout(peaks.mode, length, window, segment.searched.clone()));
        let layouts = layouts.collect::<Result<_>>()?;
        Ok(Self { peaks, window, layouts, length, psds: layout.psds, templates, free_bytes: *free_bytes })
    }

    /// The layout with the most chunks.
    pub(super) fn largest_layout(&self) -> Layout {
        self.layouts.iter().copied().max_by_key(Layout::chunks).unwrap_or_default()
    }
}

pub(super) fn candidates(device: &Properties, problem: &Problem) -> Vec<Plan> {
    let Problem { length, psds, templates, free_bytes, .. } = *problem;
    let plan = |transform| {
        let wanted = if device.is_cpu() { CPU_BATCH_BYTES } else { GPU_BATCH_BYTES };
        let (_, series) = Correlator::bytes(length, problem.largest_layout(), &transform);
        let each = series + 8 * row_length(length / 2) + 4 * psds;
        let most =
            (wanted.min(device.max_allocation_bytes as usize) / (8 * length)).min(free_bytes / MEMORY_DIVISOR / each);
        Plan::in_equal_batches(transform, templates, most)
    };
    fft::candidates::<f32>(device, length).into_iter().map(plan).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DeviceKind;
    use crate::peaks::Mode;

    /// For series of 2^19 samples, which take 4 MiB each.
    fn batch(device: &Properties, templates: usize, free_bytes: usize) -> usize {
        let (length, window) = (1 << 19, 2048);
        let layouts = vec![series_layout(Mode::Symmetric, length, window, 0..length).unwrap()];
        candidates(device, &Problem { peaks: Peaks::new(), window, layouts, length, psds: 1, templates, free_bytes })[0]
            .batch
    }

    #[test]
    fn a_batch_suits_the_device_and_does_not_grow_with_the_bank() {
        let gpu = Properties { max_allocation_bytes: 20 << 30, ..Properties::default() };
        assert_eq!([0, 40, 513, 1 << 30, usize::MAX].map(|count| batch(&gpu, count, 80 << 30)), [1, 40, 257, 512, 512]);
        // An eighth of 4 GiB, over 6 MiB for a series with its template and a little for its peaks.
        assert_eq!([4 << 30, 0].map(|free| batch(&gpu, 1 << 30, free)), [84, 1]);
        assert_eq!(batch(&Properties { kind: DeviceKind::Cpu, ..gpu }, 1 << 30, 80 << 30), 2);
    }
}
