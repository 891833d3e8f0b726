//! A detector's strain, and the steps that need no device.

use std::ops::Range;

use rayon::prelude::*;

use super::butterworth::{HighPass, low_pass};
use super::checks::{as_whole, ensure_positive};
use super::filters::{REACH, filter};
use super::gate::Gate;
use crate::Result;

/// With samples and rates within these limits, no spectrum or power overflows.
const LARGEST_SAMPLE: f64 = 1e100;
const SAMPLE_RATES: Range<f64> = 1e-12..1e12;

/// Evenly sampled strain without gaps.
#[derive(Clone, Debug, PartialEq)]
pub struct Strain {
    samples: Vec<f64>,
    sample_rate: f64,
    start_time: f64,
    /// The highest frequency that it has been high-passed at, or 0.
    pub(super) high_passed_at: f64,
}

impl Strain {
    /// Strain whose first sample is at the GPS time `start_time`. A gap, which open data mark with NaN, is an error.
    pub fn new(samples: impl Into<Vec<f64>>, sample_rate: f64, start_time: f64) -> Result<Self> {
        let strain = Self { samples: samples.into(), sample_rate, start_time, high_passed_at: 0.0 };
        ensure_input!(
            SAMPLE_RATES.contains(&sample_rate),
            "the sample rate must be from {:e} to {:e} Hz, but is {sample_rate:?}",
            SAMPLE_RATES.start,
            SAMPLE_RATES.end
        );
        ensure_input!(
            strain.time_of(1) > start_time,
            "the start time must be GPS seconds, small enough to tell samples apart, but is {start_time:?}"
        );
        ensure_input!(!strain.samples.is_empty(), "strain needs at least 1 sample, but has 0");
        let is_valid = |sample: &f64| sample.abs() <= LARGEST_SAMPLE;
        if !strain.samples.par_chunks(1 << 16).all(|chunk| chunk.iter().all(is_valid)) {
            strain.ensure_no_gap()?;
            let index = strain.samples.iter().take_while(|sample| is_valid(sample)).count();
            let (sample, time) = (strain.samples[index], strain.time_of(index));
            return Err(invalid!("strain must be at most {LARGEST_SAMPLE:e}, but is {sample:e} at GPS {time}"));
        }
        Ok(strain)
    }

    /// The samples.
    pub fn samples(&self) -> &[f64] {
        &self.samples
    }

    /// The samples, without a copy.
    pub fn into_samples(self) -> Vec<f64> {
        self.samples
    }

    /// Samples a second.
    pub fn sample_rate(&self) -> f64 {
        self.sample_rate
    }

    /// The GPS time of the first sample.
    pub fn start_time(&self) -> f64 {
        self.start_time
    }

    /// The GPS time one sample after the last.
    pub fn end_time(&self) -> f64 {
        self.time_of(self.samples.len())
    }

    /// The part from the GPS time `start` up to `end`. A time between two samples rounds down.
    pub fn between(&self, start: f64, end: f64) -> Result<Self> {
        let (first, last) = (self.position_of(start), self.position_of(end));
        ensure_input!(
            first >= 0.0 && last <= self.samples.len() as f64,
            "GPS {start} to {end} must lie within the strain, which spans {} to {}",
            self.start_time,
            self.end_time()
        );
        let wanted = first as usize..last as usize;
        ensure_input!(!wanted.is_empty(), "GPS {start} to {end} holds no sample; the end must be after the start");
        self.filtered(None, 1, wanted)
    }

    /// Filters forwards and backwards with an eighth-order Butterworth filter, which leaves 90% of the power at
    /// `frequency`. The ringing at each end falls by a factor of e in `1 / frequency` seconds.
    pub fn high_pass(&self, frequency: f64) -> Result<Self> {
        self.filtered(Some(frequency), 1, 0..self.samples.len())
    }

    /// Low-passes and decimates to a rate that divides this one. As in PyCBC, the result is early by one of the
    /// original samples, and about ten samples at each end are zero. The same rate gives a copy.
    pub fn resample(&self, sample_rate: f64) -> Result<Self> {
        let factor = self.factor_to(sample_rate)?;
        self.filtered(None, factor, 0..self.samples.len().div_ceil(factor))
    }

    /// Like [`resample`](Self::resample), but with the Butterworth filter that is the default of PyCBC's
    /// `resample_to_delta_t`. It has no delay, and rings near both ends.
    pub fn resample_butterworth(&self, sample_rate: f64) -> Result<Self> {
        let (factor, mut all) = (self.factor_to(sample_rate)?, self.filtered(None, 1, 0..self.samples.len())?);
        if factor > 1 {
            low_pass(&mut all.samples, factor);
        }
        let samples = all.samples.chunks_exact(factor).map(|chunk| chunk[0]).collect();
        Ok(Self { samples, sample_rate: self.sample_rate / factor as f64, ..all })
    }

    /// Applies the gates. A gate may lie partly or wholly outside the strain.
    pub fn gate(&self, gates: &[Gate]) -> Result<Self> {
        let mut gated = self.filtered(None, 1, 0..self.samples.len())?;
        gated.gate_in_place(gates).map(|()| gated)
    }

    pub(super) fn gate_in_place(&mut self, gates: &[Gate]) -> Result<()> {
        gates.iter().try_for_each(Gate::check)?;
        gates.iter().for_each(|gate| gate.apply(&mut self.samples, self.sample_rate, self.start_time));
        Ok(())
    }

    /// High-passes, decimates by a factor from [`factor_to`](Self::factor_to), and keeps the `wanted` samples of that.
    pub(super) fn filtered(&self, high_pass: Option<f64>, factor: usize, wanted: Range<usize>) -> Result<Self> {
        let sections = high_pass.map(|frequency| HighPass::new(frequency, self.sample_rate)).transpose()?;
        Ok(Self {
            start_time: self.time_of(wanted.start * factor),
            sample_rate: self.sample_rate / factor as f64,
            high_passed_at: self.high_passed_at.max(high_pass.unwrap_or(0.0)),
            samples: filter(&self.samples, sections.as_ref(), factor, wanted)?,
        })
    }

    /// By how much to decimate for this rate.
    pub(super) fn factor_to(&self, sample_rate: f64) -> Result<usize> {
        ensure_positive(sample_rate, "the sample rate")?;
        let (own, length) = (self.sample_rate, self.samples.len());
        let factor = as_whole(own / sample_rate).filter(|&factor| factor >= 1.0).ok_or_else(|| {
            let ratio = (own / sample_rate).floor();
            let nearest = if ratio < 1.0 { String::new() } else { format!(" or {}", own / (ratio + 1.0)) };
            let example = own / ratio.max(1.0);
            invalid!("the sample rate must divide the strain's {own} Hz, but is {sample_rate}; take {example}{nearest}")
        })?;
        let needed = 2.0 * REACH as f64 * factor + 2.0;
        ensure_input!(
            factor == 1.0 || needed <= length as f64,
            "resampling from {own} to {sample_rate:?} Hz needs {needed:?} samples, but the strain has {length}"
        );
        Ok(factor as usize)
    }

    pub(super) fn time_of(&self, sample: usize) -> f64 {
        self.start_time + sample as f64 / self.sample_rate
    }

    /// A GPS time in samples from the start: a whole number, if only the rounding of the times says otherwise.
    pub(super) fn position_of(&self, time: f64) -> f64 {
        let position = (time - self.start_time) * self.sample_rate;
        let rounding = 2.0 * f64::EPSILON * time.abs().max(self.start_time.abs()) * self.sample_rate;
        if (position - position.round()).abs() <= rounding { position.round() } else { position }
    }

    pub(super) fn seconds(&self, samples: usize) -> f64 {
        samples as f64 / self.sample_rate
    }

    /// Refuses a part that is not empty and holds one value throughout.
    pub(super) fn ensure_varies(&self, part: Range<usize>) -> Result<()> {
        let (value, start, end) = (self.samples[part.start], self.time_of(part.start), self.time_of(part.end));
        ensure_input!(
            self.samples[part].iter().any(|&sample| sample != value),
            "the strain is constant ({value:?}) from GPS {start} to {end}; check the channel and the times"
        );
        Ok(())
    }

    fn ensure_no_gap(&self) -> Result<()> {
        let (mut start, mut gaps, mut first_gap, mut longest) = (0, 0, 0..0, 0..0);
        for run in self.samples.chunk_by(|a, b| a.is_finite() == b.is_finite()) {
            let range = start..start + run.len();
            start = range.end;
            if !run[0].is_finite() {
                gaps += 1;
                first_gap = if gaps == 1 { range } else { first_gap };
            } else if range.len() > longest.len() {
                longest = range;
            }
        }
        let span = |range: &Range<usize>| format!("GPS {} to {}", self.time_of(range.start), self.time_of(range.end));
        let which = if gaps == 1 { "a gap (NaN or infinity)".into() } else { format!("{gaps} gaps, the first") };
        let remedy = match longest.is_empty() {
            true => "that is all of it, so choose other times".into(),
            false => {
                format!("keep the times, with their padding, within the longest clean stretch, {}", span(&longest))
            }
        };
        ensure_input!(gaps == 0, "the strain has {which} from {}; {remedy}", span(&first_gap));
        Ok(())
    }
}
