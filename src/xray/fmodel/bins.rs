//! Chooses the reflections from which the likelihood's D and beta are estimated, and their bins of resolution.

use rayon::prelude::*;

/// The usual and the least number of reflections in a bin.
const IN_BIN: [usize; 2] = [100, 25];
/// Fewer bins than the first would miss how the model worsens with resolution.
const BINS: [usize; 2] = [6, 100];
/// With fewer free reflections than this, the work set gives the better estimate.
const LEAST_FREE: usize = 20;
/// Wilson's distributions pass these normalised intensities, acentric and centric, once in 100,000 reflections. One
/// wrong amplitude beyond them would make a whole bin's model look poor.
const STRONGEST: [f64; 2] = [11.5, 19.5];

pub(super) struct Bins {
    /// For each reflection, the smooth mean of Fo² / epsilon. Relative to it, beta changes little within a bin.
    pub(super) mean_intensities: Vec<f64>,
    /// The places of the chosen reflections, which fill the bins evenly.
    pub(super) members: Vec<u32>,
    /// The median 1 / d² of each bin.
    centres: Vec<f64>,
}

impl Bins {
    /// The reflections have rising `sizes` 1 / d², in shells with these `edges`. For each one, `measured` has
    /// Fo² / epsilon, whether it is centric, and whether it is free.
    pub(super) fn new(sizes: &[f64], edges: &[usize], measured: &[(f64, bool, bool)]) -> Self {
        let means = |edge: &[usize]| {
            let (range, count) = (edge[0]..edge[1], (edge[1] - edge[0]) as f64);
            let intensity = measured[range.clone()].iter().map(|own| own.0).sum::<f64>() / count;
            (sizes[range].iter().sum::<f64>() / count, intensity.ln())
        };
        // Wilson's plot, as straight lines between the shells' means.
        let plot = Vec::from_iter(edges.windows(2).map(means));
        let mean_intensity = |&size: &f64| {
            let first = plot.partition_point(|point| point.0 <= size).min(plot.len() - 1).saturating_sub(1);
            let (low, high) = (plot[first], plot[(first + 1).min(plot.len() - 1)]);
            let along = if high.0 > low.0 { ((size - low.0) / (high.0 - low.0)).clamp(-1.0, 2.0) } else { 0.0 };
            (low.1 + along * (high.1 - low.1)).exp()
        };
        let mean_intensities: Vec<f64> = sizes.par_iter().with_min_len(4096).map(mean_intensity).collect();

        // The free reflections before `first_work`, and the work reflections from there on.
        let chosen = |first_work: usize| {
            let suits = |&place: &usize| {
                let (intensity, is_centric, is_free) = measured[place];
                is_free == (place < first_work)
                    && intensity <= STRONGEST[usize::from(is_centric)] * mean_intensities[place]
            };
            Vec::from_iter((0..sizes.len()).filter(suits).map(|place| place as u32))
        };
        // Flags that were copied from earlier data can stop well short of the resolution.
        let end = measured.iter().rposition(|own| own.2).map_or(0, |last| last + 1);
        let mut members = chosen(if 10 * end < 9 * sizes.len() { end } else { sizes.len() });
        if members.len() < LEAST_FREE {
            members = chosen(0);
        }
        if members.is_empty() {
            members = (0..sizes.len() as u32).collect();
        }
        let count = (members.len() / IN_BIN[0]).clamp(BINS[0], BINS[1]).min(members.len() / IN_BIN[1]).max(1);
        let centres =
            (0..count).map(|bin| sizes[members[members.len() * (2 * bin + 1) / (2 * count)] as usize]).collect();
        Self { mean_intensities, members, centres }
    }

    pub(super) fn count(&self) -> usize {
        self.centres.len()
    }

    /// Where a reflection of this 1 / d² lies among the bins' centres, counted from 0.
    pub(super) fn place(&self, size: f64) -> f64 {
        let bin = self.centres.partition_point(|&centre| centre <= size).max(1) - 1;
        bin as f64 + fraction(size, self.centres[bin], self.centres[(bin + 1).min(self.count() - 1)])
    }
}

/// How far `value` lies from `low` to `high`, within 0 and 1.
pub(super) fn fraction(value: f64, low: f64, high: f64) -> f64 {
    if high > low { ((value - low) / (high - low)).clamp(0.0, 1.0) } else { 0.0 }
}
