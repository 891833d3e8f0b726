//! IMRPhenomD's amplitude, relative to the leading order's f^(-7/6).

use std::f64::consts::PI;

use super::fits::Fits;
use crate::gw::waveform::binary::{Binary, polynomial};
use crate::gw::waveform::taylor_f2::CBRT_PI;

const INSPIRAL_END: f64 = 0.014;

pub(crate) struct Amplitude {
    /// u where the intermediate part begins, and where the merger does.
    pub(crate) joins: [f64; 2],
    /// A polynomial in u^(1/3).
    pub(crate) inspiral: [f64; 10],
    /// A polynomial in a variable that runs from -1 to 1 between the joins.
    pub(crate) intermediate: [f64; 5],
    pub(crate) merger: Lorentzian,
}

/// `height exp(-decay z) / (1 + z²)`, where `z = (u - centre) / width`.
pub(crate) struct Lorentzian {
    pub(crate) height: f64,
    pub(crate) decay: f64,
    pub(crate) centre: f64,
    pub(crate) width: f64,
}

impl Lorentzian {
    fn value_and_slope(&self, u: f64) -> (f64, f64) {
        let z = (u - self.centre) / self.width;
        let value = self.height * (-self.decay * z).exp() / (1.0 + z * z);
        (value, -value * (self.decay + 2.0 * z / (1.0 + z * z)) / self.width)
    }
}

impl Amplitude {
    pub(crate) fn new(binary: &Binary, fits: &Fits) -> Self {
        let (inspiral, peak, width) = (inspiral(binary, fits), fits.peak(), fits.gamma[2] * fits.damp);
        let merger = Lorentzian { height: fits.gamma[0] / width, decay: fits.gamma[1], centre: fits.ring, width };

        // The quartic meets both neighbours in value and slope, and is v2 half way. Its even and odd parts separate.
        let root = INSPIRAL_END.cbrt();
        let slopes: [f64; 10] = std::array::from_fn(|j| inspiral[j] * j as f64 / (3.0 * INSPIRAL_END));
        let (left, left_slope) = (polynomial(root, &inspiral), polynomial(root, &slopes));
        let (right, right_slope) = merger.value_and_slope(peak);
        let half = (peak - INSPIRAL_END) / 2.0;
        let (even, even_slope) = ((right + left) / 2.0 - fits.v2, half * (right_slope - left_slope) / 2.0);
        let (odd, odd_slope) = ((right - left) / 2.0, half * (right_slope + left_slope) / 2.0);
        let (cubic, quartic) = ((odd_slope - odd) / 2.0, even_slope / 2.0 - even);
        let intermediate = [fits.v2, odd - cubic, even - quartic, cubic, quartic];
        Self { joins: [INSPIRAL_END, peak], inspiral, intermediate, merger }
    }
}

/// The post-Newtonian series to 3PN, and three fitted terms.
fn inspiral(binary: &Binary, fits: &Fits) -> [f64; 10] {
    let (eta, both) = (binary.eta, binary.spin_product());
    // d is a body's mass fraction less the other's.
    let sum = |term: &dyn Fn(f64, f64) -> f64| binary.sum(|x, c| term(2.0 * x - 1.0, c));

    let a2 = (1804.0 * eta - 969.0) / 672.0;
    let a3 = sum(&|d, c| c * (81.0 * (1.0 + d) - 44.0 * eta)) / 48.0;
    let a4 = (polynomial(eta, &[-27312085.0, -47401320.0 - 23877504.0 * both, 35371056.0])
        + 10287648.0 * sum(&|d, c| c * c * (2.0 * eta - 1.0 - d)))
        / 8128512.0;
    let a5 = (42840.0 * PI * (4.0 * eta - 1.0)
        + sum(&|d, c| c * polynomial(eta, &[285197.0 * (1.0 + d), -4.0 * (91902.0 + 1579.0 * d), -35632.0])))
        / 32256.0;
    let without_spins =
        [-1242641879927.0, 6544617945468.0 - 256617123840.0 * PI * PI, -1091613283152.0, 324322727232.0];
    let own_spin = |d: f64| [751898325024.0 * (1.0 + d), -2431245136320.0 - 927448486272.0 * d, 989074969344.0];
    let a6 = (polynomial(eta, &without_spins)
        + both * eta * (2117894131584.0 - 1121999510016.0 * eta)
        + PI * sum(&|d, c| c * (77611032576.0 * (1.0 + d) - 70100287488.0 * eta))
        + sum(&|d, c| c * c * polynomial(eta, &own_spin(d))))
        / 60085960704.0;

    // The series is in v = (pi u)^(1/3).
    let in_v = [1.0, 0.0, a2, a3, a4, a5, a6];
    std::array::from_fn(|j| in_v.get(j).map_or_else(|| fits.rho[j - in_v.len()], |a| a * CBRT_PI.powi(j as i32)))
}
