//! Cuts strain into overlapping segments, as PyCBC lays them out, and gives each its spectrum and PSD.

use std::ops::Range;

use super::checks::{ensure_positive, first_bin, whole_samples};
use super::segments::{Segment, Segments};
use super::source::PsdSource;
use super::strain::Strain;
use super::transform::{Transform, fill};
use super::truncation::{Truncation, Truncator};
use crate::driver::{ensure_host_room, host_zeros};
use crate::fft::check_length;
use crate::{Device, Error, Result};

/// How to cut strain into segments.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Segmentation {
    segment_length: f64,
    start_pad: f64,
    end_pad: f64,
    trigger_times: (Option<f64>, Option<f64>),
    truncation: Option<(f64, Truncation)>,
}

/// In samples.
struct Layout {
    segments: Vec<Segment>,
    length: usize,
    /// In the strain.
    searched: Range<usize>,
    end_pad: usize,
}

impl Segmentation {
    /// Segments of `segment_length` seconds. No trigger is sought in the pads at their ends, where the filter wraps
    /// round.
    pub fn new(segment_length: f64, start_pad: f64, end_pad: f64) -> Self {
        Self { segment_length, start_pad, end_pad, trigger_times: (None, None), truncation: None }
    }

    /// Searches only from one GPS time up to another, and lays the segments out for that. By default all of the strain
    /// but the pads is searched.
    #[must_use]
    pub fn trigger_times(self, start: Option<f64>, end: Option<f64>) -> Self {
        Self { trigger_times: (start, end), ..self }
    }

    /// [Truncates](super::psd::Psd::truncate) each PSD. By default, or with a length of 0, they are only interpolated.
    #[must_use]
    pub fn truncation(self, inverse_length: f64, window: Truncation) -> Self {
        Self { truncation: (inverse_length != 0.0).then_some((inverse_length, window)), ..self }
    }

    /// The layout alone.
    pub fn split(&self, strain: &Strain) -> Result<Vec<Segment>> {
        Ok(self.layout(strain)?.segments)
    }

    /// The layout, the spectra and the PSDs, for a search from `f_low` up.
    pub fn apply(&self, device: &Device, strain: &Strain, source: &PsdSource, f_low: f64) -> Result<Segments> {
        let Layout { mut segments, length, searched, end_pad } = self.layout(strain)?;
        let (rate, bins) = (strain.sample_rate(), length / 2 + 1);
        let delta_f = rate / length as f64;
        let band = first_bin(f_low, delta_f, bins)?..length / 2;
        ensure_input!(
            strain.high_passed_at <= f_low,
            "the high-pass frequency of {} Hz must not be above the low-frequency cutoff of {f_low} Hz, since the \
             templates would keep what the strain has lost; lower the first, or raise the second",
            strain.high_passed_at
        );
        let truncator =
            self.truncation.map(|(seconds, window)| Truncator::new(seconds, window, rate, length, band.start));
        let truncator = truncator.transpose()?;
        strain.ensure_varies(0..strain.samples().len())?;
        // A spectrum and a PSD for each, at worst.
        ensure_host_room(segments.len().saturating_mul(24 * bins), format_args!("{} segments", segments.len()))?;

        let part = |first: usize| first..(first + length).min(searched.end + end_pad);
        let parts: Vec<_> = segments.iter().map(|segment| part(segment.first_sample)).collect();
        let (mut psds, numbers) = source.psds(device, strain, &parts, (bins, delta_f, f_low))?;
        segments.iter_mut().zip(numbers).for_each(|(segment, number)| segment.psd = number);

        let mut transform = Transform::new(device, 1, length)?;
        for psd in &mut psds {
            psd.ensure_covers(band.clone(), delta_f)?;
            *psd = match truncator {
                Some(truncator) => psd.truncated(&mut transform, truncator, delta_f)?,
                None => psd.on_bins(bins, delta_f)?,
            };
            psd.ensure_usable(band.clone())?;
        }
        let mut spectra = host_zeros(segments.len() * bins, "the segments' spectra")?;
        for (spectrum, part) in spectra.chunks_mut(bins).zip(parts) {
            let samples = &strain.samples()[part];
            fill(&mut transform.series, |index| samples.get(index).copied().unwrap_or(0.0));
            transform.forward(rate.recip())?;
            fill(spectrum, |bin| transform.spectra[bin]);
        }
        Ok(Segments {
            segments,
            length,
            sample_rate: rate,
            start_time: strain.start_time(),
            f_low,
            start_pad: self.start_pad,
            searched_times: strain.time_of(searched.start)..strain.time_of(searched.end),
            psds,
            spectra,
        })
    }

    fn layout(&self, strain: &Strain) -> Result<Layout> {
        let (rate, available, seconds) = (strain.sample_rate(), strain.samples().len(), self.segment_length);
        ensure_positive(seconds, "the segment length")?;
        let length = whole_samples(seconds, rate, "the segment length")?;
        let start_pad = whole_samples(self.start_pad, rate, "the segment's start pad")?;
        let end_pad = whole_samples(self.end_pad, rate, "the segment's end pad")?;
        ensure_input!(
            start_pad + end_pad < length,
            "pads of {} s and {} s leave nothing to search in a segment of {seconds} s; lengthen it, or shorten them",
            self.start_pad,
            self.end_pad
        );
        ensure_input!(
            length <= available,
            "a segment of {seconds} s is longer than the strain, which has {} s from GPS {} to {}; shorten the \
             segment, or give more strain",
            strain.seconds(available),
            strain.start_time(),
            strain.end_time()
        );
        let named = format!("a segment of {seconds} s at {rate} Hz");
        ensure_input!(length % 2 == 0, "{named} must have an even number of samples, but has {length}");
        check_length(length)
            .map_err(|error| Error::Unsupported(format!("{named} cannot be used; take a power of two: {error}")))?;

        let searched = self.searched(strain, start_pad..available - end_pad)?;
        // The fewest segments that cover it, a whole number of seconds apart where the pads allow that.
        let widest = length - start_pad - end_pad;
        let share = strain.seconds(searched.len()) / searched.len().div_ceil(widest) as f64;
        let step = ((share.ceil() * rate).ceil() as usize).min(widest);
        ensure_host_room(searched.len().div_ceil(step).saturating_mul(size_of::<Segment>()), "the segments")?;
        let segment = |start: usize| {
            let end = searched.end.min(start + step);
            // The last one ends with its pad. If it would then begin before the strain, PyCBC puts zeros in front. Here
            // they follow the pad, which is the same series rotated, and so has the same triggers.
            let first_sample =
                if end < searched.end { start - start_pad } else { (end + end_pad).saturating_sub(length) };
            Segment { first_sample, searched: start - first_sample..end - first_sample, psd: 0 }
        };
        Ok(Layout { segments: searched.clone().step_by(step).map(segment).collect(), length, searched, end_pad })
    }

    /// The samples from the first trigger time up to the second, which must be among the `possible` ones.
    fn searched(&self, strain: &Strain, possible: Range<usize>) -> Result<Range<usize>> {
        let (start, end) = self.trigger_times;
        let position = |time: Option<f64>, default: usize| time.map_or(default as f64, |time| strain.position_of(time));
        let (first, last) = (position(start, possible.start), position(end, possible.end));
        let (earliest, latest) = (strain.time_of(possible.start), strain.time_of(possible.end));
        ensure_input!(
            first >= possible.start as f64 && last <= possible.end as f64 && first.ceil() < last.ceil(),
            "the trigger times must ascend and lie within GPS {earliest} to {latest}, which is the strain's {} to {} \
             without the segment's pads, but are {} to {}",
            strain.start_time(),
            strain.end_time(),
            start.unwrap_or(earliest),
            end.unwrap_or(latest)
        );
        Ok(first.ceil() as usize..last.ceil() as usize)
    }
}
