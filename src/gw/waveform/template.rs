//! A template's parameters, and what follows from them without its waveform.

use std::f64::consts::{PI, TAU};

use strum::VariantArray;

use super::binary::Binary;
use super::phenom_d::fits::Fits;
use super::phenom_d::phase::Phase;
use super::taylor_f2::{CBRT_PI, Inspiral};
use super::{phenom_d, taylor_f2};
use crate::Result;

/// In seconds.
const MEGAPARSEC: f64 = 3.085677581491367e22 / 299792458.0;

/// In solar masses. No detector's sources come near either limit, but a mass in kilograms exceeds the upper one.
const MASSES: std::ops::RangeInclusive<f64> = 1e-12..=1e12;

/// A waveform model. It prints as PyCBC's name for it, which parses with `FromStr`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, VariantArray)]
#[non_exhaustive]
pub enum Approximant {
    /// PyCBC's own TaylorF2, which takes each bin's amplitude from the next bin's frequency.
    #[strum(to_string = "SPAtmplt")]
    SpaTmplt,
    /// The post-Newtonian inspiral up to the innermost stable circular orbit, as LALSuite has it.
    TaylorF2,
    /// The inspiral, merger and ringdown of two black holes.
    #[strum(to_string = "IMRPhenomD")]
    ImrPhenomD,
}

impl Approximant {
    /// Every approximant.
    pub const ALL: &[Self] = Self::VARIANTS;
}

from_str_by_name!(Approximant, "approximant");

/// A compact binary with spins along its orbit's axis, and the model of its waveform. Either body may be the heavier.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Template {
    /// The model.
    pub approximant: Approximant,
    /// The first body's mass in the detector's frame, in solar masses.
    pub mass1: f64,
    /// The second body's.
    pub mass2: f64,
    /// The first body's dimensionless spin, from -1 to 1.
    pub spin1z: f64,
    /// The second body's.
    pub spin2z: f64,
}

impl Template {
    /// A binary without spins.
    pub fn new(approximant: Approximant, mass1: f64, mass2: f64) -> Self {
        Self { approximant, mass1, mass2, spin1z: 0.0, spin2z: 0.0 }
    }

    /// Sets the spins.
    #[must_use]
    pub fn spins(self, spin1z: f64, spin2z: f64) -> Self {
        Self { spin1z, spin2z, ..self }
    }

    /// How messages name the template with this number in its bank.
    pub(crate) fn label(&self, number: usize) -> String {
        let Self { approximant, mass1, mass2, .. } = *self;
        format!("template {number} ({approximant}, {:?} and {:?} solar masses)", mass1 as f32, mass2 as f32)
    }

    /// Fails if the binary is unphysical, or beyond what its approximant can give.
    pub fn check(&self) -> Result<()> {
        for (name, mass) in [("mass1", self.mass1), ("mass2", self.mass2)] {
            ensure_input!(
                MASSES.contains(&mass),
                "{name} must be positive and in solar masses, from {:e} to {:e}, but is {mass:?}",
                MASSES.start(),
                MASSES.end()
            );
        }
        for (name, spin) in [("spin1z", self.spin1z), ("spin2z", self.spin2z)] {
            ensure_input!(spin.abs() <= 1.0, "{name} must be a dimensionless spin from -1 to 1, but is {spin:?}");
        }
        if self.approximant == Approximant::ImrPhenomD { Fits::check(&self.binary()) } else { Ok(()) }
    }

    /// The seconds from the frequency `f_low` to the merger, as PyCBC estimates its `template_duration`: without the
    /// spins for TaylorF2, and with a tenth added for IMRPhenomD.
    pub fn duration(&self, f_low: f64) -> f64 {
        let binary = self.binary();
        let u = binary.mass * f_low;
        let rise_of_slope = match self.approximant {
            Approximant::SpaTmplt | Approximant::TaylorF2 => {
                let mut phase = Inspiral::new(&Binary { spins: [0.0; 2], ..binary });
                // PyCBC counts the 3PN term in eta³ twice, which adds up to a percent for the shortest templates.
                phase.powers[Inspiral::CONSTANT + 1] -= 3.0 / 128.0 * 127825.0 / 1296.0 * binary.eta.powi(2) * CBRT_PI;
                -phase.slope(u)
            }
            Approximant::ImrPhenomD => {
                let fits = Fits::new(&binary);
                let phase = Phase::new(&binary, &fits);
                // LALSuite's durations end at this u, which is beyond the model's end below 1e5 solar masses.
                let end = (fits.peak() / binary.mass.powi(2)).max(phenom_d::END);
                1.1 * (phase.slope(end) - phase.slope(u))
            }
        };
        binary.mass * rise_of_slope / TAU
    }

    /// The frequency at which the waveform ends, in Hz.
    pub fn end_frequency(&self) -> f64 {
        let end = if self.approximant == Approximant::ImrPhenomD { phenom_d::END } else { taylor_f2::END };
        end / self.binary().mass
    }

    /// The first bin that is not zero. LALSuite's TaylorF2 has no bin below `f_low`.
    pub(crate) fn first_bin(&self, delta_f: f64, f_low: f64) -> usize {
        let bin = f_low / delta_f;
        (if self.approximant == Approximant::TaylorF2 { bin.ceil() } else { bin }) as usize
    }

    /// The bin after the last, or `end` if that is less. Only LALSuite's TaylorF2 includes the bin in which it ends.
    pub(crate) fn end_bin(&self, delta_f: f64, end: usize) -> usize {
        let bin = (self.end_frequency() / delta_f) as usize;
        bin.saturating_add(usize::from(self.approximant == Approximant::TaylorF2)).min(end)
    }

    /// The strain's magnitude at 1 Mpc is this times f^(-7/6), at leading order.
    pub(crate) fn amplitude(&self) -> f64 {
        let Binary { mass, eta, .. } = self.binary();
        (5.0 * eta / 24.0).sqrt() * PI.powf(-2.0 / 3.0) * mass.powf(5.0 / 6.0) / MEGAPARSEC
    }

    pub(super) fn binary(&self) -> Binary {
        Binary::new([self.mass1, self.mass2], [self.spin1z, self.spin2z])
    }
}
