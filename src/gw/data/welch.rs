//! Welch's estimate of a PSD: the average of the periodograms of overlapping pieces (Allen et al., Phys. Rev. D 85,
//! 122006).

use std::ops::Range;

use rayon::prelude::*;

use super::average::Average;
use super::checks::{ensure_positive, whole_samples};
use super::psd::Psd;
use super::strain::Strain;
use super::transform::{Transform, hann, most_samples, tabulate};
use crate::driver::host_zeros;
use crate::{Device, Result};

/// The most samples that are transformed at once, unless one piece is longer.
const BATCH_SAMPLES: usize = 1 << 20;
/// A piece with less than this share of the loudest one's power holds zeros, or a filter's ringing in them.
const SILENT: f64 = 1e-24;

/// The settings of Welch's method, with a Hann window.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Welch {
    segment_length: f64,
    stride: f64,
    average: Average,
    segments: Option<usize>,
}

impl Welch {
    /// Pieces of `segment_length` seconds that begin `stride` seconds apart, averaged by the median.
    pub fn new(segment_length: f64, stride: f64) -> Self {
        Self { segment_length, stride, average: Average::default(), segments: None }
    }

    /// Sets the average.
    #[must_use]
    pub fn average(self, average: Average) -> Self {
        Self { average, ..self }
    }

    /// Sets the number of pieces in an estimate. By default they fill the strain.
    #[must_use]
    pub fn segments(self, segments: usize) -> Self {
        Self { segments: Some(segments), ..self }
    }

    /// The PSD of pieces that are centred in the strain. Its `delta_f` is one over their length.
    pub fn estimate(&self, device: &Device, strain: &Strain) -> Result<Psd> {
        let length = strain.samples().len();
        Estimator::new(device, self, strain, length)?.run(strain, 0)
    }

    /// The samples that each estimate spans, where a search takes several from this strain.
    pub(super) fn span(&self, strain: &Strain) -> Result<usize> {
        let available = strain.samples().len();
        let mut pieces = self.pieces(strain, available)?;
        if self.segments.is_none() {
            pieces.count = pieces.count.min((available / pieces.stride).max(2) - 1);
        }
        Ok(pieces.span())
    }

    /// The pieces in so many samples of the strain.
    fn pieces(&self, strain: &Strain, available: usize) -> Result<Pieces> {
        let samples = |seconds, what| {
            ensure_positive(seconds, what)?;
            whole_samples(seconds, strain.sample_rate(), what)
        };
        let length = samples(self.segment_length, "the PSD's segment length")?;
        let (stride, seconds) = (samples(self.stride, "the PSD's stride")?.max(1), strain.seconds(available));
        ensure_input!(
            (4..=available).contains(&length),
            "the PSD's segment length must be from 4 samples to the strain's {seconds} s, but is {} s",
            self.segment_length
        );
        let most = (available - length) / stride + 1;
        let count = self.segments.unwrap_or(most.min(available / stride).max(1));
        let least = if self.average == Average::MedianMean { 2 } else { 1 };
        ensure_input!(count >= least, "the PSD's {} needs {least} or more segments, but has {count}", self.average);
        ensure_input!(
            count <= most,
            "{count} PSD segments of {} s, {} s apart, need {} s of strain, but there are {seconds} s; take at most \
             {most}, or more strain",
            self.segment_length,
            self.stride,
            (count - 1) as f64 * self.stride + self.segment_length
        );
        Ok(Pieces { length, stride, count })
    }
}

#[derive(Clone, Copy)]
struct Pieces {
    length: usize,
    stride: usize,
    count: usize,
}

impl Pieces {
    fn span(self) -> usize {
        (self.count - 1) * self.stride + self.length
    }
}

/// Makes estimates from parts of one length.
pub(super) struct Estimator {
    average: Average,
    pieces: Pieces,
    /// From the start of a part to its first piece.
    offset: usize,
    window: Vec<f64>,
    transform: Transform,
    /// A row of bins for each piece.
    powers: Vec<f64>,
}

impl Estimator {
    pub(super) fn new(device: &Device, welch: &Welch, strain: &Strain, part_length: usize) -> Result<Self> {
        let pieces @ Pieces { length, count, .. } = welch.pieces(strain, part_length)?;
        // The transform of an awkward length pads it to over twice that.
        let batches = count.div_ceil((BATCH_SAMPLES.min(most_samples(device) / 4) / length).max(1));
        Ok(Self {
            average: welch.average,
            pieces,
            offset: (part_length - pieces.span()).div_ceil(2),
            powers: host_zeros(count.saturating_mul(length / 2 + 1), "the PSD's segments (lengthen their stride)")?,
            transform: Transform::new(device, count.div_ceil(batches), length)?,
            window: tabulate(length, "a window", |index| hann(index, length))?,
        })
    }

    /// The estimate from the part that begins at this sample.
    pub(super) fn run(&mut self, strain: &Strain, start: usize) -> Result<Psd> {
        let Self { pieces: pieces @ Pieces { length, stride, count }, average, .. } = *self;
        let (span, bins) = (start + self.offset..start + self.offset + pieces.span(), length / 2 + 1);
        strain.ensure_varies(span.clone())?;
        let (samples, window) = (&strain.samples()[span.clone()], &self.window);
        let scale = (2.0 / (strain.sample_rate() * window.iter().map(|w| w * w).sum::<f64>())).sqrt();

        let (rows, mut totals) = (self.transform.series.len() / length, Vec::new());
        for (batch, powers) in self.powers.chunks_mut(rows * bins).enumerate() {
            self.transform.series.par_chunks_mut(length).zip(batch * rows..count).for_each(|(row, piece)| {
                row.iter_mut().zip(window).zip(&samples[piece * stride..]).for_each(|((to, w), x)| *to = w * x);
            });
            self.transform.forward(scale)?;
            totals.par_extend(powers.par_chunks_mut(bins).zip(self.transform.spectra.par_chunks(bins)).map(
                |(powers, spectrum)| {
                    powers.iter_mut().zip(spectrum).for_each(|(power, bin)| *power = bin.norm_sqr());
                    powers.iter().sum::<f64>()
                },
            ));
        }
        if average != Average::Mean {
            ensure_mostly_live(&totals, strain, span)?;
        }

        let mut values = average.of_rows(&self.powers, bins)?;
        // These two have no twin at a negative frequency.
        values[0] /= 2.0;
        values[bins - 1] /= 2.0;
        Psd::new(values, strain.sample_rate() / length as f64)
    }
}

/// A median over pieces of which half are silent is far too low, and would make noise look loud.
fn ensure_mostly_live(totals: &[f64], strain: &Strain, span: Range<usize>) -> Result<()> {
    let loudest = totals.iter().copied().fold(0.0, f64::max);
    let silent = totals.iter().filter(|&&total| total <= SILENT * loudest).count();
    ensure_input!(
        2 * silent < totals.len(),
        "a PSD needs noise, but {silent} of its {} segments from GPS {} to {} are zero or gated; choose other times, \
         or give a fixed PSD",
        totals.len(),
        strain.time_of(span.start),
        strain.time_of(span.end)
    );
    Ok(())
}
