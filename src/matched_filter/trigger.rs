//! What a search finds.

use num_complex::Complex32;

/// A peak of one template's signal-to-noise ratio.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Trigger {
    /// The template's row in the bank.
    pub template: usize,
    /// The sample's index in the whole series.
    pub index: usize,
    /// The complex signal-to-noise ratio.
    pub snr: Complex32,
    /// The template's noise-weighted power, 4 df sum |h|^2 / psd.
    pub sigmasq: f64,
    /// The power chi-squared, if bins were asked for. With p bins it has 2 p - 2 degrees of freedom.
    pub chisq: Option<f32>,
}
