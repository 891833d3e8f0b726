//! The steps from a detector's strain to that which a search reads, in PyCBC's order.

use std::borrow::Cow;

use super::autogating::Autogating;
use super::butterworth::HighPass;
use super::checks::whole_samples;
use super::gate::Gate;
use super::strain::Strain;
use crate::{Device, Result};

/// High-pass, resample, gate, high-pass again and drop the padding. A step that is not set is left out.
#[derive(Clone, Debug, PartialEq)]
pub struct Conditioning {
    high_pass: Option<f64>,
    sample_rate: Option<f64>,
    pad: f64,
    gates: Vec<Gate>,
    autogating: Option<Autogating>,
}

impl Default for Conditioning {
    fn default() -> Self {
        Self { high_pass: None, sample_rate: None, pad: 8.0, gates: Vec::new(), autogating: None }
    }
}

impl Conditioning {
    /// Only drops the default padding.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the frequency for [`Strain::high_pass`]. As in PyCBC, 0 means none.
    #[must_use]
    pub fn high_pass(self, frequency: f64) -> Self {
        Self { high_pass: (frequency != 0.0).then_some(frequency), ..self }
    }

    /// Sets the rate for [`Strain::resample`].
    #[must_use]
    pub fn sample_rate(self, sample_rate: f64) -> Self {
        Self { sample_rate: Some(sample_rate), ..self }
    }

    /// Sets the seconds to drop from each end, where the filters ring. The default is 8.
    #[must_use]
    pub fn pad(self, pad: f64) -> Self {
        Self { pad, ..self }
    }

    /// Sets gates that are known beforehand. They are applied before autogating.
    #[must_use]
    pub fn gates(self, gates: impl Into<Vec<Gate>>) -> Self {
        Self { gates: gates.into(), ..self }
    }

    /// Finds and gates glitches above the high-pass frequency, which must be set.
    #[must_use]
    pub fn autogating(self, autogating: Autogating) -> Self {
        Self { autogating: Some(autogating), ..self }
    }

    /// The conditioned strain without its padding, and the gates that autogating found.
    pub fn apply(&self, device: &Device, strain: &Strain) -> Result<(Strain, Vec<Gate>)> {
        let factor = strain.factor_to(self.sample_rate.unwrap_or(strain.sample_rate()))?;
        let (rate, length) = (strain.sample_rate() / factor as f64, strain.samples().len().div_ceil(factor));
        let pad = whole_samples(self.pad, rate, "the strain's padding")?;
        ensure_input!(
            2 * pad < length,
            "padding of {} s at each end leaves nothing of the strain's {} s; shorten it, or give more strain",
            self.pad,
            strain.seconds(strain.samples().len())
        );
        self.high_pass.map(|frequency| HighPass::new(frequency, rate)).transpose()?;
        ensure_input!(
            self.autogating.is_none() || self.high_pass.is_some(),
            "autogating whitens the strain from the high-pass frequency up, but there is none; set one"
        );
        strain.ensure_varies(0..strain.samples().len())?;

        let mut padded = strain.filtered(self.high_pass, factor, 0..length)?;
        padded.gate_in_place(&self.gates)?;
        let mut padded = Cow::Owned(padded);
        let found = match self.autogating.zip(self.high_pass) {
            Some((autogating, f_low)) => autogating.apply(device, &mut padded, f_low, self.pad)?,
            None => Vec::new(),
        };
        Ok((padded.filtered(self.high_pass, 1, pad..length - pad)?, found))
    }
}
