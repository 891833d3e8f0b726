//! What a search finds, and how it is ranked.

use num_complex::Complex32;

/// A peak of one template's signal-to-noise ratio.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Trigger {
    /// The template's index in the slice that was searched.
    pub template: usize,
    /// The sample's index in the strain that was divided into segments.
    pub sample: usize,
    /// The sample's GPS time, which is about that of the merger.
    pub end_time: f64,
    /// The complex signal-to-noise ratio. Its argument is PyCBC's `coa_phase`.
    pub snr: Complex32,
    /// The squared SNR that the template's binary would have at 1 Mpc.
    pub sigmasq: f64,
    /// The power chi-squared, if bins were asked for. With p bins it has 2 p - 2 degrees of freedom.
    pub chisq: Option<f32>,
    /// The SNR's magnitude, re-weighted by [`newsnr`] if there is a chi-squared.
    pub newsnr: f32,
    /// The template's length in seconds, from the low-frequency cutoff.
    pub template_duration: f64,
}

/// The re-weighted SNR, which ranks a glitch below a signal as loud.
/// `chisq` is the power chi-squared of `bins` bins, not reduced.
pub fn newsnr(snr: f64, chisq: f64, bins: usize) -> f64 {
    let reduced = chisq / (2.0 * bins as f64 - 2.0);
    if reduced > 1.0 { snr * ((1.0 + reduced.powi(3)) / 2.0).powf(-1.0 / 6.0) } else { snr }
}
