//! IMRPhenomD's phase, in radians.

use super::fits::Fits;
use crate::gw::waveform::binary::Binary;
use crate::gw::waveform::taylor_f2::Inspiral;

const INSPIRAL_END: f64 = 0.018;

/// Three parts that meet in value and slope. The amplitude peaks near time 0.
pub(crate) struct Phase {
    /// u where the intermediate part begins, and where the merger does.
    pub(crate) joins: [f64; 2],
    pub(crate) inspiral: Inspiral,
    /// The coefficients of 1, u, ln u and u^-3.
    pub(crate) intermediate: [f64; 4],
    /// The coefficients of 1, u, 1 / u, u^(3/4) and atan((u - centre) / width).
    pub(crate) merger: [f64; 5],
    pub(crate) centre: f64,
    pub(crate) width: f64,
}

impl Phase {
    pub(crate) fn new(binary: &Binary, fits: &Fits) -> Self {
        let (Fits { sigma, beta, alpha, .. }, eta) = (fits, binary.eta);
        // The fits were made before the spin-spin term at 3PN was known.
        let mut inspiral = Inspiral::with_spin_spin(binary, 0.0);
        for (j, sigma) in sigma.iter().enumerate() {
            inspiral.powers[Inspiral::LINEAR + j] = sigma * 3.0 / (3.0 + j as f64) / eta;
        }
        let mut phase = Self {
            joins: [INSPIRAL_END, fits.ring / 2.0],
            inspiral,
            intermediate: [0.0, beta[0], beta[1], -beta[2] / 3.0].map(|term| term / eta),
            merger: [0.0, alpha[0], -alpha[1], 4.0 / 3.0 * alpha[2], alpha[3]].map(|term| term / eta),
            centre: alpha[4] * fits.ring,
            width: fits.damp,
        };
        let (_, peak_slope) = phase.merger_at(fits.peak());
        phase.inspiral.powers[Inspiral::LINEAR] -= peak_slope;

        let [first, second] = phase.joins;
        let (target, found) = (phase.inspiral_at(first), phase.intermediate_at(first));
        add_line(&mut phase.intermediate, first, target, found);
        let (target, found) = (phase.intermediate_at(second), phase.merger_at(second));
        add_line(&mut phase.merger, second, target, found);
        phase
    }

    /// The same phase less its value at `u`.
    pub(crate) fn zero_at(mut self, u: f64) -> Self {
        let (value, _) = self.at(u);
        self.inspiral.powers[Inspiral::CONSTANT] -= value;
        self.intermediate[0] -= value;
        self.merger[0] -= value;
        self
    }

    /// The derivative with respect to u.
    pub(crate) fn slope(&self, u: f64) -> f64 {
        self.at(u).1
    }

    /// The value and the slope.
    fn at(&self, u: f64) -> (f64, f64) {
        match self.joins.map(|join| u < join) {
            [true, _] => self.inspiral_at(u),
            [_, true] => self.intermediate_at(u),
            _ => self.merger_at(u),
        }
    }

    fn inspiral_at(&self, u: f64) -> (f64, f64) {
        (self.inspiral.value(u), self.inspiral.slope(u))
    }

    fn intermediate_at(&self, u: f64) -> (f64, f64) {
        let [constant, linear, log, inverse_cube] = self.intermediate;
        let last = inverse_cube / u.powi(3);
        (constant + linear * u + log * u.ln() + last, linear + (log - 3.0 * last) / u)
    }

    fn merger_at(&self, u: f64) -> (f64, f64) {
        let [constant, linear, inverse, three_quarters, arctangent] = self.merger;
        let (power, z) = (three_quarters * (u * u.sqrt()).sqrt(), (u - self.centre) / self.width);
        (
            constant + linear * u + inverse / u + power + arctangent * z.atan(),
            linear + (0.75 * power - inverse / u) / u + arctangent / (self.width * (1.0 + z * z)),
        )
    }
}

/// Changes the coefficients of 1 and u, so that a part's value and slope at `u` go from those found to the target's.
fn add_line(part: &mut [f64], u: f64, target: (f64, f64), found: (f64, f64)) {
    let slope = target.1 - found.1;
    part[0] += target.0 - found.0 - slope * u;
    part[1] += slope;
}
