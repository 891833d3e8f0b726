//! The post-Newtonian phase of an inspiral, in the stationary phase approximation.
//!
//! Buonanno et al., Phys. Rev. D 80, 084043 (2009). Spin terms: Arun et al., Phys. Rev. D 79, 104023 (2009);
//! Bohé et al., Class. Quantum Grav. 30, 135009 (2013) and 32, 195010 (2015).

use std::f64::consts::{FRAC_PI_4, PI};

use super::binary::{Binary, polynomial};

/// u at the innermost stable circular orbit: 6^(-3/2) / pi.
pub(super) const END: f64 = 0.06804138174397717 / PI;

const EULER_GAMMA: f64 = 0.5772156649015329;
pub(super) const CBRT_PI: f64 = 1.4645918875615231;
const LN_PI: f64 = 1.1447298858494002;

/// A phase in radians: the sum of `powers[j] u^((j - 5) / 3)`, plus `(logs[0] + logs[1] u^(1/3)) ln u`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Inspiral {
    pub(super) powers: [f64; 12],
    pub(super) logs: [f64; 2],
}

impl Inspiral {
    /// The indices in `powers` of the constant, and of u itself.
    pub(super) const CONSTANT: usize = 5;
    pub(super) const LINEAR: usize = 8;

    /// To 3.5PN, with the spin-spin terms of black holes to 3PN.
    pub(super) fn new(binary: &Binary) -> Self {
        let eta = binary.eta;
        let mutual = (32675.0 / 112.0 + 5575.0 / 18.0 * eta) * eta * binary.spin_product();
        let own = binary.sum(|x, c| (c * x).powi(2) * polynomial(x, &[-1645.0 / 32.0, 1595.0 / 4.0, -3065.0 / 36.0]));
        Self::with_spin_spin(binary, mutual + own)
    }

    /// With the given spin-spin term at 3PN.
    pub(super) fn with_spin_spin(binary: &Binary, spin_spin: f64) -> Self {
        let eta = binary.eta;
        let in_eta = |coefficients: &[f64]| polynomial(eta, coefficients);
        let spin_orbit = |coefficients: &[f64]| binary.sum(|x, c| c * x * polynomial(x, coefficients));

        let p2 = 3715.0 / 756.0 + 55.0 / 9.0 * eta;
        let p3 = -16.0 * PI + spin_orbit(&[25.0, 38.0 / 3.0]);
        let p4 = in_eta(&[15293365.0 / 508032.0, 27145.0 / 504.0, 3085.0 / 72.0])
            - 395.0 / 4.0 * eta * binary.spin_product()
            - 405.0 / 8.0 * binary.sum(|x, c| (c * x).powi(2));
        let p5 = PI * (38645.0 / 756.0 - 65.0 / 9.0 * eta)
            - spin_orbit(&[13915.0 / 84.0, 12490.0 / 81.0, 200.0 / 9.0, -170.0 / 9.0]);
        let p6_log = -6848.0 / 21.0;
        let p6 = in_eta(&[
            11583231236531.0 / 4694215680.0 - 640.0 / 3.0 * PI * PI + p6_log * EULER_GAMMA,
            2255.0 / 12.0 * PI * PI - 15737765635.0 / 3048192.0,
            76055.0 / 1728.0,
            -127825.0 / 1296.0,
        ]) + PI * spin_orbit(&[1490.0 / 3.0, 260.0])
            + spin_spin;
        let p7 = PI * in_eta(&[77096675.0 / 254016.0, 378515.0 / 1512.0, -74045.0 / 756.0])
            + spin_orbit(&[
                in_eta(&[-170978035.0 / 48384.0, 2876425.0 / 672.0, 4735.0 / 144.0]),
                in_eta(&[-7189233785.0 / 1524096.0, 458555.0 / 3024.0, -5345.0 / 72.0]),
            ]);

        // The series is in v = (pi u)^(1/3), and has the terms 3 p5 v^5 ln v and p6_log v^6 ln 4v.
        let in_v = [1.0, 0.0, p2, p3, p4, p5 * (1.0 + LN_PI), p6 + p6_log * (4f64.ln() + LN_PI / 3.0), p7];
        let (leading, mut powers) = (3.0 / (128.0 * eta), [0.0; 12]);
        for (power, (term, exponent)) in powers.iter_mut().zip(in_v.into_iter().zip(-5..)) {
            *power = leading * term * CBRT_PI.powi(exponent);
        }
        powers[Self::CONSTANT] -= FRAC_PI_4;
        Self { powers, logs: [leading * p5, leading * p6_log / 3.0 * CBRT_PI] }
    }

    pub(super) fn value(&self, u: f64) -> f64 {
        let root = u.cbrt();
        polynomial(root, &self.powers) / root.powi(5) + polynomial(root, &self.logs) * u.ln()
    }

    /// The derivative with respect to u.
    pub(super) fn slope(&self, u: f64) -> f64 {
        let (root, [log, root_log]) = (u.cbrt(), self.logs);
        let powers: [f64; 12] = std::array::from_fn(|j| self.powers[j] * (j as f64 - 5.0) / 3.0);
        (polynomial(root, &powers) / root.powi(5) + log + root_log * root * (1.0 + u.ln() / 3.0)) / u
    }

    /// The sum of the magnitudes of all terms but the constant, for u >= 1. It is convex in ln u, so over a band it is
    /// greatest at one end.
    pub(super) fn magnitude(&self, u: f64) -> f64 {
        Self { powers: self.powers.map(f64::abs), logs: self.logs.map(f64::abs) }.value(u)
            - self.powers[Self::CONSTANT].abs()
    }

    /// The same phase as a function of u / unit.
    pub(super) fn in_units_of(mut self, unit: f64) -> Self {
        let (root, log) = (unit.cbrt(), unit.ln());
        self.powers[Self::CONSTANT] += self.logs[0] * log;
        self.powers[Self::CONSTANT + 1] += self.logs[1] * log;
        self.logs[1] *= root;
        let mut factor = root.powi(-5);
        for power in &mut self.powers {
            *power *= factor;
            factor *= root;
        }
        self
    }
}
