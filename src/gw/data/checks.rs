//! Checks settings, and turns seconds into samples and frequencies into bins. `what` names a setting in messages.

use crate::Result;

/// No series is this long, and sums of a few such lengths cannot overflow.
const MOST_SAMPLES: f64 = (usize::MAX >> 4) as f64;

pub(super) fn ensure_positive(value: f64, what: &str) -> Result<()> {
    ensure_input!(value > 0.0 && value.is_finite(), "{what} must be positive and finite, but is {value:?}");
    Ok(())
}

pub(super) fn ensure_not_negative(value: f64, what: &str) -> Result<()> {
    ensure_input!(value >= 0.0 && value.is_finite(), "{what} must be finite and not negative, but is {value:?}");
    Ok(())
}

/// The nearest whole number, if only rounding separates the two.
pub(super) fn as_whole(value: f64) -> Option<f64> {
    Some(value.round()).filter(|whole| (value - whole).abs() <= 1e-12 * whole)
}

pub(super) fn whole_samples(seconds: f64, sample_rate: f64, what: &str) -> Result<usize> {
    ensure_not_negative(seconds, what)?;
    let samples = seconds * sample_rate;
    ensure_input!(samples < MOST_SAMPLES, "{what} must be shorter than the strain, but is {seconds:e} s");
    as_whole(samples).map(|whole| whole as usize).ok_or_else(|| {
        invalid!("{what} must be a whole number of samples, but {seconds} s at {sample_rate} Hz are {samples}")
    })
}

/// The bin that holds `f_low`, in a spectrum of `bins` that ends at the Nyquist frequency. It is never bin 0.
pub(super) fn first_bin(f_low: f64, delta_f: f64, bins: usize) -> Result<usize> {
    let (bin, last) = ((f_low / delta_f) as usize, bins.saturating_sub(1));
    ensure_input!(
        (1..last).contains(&bin),
        "the low-frequency cutoff must be at least one bin, {delta_f} Hz, and below the Nyquist frequency of {} Hz, \
         but is {f_low} Hz",
        last as f64 * delta_f
    );
    Ok(bin)
}
