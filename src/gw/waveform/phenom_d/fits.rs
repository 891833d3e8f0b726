//! The coefficients that were fitted to numerical relativity, under their names in the papers.

use lazy_static::lazy_static;

use super::remnant::{final_spin, parse_table, ringdown};
use crate::Result;
use crate::gw::waveform::binary::Binary;

/// The fits reach a ratio of 18. Their phase is over eta, so far beyond that a waveform depends on how the ringdown's
/// table is spaced: LALSuite's would differ by 1.5% at a ratio of 5000, and by 5% at 826 with a final spin of 0.994.
const LARGEST_MASS_RATIO: f64 = 1000.0;
const LARGEST_RATIO_WITH_ANY_SPIN: f64 = 100.0;
const LARGEST_FINAL_SPIN: f64 = 0.98;

lazy_static! {
    /// A row for each coefficient, in the order of the fields below.
    static ref TABLE: Vec<[f64; 11]> = parse_table(include_str!("tables/phenomd.tsv"));
}

/// The papers count from 1, so their sigma1 is `sigma[0]`.
pub(crate) struct Fits {
    pub(super) rho: [f64; 3],
    pub(super) v2: f64,
    pub(super) gamma: [f64; 3],
    pub(super) sigma: [f64; 4],
    pub(super) beta: [f64; 3],
    pub(super) alpha: [f64; 5],
    /// The ringdown's frequency and damping frequency, as values of u.
    pub(super) ring: f64,
    pub(super) damp: f64,
}

impl Fits {
    /// Fails if the model has no waveform for this binary.
    pub(crate) fn check(binary: &Binary) -> Result<()> {
        let ratio = binary.fractions[0] / binary.fractions[1];
        ensure_input!(
            ratio.round() <= LARGEST_MASS_RATIO,
            "IMRPhenomD takes mass ratios up to {LARGEST_MASS_RATIO}, but this one is {ratio:.1}; use TaylorF2"
        );
        let spin = final_spin(binary);
        ensure_input!(
            ratio.round() <= LARGEST_RATIO_WITH_ANY_SPIN || spin.abs() <= LARGEST_FINAL_SPIN,
            "above a mass ratio of {LARGEST_RATIO_WITH_ANY_SPIN}, IMRPhenomD needs a final spin within \
             ±{LARGEST_FINAL_SPIN}, but these masses and spins give {spin:.5}; reduce the mass ratio or the size of \
             the heavier body's spin"
        );
        Ok(())
    }

    pub(crate) fn new(binary: &Binary) -> Self {
        let eta = binary.eta;
        let xi = binary.sum(|x, c| c * (x - 38.0 / 113.0 * eta)) - 1.0;
        let fit = |row: usize| {
            let l = &TABLE[row];
            let in_eta = |column: usize| l[column] + eta * (l[column + 1] + eta * l[column + 2]);
            l[0] + eta * l[1] + xi * (in_eta(2) + xi * (in_eta(5) + xi * in_eta(8)))
        };
        let [ring, damp] = ringdown(binary);
        Self {
            rho: [0, 1, 2].map(fit),
            v2: fit(3),
            gamma: [4, 5, 6].map(fit),
            sigma: [7, 8, 9, 10].map(fit),
            beta: [11, 12, 13].map(fit),
            alpha: [14, 15, 16, 17, 18].map(fit),
            ring,
            damp,
        }
    }

    /// u where the amplitude peaks.
    pub(crate) fn peak(&self) -> f64 {
        let [_, decay, width] = self.gamma;
        (self.ring + width * self.damp * ((1.0 - decay * decay).max(0.0).sqrt() - 1.0) / decay).abs()
    }
}
