//! Where the PSDs of a search come from, and which one each segment takes.

use std::cmp::Reverse;
use std::ops::Range;

use super::psd::Psd;
use super::strain::Strain;
use super::welch::{Estimator, Welch};
use crate::{Device, Result};

/// Where the segments' PSDs come from.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum PsdSource {
    /// Estimates along the strain. Each segment takes the first of those that overlap it most.
    Welch(Welch),
    /// One PSD for all segments, by [`Psd::from_table`].
    Table {
        /// In Hz, ascending.
        frequencies: Vec<f64>,
        /// The PSD at each.
        values: Vec<f64>,
    },
    /// One PSD for all segments, interpolated linearly to their bins.
    Fixed(Psd),
}

impl PsdSource {
    /// The PSDs that these parts of the strain use, each at its own spacing, and the number of each part's PSD.
    /// A table is interpolated to `bins` of `delta_f`.
    pub(super) fn psds(
        &self,
        device: &Device,
        strain: &Strain,
        parts: &[Range<usize>],
        (bins, delta_f, f_low): (usize, f64, f64),
    ) -> Result<(Vec<Psd>, Vec<usize>)> {
        let only = match self {
            Self::Welch(welch) => return estimates(device, welch, strain, parts),
            Self::Table { frequencies, values } => Psd::from_table(frequencies, values, bins, delta_f, f_low)?,
            Self::Fixed(psd) => psd.clone(),
        };
        Ok((vec![only], vec![0; parts.len()]))
    }
}

fn estimates(
    device: &Device,
    welch: &Welch,
    strain: &Strain,
    parts: &[Range<usize>],
) -> Result<(Vec<Psd>, Vec<usize>)> {
    // Estimates overlap by about half, and the last ends with the strain.
    let (length, span) = (strain.samples().len(), welch.span(strain)?);
    let count = 2 * (length - 1) / span;
    let starts = (0..count - 1).map(|number| number * ((length - span) / count)).chain([length - span]);

    let (mut used, mut numbers) = (Vec::new(), Vec::new());
    for part in parts {
        // Negative for an estimate that misses the part, so that the nearest one wins.
        let overlap = |start: usize| part.end.min(start + span) as i64 - part.start.max(start) as i64;
        let best = starts.clone().min_by_key(|&start| Reverse(overlap(start))).unwrap_or(0);
        // The parts ascend, and so do their estimates.
        if used.last() != Some(&best) {
            used.push(best);
        }
        numbers.push(used.len() - 1);
    }
    let mut estimator = Estimator::new(device, welch, strain, span)?;
    Ok((used.into_iter().map(|start| estimator.run(strain, start)).collect::<Result<_>>()?, numbers))
}
