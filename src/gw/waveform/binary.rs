//! The combinations of masses and spins that the waveforms are written in.

/// The Sun's mass in seconds.
const SOLAR_MASS: f64 = 4.925490947641267e-6;

/// Two bodies with spins along the orbit's axis.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Binary {
    /// The total, in seconds.
    pub(super) mass: f64,
    /// The symmetric mass ratio.
    pub(super) eta: f64,
    /// Each body's share of the mass, the larger first.
    pub(super) fractions: [f64; 2],
    pub(super) spins: [f64; 2],
}

impl Binary {
    /// From solar masses, in either order.
    pub(super) fn new(mut masses: [f64; 2], mut spins: [f64; 2]) -> Self {
        if masses[0] < masses[1] {
            masses.reverse();
            spins.reverse();
        }
        let total = masses[0] + masses[1];
        let fractions = masses.map(|mass| mass / total);
        Self { mass: total * SOLAR_MASS, eta: fractions[0] * fractions[1], fractions, spins }
    }

    /// The sum over both bodies of a function of the mass fraction and the spin.
    pub(super) fn sum(&self, term: impl Fn(f64, f64) -> f64) -> f64 {
        term(self.fractions[0], self.spins[0]) + term(self.fractions[1], self.spins[1])
    }

    pub(super) fn spin_product(&self) -> f64 {
        self.spins[0] * self.spins[1]
    }
}

/// The coefficients begin with the constant.
pub(super) fn polynomial(x: f64, coefficients: &[f64]) -> f64 {
    coefficients.iter().rfold(0.0, |sum, coefficient| sum * x + coefficient)
}
