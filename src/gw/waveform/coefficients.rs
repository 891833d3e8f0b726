//! A template as `cl/gw/waveform.cl` reads it: functions of the bin number, with phases in turns.

use std::f64::consts::{LOG2_E, PI, TAU};

use bytemuck::{Pod, Zeroable};

use super::binary::Binary;
use super::phenom_d::amplitude::Amplitude;
use super::phenom_d::fits::Fits;
use super::phenom_d::phase::Phase;
use super::taylor_f2::Inspiral;
use super::template::{Approximant, Template};
use crate::Result;
use crate::driver::DeviceStruct;

/// The kernel can take the whole turns out of a term up to this size.
const MOST_TURNS: f64 = (1 << 22) as f64;

/// A number as the sum of two floats.
pub(super) type Pair = [f32; 2];

pub(super) fn split(value: f64) -> Pair {
    [value as f32, (value - f64::from(value as f32)) as f32]
}

fn turns(radians: f64) -> Pair {
    split(radians / TAU)
}

fn fraction_of_turn(radians: f64) -> f32 {
    (radians / TAU - (radians / TAU).round()) as f32
}

/// The frequencies at which waveforms are made.
#[derive(Clone, Copy, Debug)]
pub(super) struct Band {
    pub(super) delta_f: f64,
    pub(super) f_low: f64,
    /// The bin after the last, which fits an `i32`.
    pub(super) end: usize,
}

/// `Coefficients` of `cl/gw/waveform.cl`, which explains the fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Coefficients {
    first: i32,
    end: i32,
    is_late: i32,
    has_merger: i32,
    pub(super) scale: [f32; 2],
    inspiral_end: i32,
    inspiral_constant: f32,
    inspiral: [Pair; 12],
    intermediate: [Pair; 3],
    intermediate_constant: f32,
    merger_start: i32,
    merger: [Pair; 4],
    merger_centre: Pair,
    merger_rate: f32,
    merger_constant: f32,
    amplitude_joins: [i32; 2],
    amplitude_root: f32,
    amplitude_series: [f32; 10],
    quartic_centre: f32,
    quartic_rate: f32,
    quartic: [f32; 5],
    lorentzian_centre: Pair,
    lorentzian_rate: f32,
    lorentzian_height: f32,
    lorentzian_decay: f32,
    padding: [f32; 3],
}

impl DeviceStruct for Coefficients {}

impl Coefficients {
    /// For the conjugate waveform over its [`Template::amplitude`].
    pub(super) fn new(template: &Template, Band { delta_f, f_low, end }: Band) -> Result<Self> {
        let (first, end) = (template.first_bin(delta_f, f_low), template.end_bin(delta_f, end));
        if first >= end {
            return Ok(Self::default());
        }
        let mut own = Self {
            first: first as i32,
            end: end as i32,
            is_late: (template.approximant == Approximant::SpaTmplt).into(),
            scale: [1.0; 2],
            inspiral_end: end as i32,
            ..Self::default()
        };
        let binary = template.binary();
        let unit = binary.mass * delta_f;
        let inspiral = match template.approximant {
            Approximant::SpaTmplt | Approximant::TaylorF2 => {
                let mut inspiral = Inspiral::new(&binary);
                // Its amplitude is negative.
                inspiral.powers[Inspiral::CONSTANT] += PI;
                inspiral
            }
            Approximant::ImrPhenomD => own.set_phenom_d(&binary, unit, f_low),
        };
        own.set_inspiral(inspiral.in_units_of(unit)).map(|()| own)
    }

    fn set_inspiral(&mut self, phase: Inspiral) -> Result<()> {
        let ends = [self.first, self.inspiral_end];
        let largest = ends.map(|bin| phase.magnitude(bin.into())).into_iter().fold(0.0, f64::max);
        ensure_supported!(
            self.first >= self.inspiral_end || largest / TAU < MOST_TURNS,
            "the terms of a phase may reach {:.1e} radians, but these reach {largest:.1e}; raise the low frequency \
             cutoff or the lighter mass",
            MOST_TURNS * TAU
        );
        let (p, logs) = (phase.powers, phase.logs);
        self.inspiral = [p[0], p[2], p[3], p[4], p[6], p[7], logs[0], logs[1], p[8], p[9], p[10], p[11]].map(turns);
        self.inspiral_constant = fraction_of_turn(p[Inspiral::CONSTANT]);
        Ok(())
    }

    /// Sets all but the inspiral's phase, which it returns. `unit` is the u of one bin.
    fn set_phenom_d(&mut self, binary: &Binary, unit: f64, f_low: f64) -> Inspiral {
        let first_bin_from = |u: f64| (u / unit).ceil().min(self.end.into()) as i32;
        let fits = Fits::new(binary);
        let (phase, amplitude) =
            (Phase::new(binary, &fits).zero_at(binary.mass * f_low), Amplitude::new(binary, &fits));
        [self.inspiral_end, self.merger_start] = phase.joins.map(first_bin_from);
        self.amplitude_joins = amplitude.joins.map(first_bin_from);
        self.has_merger = 1;

        let [constant, linear, log, inverse_cube] = phase.intermediate;
        self.intermediate = [linear * unit, log, inverse_cube / unit.powi(3)].map(turns);
        self.intermediate_constant = fraction_of_turn(constant + log * unit.ln());

        let [constant, linear, inverse, three_quarters, arctangent] = phase.merger;
        self.merger = [linear * unit, inverse / unit, three_quarters * unit.powf(0.75), arctangent].map(turns);
        self.merger_constant = fraction_of_turn(constant);
        (self.merger_centre, self.merger_rate) = (split(phase.centre / unit), (unit / phase.width) as f32);

        let Amplitude { joins: [from, to], inspiral, intermediate, merger } = amplitude;
        (self.amplitude_root, self.amplitude_series) = (unit.cbrt() as f32, inspiral.map(|term| term as f32));
        self.quartic = intermediate.map(|term| term as f32);
        self.quartic_centre = ((from + to) / (2.0 * unit)) as f32;
        self.quartic_rate = (2.0 * unit / (to - from)) as f32;
        (self.lorentzian_centre, self.lorentzian_rate) = (split(merger.centre / unit), (unit / merger.width) as f32);
        (self.lorentzian_height, self.lorentzian_decay) = (merger.height as f32, (merger.decay * LOG2_E) as f32);
        phase.inspiral
    }
}
