//! Amplitudes from intensities, which may be negative: French & Wilson, Acta Cryst. A34 (1978) 517.

use super::posterior;

/// A shell's mean intensity is known to about 15% from the least number of reflections.
const LEAST_IN_SHELL: usize = 50;
const MOST_SHELLS: usize = 60;

pub(super) struct Intensity {
    pub(super) value: f64,
    pub(super) sigma: f64,
    pub(super) inverse_d_squared: f64,
    pub(super) epsilon: f64,
    pub(super) is_centric: bool,
}

/// Each reflection's amplitude and its sigma, under Wilson's distribution for its resolution.
pub(super) fn amplitudes(intensities: &[Intensity]) -> Vec<[f64; 2]> {
    let shells = shells(intensities);
    let amplitude = |intensity: &Intensity| {
        let &Intensity { value, sigma, inverse_d_squared, epsilon, is_centric } = intensity;
        let expected = epsilon * interpolate(&shells, inverse_d_squared);
        let z = value / sigma - sigma / if is_centric { 2.0 * expected } else { expected };
        posterior::amplitude(z, is_centric).map(|moment| moment * sigma.sqrt())
    };
    intensities.iter().map(amplitude).collect()
}

/// The mean 1/d² and the mean I/epsilon of shells with equal numbers of reflections.
fn shells(intensities: &[Intensity]) -> Vec<[f64; 2]> {
    // Positive numbers are ordered as their bits are.
    let mut order: Vec<_> = intensities.iter().map(|one| one.inverse_d_squared.to_bits()).zip(0..).collect();
    order.sort_unstable();
    let count = (order.len() / LEAST_IN_SHELL).clamp(1, MOST_SHELLS);
    let shell = |number: usize| {
        let members = &order[number * order.len() / count..(number + 1) * order.len() / count];
        let mean = |of: fn(&Intensity) -> f64| {
            members.iter().map(|&(_, row): &(_, usize)| of(&intensities[row])).sum::<f64>() / members.len() as f64
        };
        // A shell of noise can have a mean of 0 or less. Its true mean is then about as large as the error of that.
        let error = (mean(|one| (one.sigma / one.epsilon).powi(2)) / members.len() as f64).sqrt();
        [mean(|one| one.inverse_d_squared), mean(|one| one.value / one.epsilon).max(error)]
    };
    (0..count).map(shell).collect()
}

fn interpolate(shells: &[[f64; 2]], inverse_d_squared: f64) -> f64 {
    let next = shells.partition_point(|&[centre, _]| centre < inverse_d_squared);
    let ([start, inner], [end, outer]) = (shells[next.saturating_sub(1)], shells[next.min(shells.len() - 1)]);
    if start < end { inner + (outer - inner) * (inverse_d_squared - start) / (end - start) } else { inner }
}
